"""Makes aiokafka's fetcher return columns of committed messages instead of one object per record."""

from collections.abc import Iterator
from dataclasses import dataclass

from aiokafka.consumer import fetcher
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord

from driftwake.kafka.errors import ClusterError
from driftwake.kafka.log_position import LogPosition
from driftwake.kafka.record_batches import (
    CorruptBatchError,
    RecordBatch,
    find_batch_end,
    iterate_record_batches,
    unpack_messages,
)
from driftwake.records.messages import Messages

# A compressed response can expand to many times its size, so it is split into several fetches.
MAX_UNPACKED_BYTES = 4 << 20


@dataclass(frozen=True, slots=True)
class Fetch:
    """Every committed message from offset `start` up to `end`, all of one leader epoch.

    Offsets alone cannot distinguish a dropped fetch from a gap in the log, but these bounds can.
    """

    messages: Messages
    start: int
    position: LogPosition  # at `end`

    @property
    def end(self) -> int:
        return self.position.offset


@dataclass(frozen=True, slots=True)
class RawRecords:
    """Replaces aiokafka's MemoryRecords, whose method names it keeps."""

    data: bytes

    def has_next(self) -> bool:
        return find_batch_end(self.data, 0) is not None

    def size_in_bytes(self) -> int:
        return len(self.data)


class ColumnarPartitionRecords(fetcher.PartitionRecords):
    next_fetch_offset: int

    def _unpack_records(self) -> Iterator[Fetch]:
        committed: list[RecordBatch] = []
        size, previous = 0, None
        try:
            for batch in iterate_record_batches(self._records.data, self._check_crcs):
                if previous and (size >= MAX_UNPACKED_BYTES or batch.leader_epoch != previous.leader_epoch):
                    yield self._build_fetch(committed, previous)
                    committed, size = [], 0
                if self._is_committed_data(batch):
                    committed.append(batch)
                    size += len(batch.payload)
                previous = batch if batch.next_offset > self.next_fetch_offset else None
            if previous:
                yield self._build_fetch(committed, previous)
        except CorruptBatchError as error:
            location = f"partition {self._tp.partition} of topic {self._tp.topic}"
            message = f"cannot read {location} beyond offset {self.next_fetch_offset}: {error}"
            raise ClusterError(message) from None

    def _build_fetch(self, batches: list[RecordBatch], last_batch: RecordBatch) -> Fetch:
        start, end = self.next_fetch_offset, last_batch.next_offset
        messages = unpack_messages(self._tp.topic, self._tp.partition, batches, start)
        # A transaction marker or an aborted record identifies the position too.
        tail = messages
        if not batches or batches[-1] is not last_batch:
            tail = unpack_messages(self._tp.topic, self._tp.partition, [last_batch], end - 1)
        self.next_fetch_offset = end
        return Fetch(messages, start, LogPosition.from_messages(tail, end, last_batch.leader_epoch))

    def _is_committed_data(self, batch: RecordBatch) -> bool:
        if not batch.is_transactional:
            return not batch.is_control
        self._consume_aborted_up_to(batch.base_offset)
        if batch.is_control:  # compaction can leave one with no marker, on which aiokafka itself raises
            if ABORT_MARKER in map(ControlRecord.parse, unpack_messages("", 0, [batch]).keys):
                self._aborted_producers.discard(batch.producer_id)
            return False
        return batch.producer_id not in self._aborted_producers
