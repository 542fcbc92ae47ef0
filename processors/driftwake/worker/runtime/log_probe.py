"""Checks whether a partition's log still holds the records that precede a position."""

import asyncio
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError, LeaderNotAvailableError, OffsetOutOfRangeError, for_code
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.types import Array, Int16, Int32, Int64, Schema, String

from driftwake.kafka.errors import ClusterError
from driftwake.kafka.log_position import LogPosition
from driftwake.kafka.record_batches import CorruptBatchError, iterate_record_batches, unpack_messages
from driftwake.worker.errors import LogTruncatedError

_OFFSET_FOR_LEADER_EPOCH = 23  # Kafka's API key; aiokafka does not implement this request
_ANY_EPOCH, _READ_UNCOMMITTED = -1, 0


def _build_topics_schema(**partition_fields: Any) -> Any:
    return Array(("topic", String("utf-8")), ("partitions", Array(*partition_fields.items())))


class _EpochResponse(Response):
    API_KEY, API_VERSION = _OFFSET_FOR_LEADER_EPOCH, 2
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("topics", _build_topics_schema(error=Int16, partition=Int32, epoch=Int32, end_offset=Int64)),
    )


class _EpochRequestStruct(RequestStruct):
    API_KEY, API_VERSION, RESPONSE_TYPE = _OFFSET_FOR_LEADER_EPOCH, 2, _EpochResponse
    SCHEMA = Schema(("topics", _build_topics_schema(partition=Int32, current_epoch=Int32, epoch=Int32)))


class _EpochRequest(Request[_EpochRequestStruct]):
    API_KEY = _OFFSET_FOR_LEADER_EPOCH

    def __init__(self, partition: TopicPartition, leader_epoch: int) -> None:
        self._topics = [(partition.topic, [(partition.partition, _ANY_EPOCH, leader_epoch)])]

    def build(self, struct_class: Any) -> Any:
        return struct_class(self._topics)


class LogProbe:
    """Queries one partition's leader through a started consumer, whose position it does not change.

    Its methods raise KafkaError if the leader does not respond.
    """

    def __init__(self, consumer: AIOKafkaConsumer, partition: TopicPartition) -> None:
        self._consumer, self._partition = consumer, partition
        self._topic, self._index = partition

    async def check_position(self, expected: LogPosition) -> None:
        """Raise LogTruncatedError if records before `expected` were truncated, whatever was written since.

        Leader epochs locate the truncation, even if compaction has removed the record. The checksum detects
        it where epochs cannot: a broker that is restored together with its metadata reuses epochs.
        """
        if not expected.offset:
            return
        actual = await self.read_position(expected.offset)
        if actual == expected and actual.checksum is not None:
            return
        if expected.leader_epoch is not None:
            epoch_end = await self._read_epoch_end(expected.leader_epoch)
            if 0 <= epoch_end < expected.offset:
                raise LogTruncatedError(self._topic, self._index, expected.offset, epoch_end)
        if None not in (actual.checksum, expected.checksum) and actual.checksum != expected.checksum:
            raise LogTruncatedError(self._topic, self._index, expected.offset)
        # Only an out-of-range error is proof, because a new leader's high watermark may lag behind its log.
        if actual.leader_epoch is None and await self._fetch_batch(expected.offset) is None:
            end_offset = (await self._consumer.end_offsets([self._partition]))[self._partition]
            if end_offset < expected.offset:
                raise LogTruncatedError(self._topic, self._index, expected.offset, end_offset)

    async def read_position(self, offset: int) -> LogPosition:
        """Return the positive `offset` with the epoch and checksum of the record that now precedes it."""
        data = await self._fetch_batch(offset - 1)
        try:
            batch = next(iterate_record_batches(data or b"", self._consumer._check_crcs), None)
            if batch is None or batch.base_offset >= offset:
                return LogPosition(offset)
            messages = unpack_messages(self._topic, self._index, [batch], offset - 1)[:1]
        except CorruptBatchError as error:
            raise ClusterError(
                f"cannot read offset {offset - 1} in partition {self._index} of topic {self._topic}: {error}"
            ) from None
        return LogPosition.from_messages(messages, offset, batch.leader_epoch)

    async def _fetch_batch(self, offset: int) -> bytes | None:
        """Return None if `offset` is out of range. Brokers return a whole batch despite the 1-byte limit."""
        topics = [(self._topic, [(self._index, offset, 1)])]
        try:
            result = await self._send_request(FetchRequest(0, 0, 1, _READ_UNCOMMITTED, topics), error_index=1)
        except OffsetOutOfRangeError:
            return None
        return result[-1] or b""

    async def _read_epoch_end(self, leader_epoch: int) -> int:
        """Return the first offset of a later epoch, or -1 if the leader does not know `leader_epoch`."""
        result = await self._send_request(_EpochRequest(self._partition, leader_epoch), error_index=0)
        return int(result[-1])

    async def _send_request(self, request: Any, error_index: int) -> Any:
        """Return the partition's fields of the response, of which `error_index` is the error code."""
        client = self._consumer._client
        await client._wait_on_metadata(self._topic)
        try:
            if (leader := client.cluster.leader_for_partition(self._partition)) in (None, -1):
                raise LeaderNotAvailableError(self._partition)
            ((_, (result,)),) = (await client.send(leader, request)).topics
            if result[error_index]:
                raise for_code(result[error_index])(self._partition)
        except KafkaError as error:
            if error.retriable:
                await asyncio.shield(client.force_metadata_update())
            raise
        return result
