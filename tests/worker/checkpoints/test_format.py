from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftwake.worker.checkpoints.format import (
    CHUNK_BYTES,
    HEADER_KEY,
    ChangelogIndex,
    CheckpointPosition,
    assemble_checkpoint,
)
from driftwake.worker.errors import UnreadableCheckpointError

POSITION = CheckpointPosition("topic", "id", 1, 7)
SIZES = st.sampled_from([0, 1, 100, CHUNK_BYTES, CHUNK_BYTES + 1, 2 * CHUNK_BYTES + 5])
ENTRIES = st.none() | st.builds(bytes.__mul__, st.binary(min_size=1, max_size=1), SIZES)
CHANGES = st.dictionaries(st.sampled_from(["a", "0:a", "head", "barrier", "", "é/\n"]), ENTRIES, max_size=3)


def compact_log(old, new):
    return {key: value for key, value in {**old, **dict(new)}.items() if value is not None}


def encode_entries(entries):
    return dict(ChangelogIndex().encode_changes(POSITION, entries))


@given(st.lists(st.tuples(CHANGES, st.booleans()), max_size=5))
def test_changelog_has_only_live_entries_after_any_changes_and_restarts(series):
    index, log, expected = ChangelogIndex(), {}, {}
    for changes, restart in series:
        log, expected = (
            compact_log(log, index.encode_changes(POSITION, changes)),
            compact_log(expected, changes),
        )
        checkpoint = assemble_checkpoint(dict(log))
        assert (checkpoint.position, checkpoint.entries) == (POSITION, expected)
        assert log == encode_entries(expected)
        assert index.byte_count == sum(map(len, expected.values()))
        if restart:
            index = checkpoint.index


def test_checkpoint_writes_only_changed_entries():
    index = ChangelogIndex()
    list(index.encode_changes(POSITION, {str(key): b"model" for key in range(10_000)}))
    assert [key for key, _ in index.encode_changes(POSITION, {"5": b"changed"})] == [b"0:5", HEADER_KEY]


def test_missing_stale_or_swapped_record_is_detected():
    log = encode_entries({"a": b"x" * (CHUNK_BYTES + 1), "b": b"1", "c": b"2"})
    damaged = [compact_log(log, {key: None}) for key in log]
    damaged += [log | {b"0:b": b"0"}, log | {b"0:b": b"2", b"0:c": b"1"}, log | {b"0:d": b""}]
    damaged += [log | {HEADER_KEY: log[HEADER_KEY].replace(b":7", b":8")}]
    for records in damaged:
        with pytest.raises(UnreadableCheckpointError, match="damaged"):
            assemble_checkpoint(records)


def test_newer_format_is_not_reported_as_corruption():
    with pytest.raises(UnreadableCheckpointError, match=r"format 99 .* newer driftwake"):
        assemble_checkpoint({HEADER_KEY: b'{"version": 99, "all else": "may differ"}'})


@given(st.data())
def test_fuzzed_records_are_rejected_or_have_no_effect(data):
    entries = {"a": b"first", "b": b"second"}
    log = encode_entries(entries)
    key = data.draw(st.sampled_from(sorted(log)) | st.binary(max_size=5))
    value = log.get(key, b"")
    start, length = data.draw(st.integers(0, len(value))), data.draw(st.integers(0, 3))
    log[key] = value[:start] + data.draw(st.binary(max_size=3)) + value[start + length :]
    with suppress(UnreadableCheckpointError):
        checkpoint = assemble_checkpoint(log)
        assert (checkpoint.position, checkpoint.entries) == (POSITION, entries)
