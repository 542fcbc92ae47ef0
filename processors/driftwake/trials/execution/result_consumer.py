"""Reads workers' replies from the results topic, and reassembles chunked results."""

import zlib
from collections import defaultdict
from collections.abc import Iterator

import msgspec
from confluent_kafka import Consumer, TopicPartition

from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import ClusterError
from driftwake.kafka.topic_admin import (
    REQUEST_TIMEOUT_SECONDS,
    Topic,
    translate_kafka_errors,
    wait_for_broker,
)
from driftwake.worker.tasks.trial_messages import TrialReply


class TrialResultConsumer:
    """Reads from `start_time` (Unix seconds), or from the end if None. Joins no group, commits no offset."""

    def __init__(self, connection: Connection, topic: Topic, start_time: int | None) -> None:
        self._topic = topic.name
        self._chunks: dict[bytes, dict[int, bytes]] = defaultdict(dict)
        offsets = {"group.id": topic.name, "enable.auto.commit": False, "auto.offset.reset": "earliest"}
        consumer_config = connection.get_confluent_config() | offsets | {"fetch.wait.max.ms": 50}
        self._consumer = consumer = Consumer(consumer_config)
        with translate_kafka_errors(f"read topic {topic.name}", required_operation="Read"):
            wait_for_broker(consumer, topic.name)
            starts = [TopicPartition(topic.name, index) for index in range(topic.partition_count)]
            self._backlog_ends = {}  # each partition's last offset at startup, until it has been read
            for start in starts:
                start.offset = end = consumer.get_watermark_offsets(start, REQUEST_TIMEOUT_SECONDS)[1]
                if start_time:
                    query = [TopicPartition(topic.name, start.partition, start_time * 1000)]
                    first_offset = consumer.offsets_for_times(query, REQUEST_TIMEOUT_SECONDS)[0].offset
                    if 0 <= first_offset < end:
                        start.offset, self._backlog_ends[start.partition] = first_offset, end - 1
            consumer.assign(starts)

    @property
    def is_caught_up(self) -> bool:
        return not self._backlog_ends

    def close(self) -> None:
        self._consumer.close()

    def poll_results(self, timeout_seconds: float) -> Iterator[tuple[bytes, bytes | str]]:
        """Yield each trial's key with its counters' bytes or its error text. A crash may cause duplicates."""
        while message := self._consumer.poll(timeout_seconds):
            timeout_seconds = 0
            if error := message.error():
                if error.fatal() or error.name().endswith("AUTHORIZATION_FAILED"):
                    raise ClusterError(f"cannot read topic {self._topic}: {error.str()}")
                continue
            if message.offset() == self._backlog_ends.get(message.partition() or 0):
                del self._backlog_ends[message.partition() or 0]
            key = message.key() or b""
            try:
                reply = msgspec.msgpack.decode(message.value() or b"", type=TrialReply)
                if reply.part == 0:  # a duplicate has other timings, so chunks of the two cannot be mixed
                    self._chunks[key].clear()
                self._chunks[key][reply.part] = reply.data
                if len(self._chunks[key]) == reply.parts:
                    yield key, reply.error or zlib.decompress(b"".join(self._chunks.pop(key).values()))
            except msgspec.DecodeError, zlib.error:
                yield key, "its result is corrupt"
