"""The worker's consumer in this process, on Apache Kafka."""

import asyncio

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition

from driftwake.kafka.connection import Connection
from driftwake.kafka.log_position import LogPosition
from driftwake.kafka.topic_admin import TopicAdmin
from driftwake.worker.app import build_app
from driftwake.worker.errors import LogTruncatedError
from driftwake.worker.runtime.batch_consumer import BatchConsumer
from tests.support.backups import back_up_directory, restore_directory, stop_broker
from tests.support.kafka import create_local_broker, read_messages, send_messages, wait_until

START = LogPosition(0)


async def read_until(consumer, end_offset):
    """Return the values and the last position."""
    fetches = []
    async with asyncio.timeout(120):
        while not fetches or fetches[-1].end < end_offset:
            fetches += await consumer.get_fetches(timeout_ms=100)
    return [value for fetch in fetches for value in fetch.messages.values], fetches[-1].position


async def read_topic(kafka, topic, position, end_offset):
    async with BatchConsumer(bootstrap_servers=kafka) as consumer:
        start_reading(consumer, topic, position)
        return await read_until(consumer, end_offset)


def start_reading(consumer, topic, position):
    consumer.assign([TopicPartition(topic, 0)])
    consumer.read_from(TopicPartition(topic, 0), position)


def test_another_aiokafka_consumer_in_the_process_is_unaffected(kafka, topic):
    send_messages(kafka, topic, [(b"key", b"a"), (b"key", b"b")])

    async def read_with_both_consumers():
        build_app(Connection.parse(kafka), topic, print)
        async with (
            BatchConsumer(bootstrap_servers=kafka) as batch_consumer,
            AIOKafkaConsumer(topic, bootstrap_servers=kafka, auto_offset_reset="earliest") as consumer,
        ):
            start_reading(batch_consumer, topic, START)
            values, _ = await read_until(batch_consumer, 2)
            return values, [(await consumer.getone()).value for _ in range(2)]

    assert asyncio.run(read_with_both_consumers()) == ([b"a", b"b"], [b"a", b"b"])


@pytest.mark.parametrize("overwritten_key", [b"first", b"last"])
def test_compaction_is_not_reported_as_truncation(kafka, topic, overwritten_key):
    config = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    TopicAdmin(Connection.parse(kafka)).ensure_topic(topic, 1, config)
    send_messages(kafka, topic, [(b"first", b"old"), (b"last", b"old")])
    _, position = asyncio.run(read_topic(kafka, topic, START, 2))
    send_messages(kafka, topic, [(overwritten_key, b"new")])
    send_messages(kafka, topic, [(b"other", b"new")])
    wait_until(lambda: len(read_messages(kafka, topic)) == 3, interval_seconds=0.5)
    assert asyncio.run(read_topic(kafka, topic, position, 4))[0] == [b"new", b"new"]


def test_a_restart_is_not_truncation_but_a_backup_that_reuses_the_leader_epoch_is(tmp_path, topic):
    log_directory = tmp_path / "broker" / "topics"

    def restart_broker(broker, action):
        with stop_broker(broker, topic):
            action(log_directory, tmp_path)

    async def read_across_restarts(broker):
        async with BatchConsumer(bootstrap_servers=broker.address) as consumer:
            start_reading(consumer, topic, START)
            _, first_position = await read_until(consumer, 1)
            restart_broker(broker, back_up_directory)
            send_messages(broker.address, topic, [(b"key", b"lost")])
            values, position = await read_until(consumer, 2)
            assert values == [b"lost"]
            assert position.leader_epoch > first_position.leader_epoch

            restart_broker(broker, restore_directory)  # with the cluster's metadata
            send_messages(broker.address, topic, [(b"key", b"new")] * 2)
            _, new_position = await read_topic(broker.address, topic, first_position, 3)
            assert new_position.leader_epoch == position.leader_epoch
            with pytest.raises(LogTruncatedError, match="truncated at an unknown offset"):
                await read_until(consumer, 3)

    with create_local_broker(data_directory=tmp_path / "broker") as broker:
        send_messages(broker.address, topic, [(b"key", b"retained")])
        asyncio.run(read_across_restarts(broker))
