"""A worker's handling of trials, with no broker."""

import sys
import zlib

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from driftwake.evaluation.trial import Trial, build_counters_dtype
from driftwake.records.binary_columns import BinaryColumn
from driftwake.records.messages import Messages
from driftwake.serialization.json.writer import encode_records
from driftwake.worker.tasks import trial_messages
from driftwake.worker.tasks.trial_messages import TrialReply, encode_start_message
from driftwake.worker.tasks.trial_processor import MAX_RUNNING_TRIALS, TrialProcessor
from tests.support.trials import drop_timings, run_single_trial

CONFIG, RECORDS = run_single_trial("stagger")
VALUES = [encode_start_message(CONFIG), *encode_records(RECORDS)]


def process_pairs(processor, pairs, start=0):
    keys, values = map(BinaryColumn.from_values, zip(*pairs, strict=True))
    offsets = start + np.arange(len(keys))
    outputs = processor.process_decoded(
        processor.decode_messages(Messages("driftwake-trials", 0, keys, values, offsets, offsets))
    )
    return [
        (output.keys[0], msgspec.msgpack.decode(value, type=TrialReply))
        for output in outputs
        for value in output.values
    ]


def test_interleaved_trials_are_restored_and_deleted_when_finished():
    pairs = [(key, value) for value in VALUES for key in (b"a", b"\xff")]
    first, second, expected = TrialProcessor("t"), TrialProcessor("t"), Trial(CONFIG)
    expected.process_batch(RECORDS)
    assert process_pairs(first, pairs[:101]) == []
    second.restore_entries(saved := first.drain_changes())
    replies = process_pairs(second, pairs[101:])
    assert [key for key, _ in replies] == [b"a", b"\xff"]
    for _, reply in replies:
        assert drop_timings(
            np.frombuffer(zlib.decompress(reply.data), build_counters_dtype(CONFIG))
        ) == drop_timings(expected.counters)
    assert second.drain_changes() == dict.fromkeys(saved)
    assert len(saved) == 2


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([encode_start_message(replace(CONFIG, learners=("tabnanny.NannyNag",)))], "tabnanny"),
        (
            [b'{"trial":{"path":"data.csv"},"release":"%s"}' % trial_messages.RELEASE.encode()],
            "invalid trial configuration",
        ),
        ([b'{"trial":{},"release":"0.0.1"}'], "needs 0.0.1"),
        (VALUES[1:], "not its start message"),
        ([*VALUES[:5], b"not json"], "a record was rejected"),
        ([*VALUES, VALUES[-1]], "more than the 120"),
    ],
)
def test_invalid_trial_does_not_affect_another(values, cause):
    processor = TrialProcessor("t")
    (_, failure), (_, success) = process_pairs(
        processor, [*((b"bad", value) for value in values), *((b"good", value) for value in VALUES)]
    )
    assert cause in failure.error
    assert success.data and not success.error
    assert processor.drain_changes() == {}
    assert "tabnanny" not in sys.modules


def test_running_trial_count_is_bounded():
    processor = TrialProcessor("t")
    process_pairs(processor, [(b"%d" % index, VALUES[0]) for index in range(MAX_RUNNING_TRIALS + 5)])
    assert len(processor.drain_changes()) == MAX_RUNNING_TRIALS
