"""Apache Kafka for tests, and functions that produce and consume with confluent-kafka."""

import os
import time
import uuid

import pytest
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition

from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import BrokerUnavailableError
from driftwake.kafka.local.broker import LocalBroker
from driftwake.kafka.topic_admin import TopicAdmin


def create_local_broker(**options):
    """Return an unstarted LocalBroker. If Kafka is unavailable, skip the test, or fail it in CI."""
    try:
        return LocalBroker(**options)
    except BrokerUnavailableError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


@pytest.fixture(scope="session")
def kafka():
    """The address of a broker that all tests share: use unique topics, and never stop it."""
    if address := os.environ.get("TEST_KAFKA"):
        yield address
        return
    with create_local_broker() as broker:
        yield broker.address


@pytest.fixture
def topic():
    """A unique topic name. The topic is not created."""
    return f"t{uuid.uuid4().hex[:10]}"


def wait_until(condition, timeout_seconds=120, interval_seconds=0.1):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout_seconds} s: {condition}"
        time.sleep(interval_seconds)
    return result


def send_messages(kafka, topic, messages, partition_count=1, config=None):
    """Produce (key, value) or (key, value, partition) tuples. Create `topic` if it is missing."""
    connection = Connection.parse(kafka)
    TopicAdmin(connection).ensure_topic(topic, partition_count)
    failures = []
    producer = Producer(
        connection.get_confluent_config()
        | {"enable.idempotence": True, "queue.buffering.max.messages": 0, "delivery.report.only.error": True}
        | {"partitioner": "murmur2_random", "on_delivery": lambda error, _: failures.append(error)}
        | (config or {})
    )
    for key, value, *partition in messages:
        producer.produce(topic, value, key, *partition)
    assert producer.flush(120) == 0
    assert not failures


def read_messages(kafka, topic):
    """Return every committed message in `topic`."""
    connection = Connection.parse(kafka)
    remaining_partitions = set(range(TopicAdmin(connection).require_topic(topic).partition_count))
    config = {"group.id": "tests", "enable.auto.commit": False, "enable.partition.eof": True}
    consumer = Consumer(connection.get_confluent_config() | config | {"fetch.wait.max.ms": 20})
    consumer.assign([TopicPartition(topic, partition, -2) for partition in remaining_partitions])
    messages = []
    while remaining_partitions:
        for message in consumer.consume(10_000, 0.05):
            if not message.error():
                messages.append(message)
            elif message.error().code() == KafkaError._PARTITION_EOF:
                remaining_partitions.discard(message.partition())
    consumer.close()
    return messages
