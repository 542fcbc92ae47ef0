"""An idempotent producer that preserves order, and raises unless the broker acknowledges every message."""

import math
import re
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from operator import setitem
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer, murmur2

from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import ClusterError
from driftwake.kafka.topic_admin import translate_kafka_errors, wait_for_broker

DELIVERY_TIMEOUT_SECONDS = 60
_TIMEOUT_MESSAGE = f"the broker confirmed nothing for {DELIVERY_TIMEOUT_SECONDS} s"
_MAX_QUEUED_MESSAGES = 50_000
_MAX_QUEUED_BYTES = 64 << 20
_ANY_PARTITION = -1  # the client's partitioner chooses

Keys = bytes | Sequence[bytes] | None


class Publisher:
    def __init__(
        self, connection: Connection, topics: Iterable[str], *, is_rate_limited: bool, in_memory: bool = False
    ) -> None:
        self.sent_count = 0
        self._failure = ""
        self._failed_count = 0
        self._producer = Producer(
            connection.get_confluent_config()
            | {
                "enable.idempotence": True,
                "enable.gapless.guarantee": True,  # nothing is written after a record that failed
                "partitioner": "murmur2_random",  # the key hash of Java's clients and Faust
                "sticky.partitioning.linger.ms": 0,  # otherwise a fast keyless stream uses one partition
                # The in-memory broker returns one batch per fetch, so small batches make its consumer lag.
                "linger.ms": 100 if in_memory else 1 if is_rate_limited else 20,
                "message.timeout.ms": DELIVERY_TIMEOUT_SECONDS * 1000,
                # `send` bounds the queue by blocking; the client's own limit would reject messages.
                "queue.buffering.max.messages": 0,
                "queue.buffering.max.kbytes": 2**31 - 1,
                "delivery.report.only.error": True,
            }
        )
        self._partitions = {topic: self._count_partitions(topic) for topic in topics}
        # Reused: allocating a dict per message costs more than `produce_batch` saves.
        self._message_dicts: list[dict[str, Any]] = []
        self._constant_key: tuple[bytes | None, int] | None = None  # the key of the first N dicts, and N

    @property
    def delivered_count(self) -> int:
        return max(self.sent_count - self._failed_count - len(self._producer), 0)

    def send(self, topic: str, values: Sequence[bytes], keys: Keys) -> None:
        """Queue `values` with one key, a key per value, or no key. Block while the queue is full."""
        capacity = min(_MAX_QUEUED_MESSAGES, _MAX_QUEUED_BYTES // len(values[0]))
        self.poll(0)
        while len(self._producer) > capacity:
            self.poll(0.005)
        messages = self._fill_messages(values, keys)
        # With an explicit partition, the client acquires its locks once per call, not per message.
        partition = murmur2(keys, self._partitions[topic]) if isinstance(keys, bytes) else _ANY_PARTITION
        with self._raise_on_failure():
            self.sent_count += len(values)  # first, because SIGINT is handled when a call returns
            queued = self._producer.produce_batch(topic, messages, partition, on_delivery=self._on_delivery)
            if queued < len(values):
                for message in messages:
                    self._on_delivery(message.pop("_error", None))

    def poll(self, timeout_seconds: float) -> None:
        """Process delivery reports, blocking for at most `timeout_seconds`."""
        with self._raise_on_failure():
            self._producer.poll(timeout_seconds)

    def flush(self, timeout_seconds: float = math.inf) -> None:
        deadline = time.monotonic() + timeout_seconds
        while len(self._producer) and time.monotonic() < deadline:
            with self._raise_on_failure():
                self._producer.flush(0.1)  # a short timeout, so that SIGINT is handled

    def _fill_messages(self, values: Sequence[bytes], keys: Keys) -> list[dict[str, Any]]:
        self._message_dicts += ({} for _ in range(len(values) - len(self._message_dicts)))
        messages = self._message_dicts[: len(values)]
        _set_field(messages, "value", values)
        if not isinstance(keys, bytes | None):
            _set_field(messages, "key", keys)
            self._constant_key = None
        elif self._constant_key != (keys, len(values)):
            _set_field(messages, "key", repeat(keys))
            self._constant_key = keys, len(values)
        return messages

    @contextmanager
    def _raise_on_failure(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            cause = re.sub(r"^ProduceRequest .*? failed: | \(broker \d+ PID.*", "", error.args[0].str())
            self._failure = self._failure or cause
        if self._failure:
            raise ClusterError(f"cannot publish to {' or '.join(self._partitions)}: {self._failure}")

    def _count_partitions(self, topic: str) -> int:
        with translate_kafka_errors(f"look up topic {topic}", required_operation="Describe"):
            # Without this wait, fetching the producer id delays the first records by half a second.
            metadata = wait_for_broker(self._producer, topic).topics[topic]
            if metadata.error:
                raise KafkaException(metadata.error)
        return len(metadata.partitions)

    def _on_delivery(self, error: KafkaError | None, _: Message | None = None) -> None:
        if error:
            self._failed_count += 1
            is_timeout = error.code() == KafkaError._MSG_TIMED_OUT
            self._failure = self._failure or (_TIMEOUT_MESSAGE if is_timeout else error.str())


def _set_field(messages: list[dict[str, Any]], field: str, values: Iterable[bytes | None]) -> None:
    deque(map(setitem, messages, repeat(field), values), 0)  # the loop runs in C
