"""Sends outputs, and tracks delivery failures."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any

from confluent_kafka import KafkaError, Message, Producer

from driftwake.kafka.bulk_publisher import BulkPublisher
from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import ClusterError
from driftwake.kafka.topic_admin import translate_kafka_errors
from driftwake.worker.processor import OutputBatch

_ANY_PARTITION, _NOW = -1, 0
_MIN_BULK_MESSAGES = 1_000  # from this count, building the record batches directly is faster


class OutputProducer:
    def __init__(self, connection: Connection, config: Mapping[str, Any]) -> None:
        failures: list[str] = []

        def record_failure(error: KafkaError | None, message: Message) -> None:
            if error and not failures:
                failures.append(f"cannot write to topic {message.topic()}: {error.str()}")

        self._failures, self._on_delivery = failures, record_failure
        # A transaction cannot include the bulk publisher's separate producer.
        self._connection = None if "transactional.id" in config else connection
        self._publisher: BulkPublisher | None = None
        self.producer = Producer(
            connection.get_confluent_config()
            | {
                "enable.idempotence": True,
                "partitioner": "murmur2_random",
                "compression.type": "snappy",
                "linger.ms": 1,
                "queue.buffering.max.kbytes": 8 << 10,
                "delivery.report.only.error": True,
                **config,
            }
        )

    def send_outputs(self, outputs: Sequence[OutputBatch]) -> None:
        """Block while a queue is full. Flush before switching producers, to preserve the order."""
        bulk_outputs: list[OutputBatch] = []
        other_outputs: list[OutputBatch] = []
        for output in outputs:
            is_bulk = output.partition is not None and output.keys and not (output.times or output.headers)
            (bulk_outputs if is_bulk else other_outputs).append(output)
        if self._connection and sum(len(output.values) for output in bulk_outputs) >= _MIN_BULK_MESSAGES:
            self._publisher = self._publisher or BulkPublisher(self._connection)
            self.producer.flush()
            for output in bulk_outputs:
                self._publisher.send(output.topic, output.partition or 0, output.keys or (), output.values)
            self._produce_messages(other_outputs)
            return
        if bulk_outputs and self._publisher:
            self._publisher.flush()
        self._produce_messages(outputs)

    def _produce_messages(self, outputs: Iterable[OutputBatch]) -> None:
        produce, on_delivery = self.producer.produce, self._on_delivery
        for output in outputs:
            topic = output.topic
            partition = _ANY_PARTITION if output.partition is None else output.partition
            missing = repeat(None)
            columns = output.keys or missing, output.times or repeat(_NOW), output.headers or missing
            with translate_kafka_errors(f"write to topic {topic}", required_operation="Write"):
                for value, key, time_ms, headers in zip(output.values, *columns, strict=False):
                    while True:
                        try:
                            produce(topic, value, key, partition, on_delivery, None, time_ms, headers)
                            break
                        except BufferError:
                            self.producer.poll(0.005)
                self.producer.poll(0)

    def flush_outputs(self) -> None:
        """Raise ClusterError if any delivery has ever failed, so that no checkpoint advances past it."""
        with translate_kafka_errors("deliver outputs"):
            self.producer.flush()
        if self._publisher:
            self._publisher.flush()
        if self._failures:
            raise ClusterError(self._failures[0])
