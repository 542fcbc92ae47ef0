"""Fencing and atomicity on Apache Kafka, with no worker."""

import random

import pytest

from driftwake.kafka.connection import Connection
from driftwake.kafka.topic_admin import TopicAdmin
from driftwake.worker.checkpoints.format import CHUNK_BYTES, CheckpointPosition
from driftwake.worker.checkpoints.reader import ChangelogReader
from driftwake.worker.checkpoints.writer import CheckpointWriter
from driftwake.worker.errors import TaskFencedError
from driftwake.worker.preflight import CHANGELOG_CONFIG
from driftwake.worker.processor import OutputBatch
from tests.support.kafka import read_messages, wait_until

LARGE_ENTRY = bytes(range(256)) * (3 * CHUNK_BYTES // 256)


def make_position(offset):
    return CheckpointPosition("topic", "id", 1, offset)


@pytest.fixture
def acquire_partition(kafka, topic):
    connection = Connection.parse(kafka)
    TopicAdmin(connection).ensure_topic(topic, 1, CHANGELOG_CONFIG)

    def acquire_partition():
        writer = CheckpointWriter(connection, topic, 0)
        with ChangelogReader(connection, "tests") as reader:
            return writer, writer.read_checkpoint(reader)

    return acquire_partition


def test_previous_owner_is_fenced(kafka, topic, acquire_partition):
    previous_owner, _ = acquire_partition()
    previous_owner.write_checkpoint(make_position(1), {"large": LARGE_ENTRY})
    owner, checkpoint = acquire_partition()
    assert (checkpoint.position, checkpoint.entries) == (make_position(1), {"large": LARGE_ENTRY})
    owner.write_checkpoint(make_position(2), {"large": b"shrunk"})
    TopicAdmin(Connection.parse(kafka)).ensure_topic(f"{topic}-out")
    with pytest.raises(TaskFencedError):
        previous_owner.write_checkpoint(
            make_position(9), {"large": LARGE_ENTRY[::-1]}, [OutputBatch(f"{topic}-out", [b"stale"])]
        )
    owner.check_ownership()
    _, checkpoint = acquire_partition()
    assert (checkpoint.position, checkpoint.entries) == (make_position(2), {"large": b"shrunk"})
    assert not read_messages(kafka, f"{topic}-out")


def test_failed_transaction_leaves_the_previous_checkpoint(kafka, topic, acquire_partition):
    writer, _ = acquire_partition()
    writer.write_checkpoint(make_position(1), {"large": LARGE_ENTRY})
    TopicAdmin(Connection.parse(kafka)).ensure_topic(f"{topic}-out", 1, {"max.message.bytes": "200"})
    with pytest.raises(TaskFencedError):
        writer.write_checkpoint(
            make_position(2),
            {"large": LARGE_ENTRY[::-1]},
            [OutputBatch(f"{topic}-out", [LARGE_ENTRY[:1000]])],
        )
    _, checkpoint = acquire_partition()
    assert (checkpoint.position, checkpoint.entries) == (make_position(1), {"large": LARGE_ENTRY})


def test_compaction_bounds_the_changelog_and_keeps_the_checkpoint(kafka, topic, acquire_partition):
    writer, _ = acquire_partition()
    writer.write_checkpoint(make_position(0), {"still": b"here", "deleted": b"soon"})
    noise = random.Random(0).randbytes(1 << 20)
    for offset in range(1, 81):
        writer.write_checkpoint(make_position(offset), {"busy": noise + bytes([offset]), "deleted": None})

    def get_changelog_size():
        return sum(len(message.value() or b"") for message in read_messages(kafka, topic))

    wait_until(lambda: get_changelog_size() < 2 * int(CHANGELOG_CONFIG["segment.bytes"]), interval_seconds=2)
    _, checkpoint = acquire_partition()
    assert (checkpoint.position, checkpoint.entries) == (
        make_position(80),
        {"still": b"here", "busy": noise + bytes([80])},
    )
