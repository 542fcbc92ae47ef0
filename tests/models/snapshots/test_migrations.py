import json
from typing import ClassVar

import pytest

from driftwake.kernels import Buffer, State, declare_float, declare_float_array, declare_int
from driftwake.models.snapshots.migrations.base import Migration, migrate_buffer
from tests.models.snapshots import stored_layouts


def test_stored_layouts_are_unchanged():
    """A failure needs an entry in `stored_names` for a rename, or else a new format and a migration."""
    assert stored_layouts.describe_layouts() == json.loads(stored_layouts.PATH.read_text())


class Original(State, frozen=True):
    best_rate = declare_float()
    errors = declare_int()


class Renamed(State, frozen=True):
    stored_names: ClassVar = {"min_error_rate": "best_rate"}

    min_error_rate = declare_float()
    errors = declare_int()


def test_renamed_variable_keeps_its_offset_and_digest():
    original = Buffer(Original(), ())
    original["best_rate"][()], original["errors"][()] = 0.25, 106
    renamed = Buffer.from_bytes(Renamed(), (), original.to_bytes())
    assert (renamed["min_error_rate"], renamed["errors"]) == (0.25, 106)
    assert list(renamed.iterate_digest_chunks()) == list(original.iterate_digest_chunks())


class Counter1(State, frozen=True):
    seconds = declare_float()
    table = declare_float_array(2)


class Counter2(State, frozen=True):
    milliseconds = declare_float()
    table = declare_float_array(2)


class Counter3(State, frozen=True):
    bias = declare_float()
    milliseconds = declare_float()
    table = declare_float_array(3)


class Holder(State, frozen=True):
    counter: State


def convert_seconds(old, new):
    new("milliseconds")[()] = 1_000 * old("seconds")


def derive_bias(old, new):
    new("bias")[()] = old("milliseconds") + 1


MIGRATIONS = (
    Migration(1, Counter3, {"seconds": declare_float(), "milliseconds": None}, convert_seconds),
    Migration(2, Counter3, {"bias": None, "table": declare_float_array(2)}, derive_bias),
)


@pytest.mark.parametrize(
    ("version", "counter", "variable", "value"),
    [(1, Counter1(), "seconds", 2), (2, Counter2(), "milliseconds", 2_000)],
)
def test_migrations_chain_from_every_version(version, counter, variable, value):
    old = Buffer(Holder(counter), ())
    old[f"counter.{variable}"][()], old["counter.table"][:] = value, [4, 5]
    new = migrate_buffer(MIGRATIONS, version, Holder(Counter3()), (), old.to_bytes())
    assert (new["counter.milliseconds"], new["counter.bias"]) == (2_000, 2_001)
    assert new["counter.table"].tolist() == [4, 5, 0]
