"""Merges partitions by event time, so that a backlog is processed in the same order as live traffic."""

import re
from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import NDArray

from driftwake.core.jit import jit_kernel
from driftwake.kernels import Ints
from driftwake.records.binary_columns import BinaryColumn
from driftwake.records.byte_access import concatenate_items
from driftwake.records.event_time import NO_TIME, ClockReadings, EventClock
from driftwake.records.layout import Layout
from driftwake.records.messages import Messages, concatenate_messages
from driftwake.serialization.decoder import Decoder
from driftwake.worker.repartition.source_batch import SourceBatch, SourcePartition, concatenate_batches

_MAX_LOOKAHEAD = 10_000  # messages that are buffered behind an unconfirmed timestamp
_ESCAPED_LETTER = re.compile(rb"\\u00[67]")
_QUOTE, _T, _M = b'"tm'


class _PartitionBuffer:
    """One partition's buffered messages, each with a sort key that does not depend on fetch boundaries.

    The key is the message's timestamp, but at least the previous key, and at most any later timestamp that
    is not behind the clock. So a message with a wrong or missing timestamp stays adjacent to its neighbours.
    """

    def __init__(self, timeout_ms: int, messages: Messages) -> None:
        self._clock = EventClock(timeout_ms)
        self.messages = messages[:0]
        self.keys = np.zeros(0, np.int64)
        self.watermark = NO_TIME  # keys up to this are final, and no unread message has a lower one

    def add_messages(self, messages: Messages, times: Ints, has_time: NDArray[np.bool_]) -> None:
        readings = self._clock.advance_rows(times, has_time)
        self.messages = concatenate_messages([self.messages, messages]) if self.messages else messages
        self.keys = np.append(self.keys, times)
        # Until a message has had the time field, only Kafka's timestamps can order the partition.
        clock_time = self._clock.time
        self.watermark = int(self.keys.max(initial=NO_TIME)) if clock_time == NO_TIME else clock_time
        _update_keys(self.keys, has_time, readings, self.watermark)

    def pop_messages(self, count: int) -> tuple[Messages, Ints]:
        popped = self.messages[:count], self.keys[:count]
        self.messages, self.keys = self.messages[count:], self.keys[count:]
        return popped


class EventTimeMerger:
    """Each partition keeps its own order. At equal times, topics are in the order of `layouts`."""

    def __init__(self, layouts: Mapping[str, Layout], timeout_ms: int) -> None:
        self._timeout_ms = timeout_ms
        self._topics = list(layouts)
        self._decoders = {topic: Decoder(layout, times=True) for topic, layout in layouts.items()}
        self._buffers: dict[SourcePartition, _PartitionBuffer] = {}

    def get_buffered_count(self, source: SourcePartition) -> int:
        """Exclude messages whose order depends on the next fetch, so that they never pause the partition."""
        buffer = self._buffers.get(source)
        return int(buffer.keys.searchsorted(buffer.watermark, "right")) if buffer else 0

    def add_messages(self, source: SourcePartition, messages: Messages) -> None:
        if not messages:
            return
        if source not in self._buffers:
            self._buffers[source] = _PartitionBuffer(self._timeout_ms, messages)
        self._buffers[source].add_messages(messages, *self._read_times(messages))

    def pop_ready_messages(self, lagging: Collection[SourcePartition]) -> SourceBatch | None:
        """Return the messages that no unread one can precede. `lagging` partitions have unread messages."""
        if any(source not in self._buffers for source in lagging):
            return None
        limits = [(self._buffers[source].watermark, self._get_rank(source)) for source in lagging]
        max_key, max_rank = min(limits, default=(-NO_TIME, (0, 0)))
        batches, keys = [], []
        for source in sorted(self._buffers, key=self._get_rank):
            buffer = self._buffers[source]
            if count := int(buffer.keys.searchsorted(max_key + (self._get_rank(source) <= max_rank))):
                messages, batch_keys = buffer.pop_messages(count)
                batches.append(SourceBatch.from_messages(messages, source))
                keys.append(batch_keys)
        if not batches:
            return None
        merged = concatenate_batches(batches)
        return merged.select_rows(np.concatenate(keys).argsort(kind="stable")) if keys[1:] else merged

    def _get_rank(self, source: SourcePartition) -> tuple[int, int]:
        return self._topics.index(source.topic), source.partition

    def _read_times(self, messages: Messages) -> tuple[Ints, NDArray[np.bool_]]:
        """Return each message's timestamp, and whether it comes from the layout's source of time."""
        decoder = self._decoders[messages.topic]
        has_time = np.full(len(messages), decoder.layout.time is None)
        if decoder.layout.time is None and not (decoder.layout.is_native and _may_have_time_field(messages)):
            return messages.times, has_time
        times = messages.times.copy()
        for batch, rows, _ in decoder.decode_chunks(messages):
            assert batch.times is not None
            times[rows], has_time[rows] = batch.times, batch.lacks_time is None or ~batch.lacks_time
        return times, has_time


def compile_repartition_kernels() -> None:
    empty = np.zeros(0, np.int64)
    messages = Messages("", 0, BinaryColumn.create_nulls(0), BinaryColumn.create_nulls(0), empty, empty)
    _PartitionBuffer(0, messages).add_messages(messages, empty, np.zeros(0, bool))
    _may_have_time_field(messages)
    concatenate_items(messages.keys)


@jit_kernel
def _update_keys(keys: Ints, has_time: NDArray[np.bool_], readings: ClockReadings, watermark: int) -> None:
    """`keys` ends with the timestamps of the new messages, which `has_time` and `readings` describe."""
    start, max_key = len(keys) - len(has_time), -NO_TIME
    for row in range(len(keys) - 1, -1, -1):
        if row >= start:
            clock_time = readings.clock_times[row - start]
            if has_time[row - start]:
                if readings.row_times[row - start] >= clock_time:
                    max_key = min(max_key, keys[row])
            elif clock_time != NO_TIME:
                keys[row] = NO_TIME
        if row < len(keys) - _MAX_LOOKAHEAD:
            max_key = min(max_key, watermark)
        keys[row] = min(keys[row], max_key)
    min_key = NO_TIME
    for row in range(len(keys)):
        keys[row] = min_key = max(min_key, keys[row])


def _may_have_time_field(messages: Messages) -> bool:
    """Return False only if decoding would give every message its Kafka timestamp."""
    data = messages.values.data
    has_escape = b"\\" in data and bool(_ESCAPED_LETTER.search(data))  # a search for one byte is much faster
    return has_escape or _contains_time_name(np.frombuffer(data, np.uint8))


@jit_kernel
def _contains_time_name(data: NDArray[np.uint8]) -> bool:
    """Return whether any 6 bytes match `"t?m?"`. This loop vectorizes, unlike that of `bytes.find`."""
    has_match, second, fourth, sixth = False, data[1:], data[3:], data[5:]
    for index in range(len(sixth)):
        has_match |= (
            (data[index] == _QUOTE) & (second[index] == _T) & (fourth[index] == _M) & (sixth[index] == _QUOTE)
        )
    return has_match
