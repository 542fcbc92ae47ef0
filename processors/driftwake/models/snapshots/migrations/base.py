"""Reads a buffer of an earlier format, by upgrading it one version at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import msgspec
from numpy.typing import NDArray

from driftwake.kernels import Buffer, State
from driftwake.kernels.layout import Sizes
from driftwake.kernels.state import iterate_members, list_parts

VariableGetter = Callable[[str], NDArray[Any]]  # returns a view of one part's variable, by name


@dataclass(frozen=True, eq=False)
class Migration:
    """How `cls` and its subclasses changed from format `version` to the next.

    `attributes` holds the variables, parts, constants or `sizes` as `version` declared them, under their
    current names; None denotes one that did not exist yet. Each variable is copied to the variable of the
    same name, and a new one starts at zero. Then `convert(old, new)` may overwrite any of them.
    """

    version: int
    cls: type[State]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    convert: Callable[[VariableGetter, VariableGetter], None] | None = None


def migrate_buffer(
    migrations: tuple[Migration, ...], version: int, state: State, sizes: Sizes, data: bytes
) -> Buffer:
    """Read `data` of format `version` as a buffer of `state`. Raise ValueError if it is invalid."""
    buffer = Buffer.from_bytes(_build_schema(migrations, version, state), sizes, data)
    source_versions = {migration.version for migration in migrations if migration.version >= version}
    for source_version in sorted(source_versions):
        schema = _build_schema(migrations, source_version + 1, state)
        converters = _find_converters(migrations, source_version, buffer.state)
        if schema == buffer.state and not converters:
            continue
        upgraded = buffer.convert_to(schema)
        for prefix, convert in converters:
            convert(_make_variable_getter(buffer, prefix), _make_variable_getter(upgraded, prefix))
        buffer = Buffer.from_bytes(schema, sizes, upgraded.to_bytes())  # checks the new schema's bounds
    return buffer


@lru_cache(maxsize=1024)
def _build_schema(migrations: tuple[Migration, ...], version: int, state: State) -> State:
    """Return `state` as format `version` declared it: undo each later migration, the newest first."""
    changes: dict[str, Any] = {}
    for migration in sorted(migrations, key=lambda migration: -migration.version):
        if migration.version >= version and isinstance(state, migration.cls):
            changes |= migration.attributes
    for name, part in (dict(iterate_members(state)) | changes).items():
        if isinstance(part, State) and (old_part := _build_schema(migrations, version, part)) != part:
            changes[name] = old_part
    if not changes:
        return state
    fields = {name: changes.pop(name, value) for name, value in msgspec.structs.asdict(state).items()}
    return msgspec.defstruct(type(state).__name__, [], bases=(type(state),), namespace=changes)(**fields)  # type: ignore[return-value]


@lru_cache(maxsize=1024)
def _find_converters(migrations: tuple[Migration, ...], version: int, state: State) -> Sequence[Any]:
    return [
        (prefix, migration.convert)
        for prefix, part in list_parts(state)
        for migration in migrations
        if migration.convert and migration.version == version and isinstance(part, migration.cls)
    ]


def _make_variable_getter(buffer: Buffer, prefix: str) -> VariableGetter:
    return lambda name: buffer[prefix + name]
