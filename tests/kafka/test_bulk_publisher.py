from driftwake.kafka.bulk_publisher import BulkPublisher
from driftwake.kafka.connection import Connection
from driftwake.kafka.topic_admin import TopicAdmin
from driftwake.records.binary_columns import BinaryColumn
from tests.support.kafka import create_local_broker, read_messages


def test_confluent_consumer_reads_published_messages_in_order(kafka, topic):
    connection = Connection.parse(kafka)
    TopicAdmin(connection).ensure_topic(topic, 2)
    sizes = [0, 1, 63, 64, 255, 256, 8191, 8192, 70_000] * 30 + [5] * 70_000
    messages = [
        (None if index % 3 else b"k" * (index % 200 + 1), bytes([index % 256]) * size)
        for index, size in enumerate(sizes)
    ]
    publisher = BulkPublisher(connection)
    for chunk in (messages[:3], messages[3:100], messages[100:]):
        publisher.send(topic, 1, *map(BinaryColumn.from_values, zip(*chunk, strict=True)))
    publisher.flush()
    assert [
        (message.key(), message.value())
        for message in read_messages(kafka, topic)
        if message.partition() == 1
    ] == messages


def test_first_send_during_outage_retries_until_broker_restarts():
    with create_local_broker() as broker:
        connection = Connection.parse(broker.address)
        TopicAdmin(connection).ensure_topic("out")
        broker.stop()
        publisher = BulkPublisher(connection)
        publisher.send("out", 0, [b"key"], [b"value"])
        broker.start()
        publisher.flush()
        assert [message.value() for message in read_messages(broker.address, "out")] == [b"value"]
