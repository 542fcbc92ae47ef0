"""The order of processing, delivering and saving, with no broker."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest
from faust.types import TP

from driftwake.kafka.errors import ClusterError
from driftwake.kafka.log_position import LogPosition
from driftwake.records.binary_columns import NULL_SIZE, BinaryColumn
from driftwake.records.messages import Messages
from driftwake.worker.checkpoints.format import CheckpointPosition
from driftwake.worker.runtime.batches import Fetch
from driftwake.worker.tasks.health import WorkerHealth
from driftwake.worker.tasks.stream_task import StreamTask
from tests.support.relay import AppendProcessor


def make_fetch(start, end):
    offsets = np.arange(start, end)
    keys, values = (
        BinaryColumn.from_values([b"k"] * len(offsets)),
        BinaryColumn.from_values(b"%d" % n for n in offsets),
    )
    return Fetch(Messages("t", 0, keys, values, offsets, offsets), start, LogPosition(end))


@pytest.fixture
def producer():
    return Mock()


@pytest.fixture
def writer():
    return Mock()


@pytest.fixture
def task(writer, producer):
    processor = AppendProcessor()
    processor.restore_entries({})
    with ThreadPoolExecutor(1) as step_executor:
        position = CheckpointPosition("t", "id", 1, 0)
        yield StreamTask(TP("t", 0), processor, writer, position, step_executor, producer)


def test_overlapping_fetches_are_processed_once(task, writer):
    task.submit_fetch(make_fetch(0, 3))
    task.submit_fetch(make_fetch(1, 5)).result()
    task.save_checkpoint()
    task.save_checkpoint()
    writer.write_checkpoint.assert_called_once_with(CheckpointPosition("t", "id", 1, 5), {"k": b"01234"})


def test_fetch_of_only_transaction_markers_advances_the_offset(task, writer):
    task.submit_fetch(Fetch(make_fetch(0, 0).messages, 0, LogPosition(2))).result()
    task.save_checkpoint()
    writer.write_checkpoint.assert_called_once_with(CheckpointPosition("t", "id", 1, 2), {})


def test_state_is_not_saved_after_a_failed_batch(task, writer):
    task.submit_fetch(make_fetch(0, 2))
    invalid_fetch = make_fetch(2, 4)
    invalid_fetch.messages.values.sizes[1] = NULL_SIZE
    assert isinstance(task.submit_fetch(invalid_fetch).exception(), TypeError)
    task.submit_fetch(make_fetch(4, 6)).result()
    task.save_checkpoint()
    writer.write_checkpoint.assert_not_called()


def test_checkpoint_is_not_written_after_a_failed_delivery(task, writer, producer):
    producer.flush_outputs.side_effect = ClusterError("lost")
    task.submit_fetch(make_fetch(0, 2)).result()
    with pytest.raises(ClusterError):
        task.save_checkpoint()
    writer.write_checkpoint.assert_not_called()


def test_watchdog_distinguishes_a_stall_from_idleness_and_progress(task):
    health = WorkerHealth(stall_seconds=10)
    assert not health.is_ready
    health.task_manager = Mock(is_ready=True, tasks=[task])
    for task.last_fetch_time_ms in range(30):
        assert not health.detect_stall(1, task.last_fetch_time_ms)
    assert [health.detect_stall(1, response_count) for response_count in range(10)][-1].endswith(
        "has not been fetched for 10 s"
    )
    task.end_offset = 100
    for offset in range(30):
        task.submit_fetch(make_fetch(offset, offset + 1)).result()
        task.save_checkpoint()
        assert not health.detect_stall(1, offset)
    assert (health.is_ready, health.is_live) == (True, True)
    assert not any(health.detect_stall(1, response_count) for response_count in range(9))
    assert not health.is_live
    assert health.detect_stall(1, 9) == "partition 0 of t has lag and has made no progress for 10 s"
