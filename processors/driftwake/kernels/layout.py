"""The offset and shape of each variable of a State in a flat buffer of given sizes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np

from driftwake.kernels.simd import round_up_to_vectors
from driftwake.kernels.state import Ints, State, Variable, iterate_members

Sizes = tuple[tuple[str, int], ...]


@dataclass
class VariableSlot:
    variable: Variable
    shape: tuple[int, ...]
    max_value: int | None
    start: int = 0

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + math.prod(self.shape))


class BufferLayout:
    """Shared by all buffers of one shape.

    Saved scalars come first, so their offsets do not depend on the sizes; then saved arrays; then scratch.
    Compiled code reads `table`, which lists for each member a parameter's value, a part's own table, or a
    variable's offset followed by its shape.
    """

    def __init__(self, state: State, sizes: Sizes, capacities: tuple[int, ...]) -> None:
        self.slots: dict[str, VariableSlot] = {}
        requested = dict(zip(get_capacity_offsets(state), capacities, strict=True))
        entries = list(self._iterate_table_entries(state, "", dict(sizes), requested))
        self.word_count = self.saved_word_count = 0
        for slot in sorted(self.slots.values(), key=lambda slot: (slot.variable.scratch, bool(slot.shape))):
            slot.start = round_up_to_vectors(self.word_count) if slot.variable.padded else self.word_count
            self.word_count = slot.span.stop
            if not slot.variable.scratch:
                self.saved_word_count = self.word_count
        table = [entry.start if isinstance(entry, VariableSlot) else entry for entry in entries]
        self.table = np.array(table, np.int64)
        self.address = self.table.ctypes.data

    def _iterate_table_entries(
        self, state: State, prefix: str, outer_sizes: Mapping[str, int], requested: Mapping[str, int]
    ) -> Iterator[VariableSlot | int]:
        sizes = dict(outer_sizes)
        for name, member in iterate_members(state):
            if isinstance(member, int):
                sizes[name] = member
            elif isinstance(member, Variable) and member.initial_capacity is not None:
                sizes[name] = max(member.initial_capacity, requested[prefix + name])
        sizes |= state.derive_sizes(sizes)
        for name, member in iterate_members(state):
            if isinstance(member, State):
                yield from self._iterate_table_entries(member, f"{prefix}{name}.", sizes, requested)
            elif isinstance(member, Variable):
                slot = self.slots[prefix + name] = _create_slot(member, sizes)
                yield slot
                yield from slot.shape
            else:
                yield int(np.float64(member).view(np.int64)) if isinstance(member, float) else member

    @cached_property
    def bounds(self) -> tuple[Ints, Ints]:
        """The offsets of the words that hold indexes, and the maximum value of each."""
        max_values = np.full(self.saved_word_count, -1)
        for slot in self.slots.values():
            if slot.max_value is not None and not slot.variable.scratch:
                max_values[slot.span] = slot.max_value
        offsets = np.flatnonzero(max_values >= 0)
        return offsets, max_values[offsets]


get_layout = lru_cache(maxsize=4096)(BufferLayout)


@cache
def get_variables(state: State) -> dict[str, Variable]:
    """Map each variable's dotted path to its declaration, in the order of the layout's table."""
    variables: dict[str, Variable] = {}
    for name, member in iterate_members(state):
        if isinstance(member, State):
            variables |= {f"{name}.{path}": variable for path, variable in get_variables(member).items()}
        elif isinstance(member, Variable):
            variables[name] = member
    return variables


@cache
def get_scalar_dtype(state: State) -> np.dtype:
    """Return the structured dtype of the saved scalars at the start of every buffer."""
    saved = ((path, variable) for path, variable in get_variables(state).items() if not variable.scratch)
    return np.dtype([(path, variable.dtype) for path, variable in saved if not variable.dimensions])


@cache
def get_capacity_offsets(state: State) -> dict[str, int]:
    variables, scalars = get_variables(state), enumerate(get_scalar_dtype(state).names or ())
    return {path: offset for offset, path in scalars if variables[path].initial_capacity is not None}


def _create_slot(variable: Variable, sizes: Mapping[str, int]) -> VariableSlot:
    shape = [sizes[size] if isinstance(size, str) else size for size in variable.dimensions]
    if variable.padded:
        shape[-1] = round_up_to_vectors(shape[-1])
    max_value = None
    if variable.below:
        max_value = max(sizes[variable.below] - 1, 0)
    elif variable.at_most:
        max_value = sizes[variable.at_most]
    return VariableSlot(variable, tuple(shape), max_value)
