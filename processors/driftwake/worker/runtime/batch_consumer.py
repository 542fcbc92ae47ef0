"""An aiokafka consumer that returns whole fetches, and detects log truncation.

Its overrides apply to its own instances: other aiokafka consumers in the process are not affected.
"""

import asyncio
import logging
import time
from contextlib import suppress
from functools import cached_property
from types import FunctionType
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.client import ConnectionGroup
from aiokafka.consumer.fetcher import Fetcher
from aiokafka.errors import IllegalStateError, KafkaError, OffsetOutOfRangeError

from driftwake.kafka.log_position import LogPosition
from driftwake.kafka.record_batches import unpack_messages
from driftwake.worker.errors import LogTruncatedError, OutOfRangeError
from driftwake.worker.runtime.batches import ColumnarPartitionRecords, Fetch, RawRecords
from driftwake.worker.runtime.log_probe import LogProbe

FETCH_INTERVAL_SECONDS = 0.005

log = logging.getLogger("driftwake.worker")  # the loggers of this package are silenced


def _replace_globals(function: Any, **replacements: Any) -> Any:
    """Copy `function`, because aiokafka has no parameter for the classes that it instantiates."""
    return FunctionType(function.__code__, function.__globals__ | replacements)


class ThrottledFetcher(Fetcher):
    """Waits `interval_seconds` between requests to one broker.

    A batch has a fixed cost, so fetching a live topic without a delay would fill every queue with tiny
    batches. A delay after the fetch would apply twice to each record, because aiokafka prefetches.
    """

    interval_seconds = FETCH_INTERVAL_SECONDS
    _send_fetch = _replace_globals(
        Fetcher._proc_fetch_request, MemoryRecords=RawRecords, PartitionRecords=ColumnarPartitionRecords
    )

    @cached_property
    def connections(self) -> dict[tuple[str, int], object]:
        """The broker connection on which each partition was last fetched, or None if that fetch failed."""
        return {}

    @cached_property
    def _request_times(self) -> dict[int, float]:
        return {}

    async def _proc_fetch_request(self, assignment: Any, node_id: int, request: Any) -> bool:
        try:
            scheduled_time = self._request_times.get(node_id, 0.0) + self.interval_seconds
            await asyncio.sleep(scheduled_time - time.monotonic())
        except asyncio.CancelledError:  # its callers expect this to be swallowed
            return False
        self._request_times[node_id] = time.monotonic()
        has_data: bool = await self._send_fetch(assignment, node_id, request)
        connection = self._client._conns.get((node_id, ConnectionGroup.DEFAULT))
        if not (has_data or (connection and connection.connected())):
            connection = None
        for topic, partitions in request.topics:
            self.connections.update({(topic, index): connection for index, *_ in partitions})
        return has_data


class BatchConsumer(AIOKafkaConsumer):
    """Reads committed records from the positions given to `read_from`.

    A log is truncated only when its broker restarts or its leader changes. So a position is checked
    whenever a fetch comes on another connection, or has another leader epoch, than the one before it.
    """

    start = _replace_globals(AIOKafkaConsumer.start, Fetcher=ThrottledFetcher)

    def __init__(self, skip_lost: bool = False, **config: Any) -> None:
        # Any other reset policy would skip lost records without an error.
        super().__init__(isolation_level="read_committed", auto_offset_reset="none", **config)
        self._skip_lost = skip_lost
        self._positions: dict[TopicPartition, LogPosition] = {}
        self._checked_connections: dict[TopicPartition, object] = {}

    def read_from(self, partition: TopicPartition, position: LogPosition) -> None:
        self._checked_connections.pop(partition, None)
        with suppress(IllegalStateError):  # the partition was revoked
            self.seek(partition, position.offset)
            self.resume(partition)
            self._positions[partition] = position

    def skip_to(self, partition: TopicPartition, position: LogPosition) -> None:
        """Seek forward only."""
        if partition in self._positions and self._positions[partition].offset < position.offset:
            with suppress(IllegalStateError):
                self.seek(partition, position.offset)
                self._positions[partition] = position

    def pause_all(self) -> None:
        self._positions.clear()
        self.pause(*self.assignment())

    async def get_fetches(self, **limits: Any) -> list[Fetch]:
        """Raise LogTruncatedError, with every partition paused, or OutOfRangeError for removed records.

        With `skip_lost`, removed records become a fetch that spans them and has no messages.
        """
        try:
            try:
                fetches = await self.getmany(**limits)
            except OffsetOutOfRangeError as error:
                return await self._handle_out_of_range(*next(iter(error.args[0].items())))
            return await self._check_fetches(fetches)
        except LogTruncatedError:
            self.pause_all()
            raise

    async def _check_fetches(self, fetches: dict[TopicPartition, list[Fetch]]) -> list[Fetch]:
        checks = {}
        for partition, position in self._positions.items():
            connection = self._fetcher.connections.get(partition)
            leader_epoch = position.leader_epoch
            if partition in fetches:
                leader_epoch = fetches[partition][0].position.leader_epoch
                self._positions[partition] = fetches[partition][-1].position
            is_new_epoch = position.leader_epoch not in (None, leader_epoch)
            if is_new_epoch or connection not in (None, self._checked_connections.get(partition)):
                self._checked_connections[partition] = connection
                checks[partition] = self._check_position(partition, position, self._positions[partition])
        for partition, is_checked in zip(checks, await asyncio.gather(*checks.values()), strict=True):
            if not is_checked:
                fetches.pop(partition, None)
        return [fetch for partition_fetches in fetches.values() for fetch in partition_fetches]

    async def _check_position(self, partition: TopicPartition, start: LogPosition, end: LogPosition) -> bool:
        """Return False if the leader did not respond. `start` to `end` is then fetched again."""
        try:
            await LogProbe(self, partition).check_position(start)
        except KafkaError as error:
            if not error.retriable:
                raise
            self._checked_connections.pop(partition, None)
            if self._positions.get(partition) is end:  # otherwise it was moved during the check
                self.read_from(partition, start)
            return False
        return True

    async def _handle_out_of_range(self, partition: TopicPartition, offset: int) -> list[Fetch]:
        earliest = (await self.beginning_offsets([partition]))[partition]
        if offset >= earliest:
            with suppress(KafkaError):  # the check only adds the offset of the truncation
                position = self._positions.get(partition, LogPosition(offset))
                await LogProbe(self, partition).check_position(position)
            raise LogTruncatedError(partition.topic, partition.partition, offset)
        error = OutOfRangeError(partition.topic, partition.partition, offset, earliest)
        if not self._skip_lost:
            raise error
        self.skip_to(partition, LogPosition(earliest))
        log.warning("Continuing, although %s.", error)
        return [
            Fetch(unpack_messages(partition.topic, partition.partition, []), offset, LogPosition(earliest))
        ]
