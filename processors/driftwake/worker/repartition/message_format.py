"""The format of the repartition topic, each of whose messages contains a SourceBatch."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import numpy as np

from driftwake.kafka.log_position import LogPosition
from driftwake.records.binary_columns import BinaryColumn
from driftwake.records.byte_access import concatenate_items
from driftwake.records.messages import Messages
from driftwake.worker.errors import CheckpointError
from driftwake.worker.repartition.source_batch import SourceBatch, SourceOffsets, SourcePartition

MAX_MESSAGE_BYTES = 900_000  # Kafka's default limit is 1 MB

_VERSION = 3
_INTEGER_COLUMN_COUNT = 5  # source index, offset, timestamp, key size and value size
_START = LogPosition(0)
_LARGEST_POSITION = LogPosition(2**62, 2**31, 2**32)
_StoredOffsets = list[tuple[SourcePartition, LogPosition | int]]  # earlier formats have only the offset


class _MessageVersion(msgspec.Struct, array_like=True):
    version: int


class RepartitionMessage(_MessageVersion):
    """The field order is stored."""

    end_positions: _StoredOffsets  # of each source partition, after this message
    keys: bytes | list[bytes | None]  # concatenated; format 1 has lists, and no size columns
    values: bytes | list[bytes | None]
    integer_columns: bytes


def encode_source_offsets(offsets: SourceOffsets) -> bytes:
    return msgspec.msgpack.encode(list(offsets.items()))


def decode_source_offsets(data: bytes) -> SourceOffsets:
    return dict(_migrate_offsets(msgspec.msgpack.decode(data, type=_StoredOffsets)))


def encode_start_offsets(offsets: SourceOffsets) -> bytes:
    """Return a message without records, which sets the start position of each source partition."""
    return msgspec.msgpack.encode(RepartitionMessage(_VERSION, list(offsets.items()), b"", b"", b""))


def encode_repartition_messages(
    batch: SourceBatch, get_leader_epoch: Callable[[SourcePartition, int], int | None] = lambda *_: None
) -> Iterator[bytes]:
    """Yield messages of at most MAX_MESSAGE_BYTES. Only one with a single record can be larger."""
    messages, start = batch.messages, 0
    keys, values = messages.keys, messages.values
    columns = np.array(
        [batch.source_indexes, messages.offsets, messages.times, keys.sizes, values.sizes], "<i8"
    )
    byte_offsets = np.append(0, (np.maximum(columns[-2:], 0).sum(axis=0) + 8 * len(columns)).cumsum())
    header_size = len(encode_start_offsets(dict.fromkeys(batch.sources, _LARGEST_POSITION))) + 16
    while start < len(messages):
        stop = int(byte_offsets.searchsorted(byte_offsets[start] + MAX_MESSAGE_BYTES - header_size)) - 1
        rows = slice(start, start := max(start + 1, stop))
        last_rows = np.full(len(batch.sources), -1)
        np.maximum.at(last_rows, batch.source_indexes[rows], np.arange(rows.start, rows.stop))
        positions: _StoredOffsets = []
        for source, row in zip(batch.sources, last_rows.tolist(), strict=True):
            position = _START
            if row >= 0:
                offset = int(messages.offsets[row])
                leader_epoch = get_leader_epoch(source, offset)
                position = LogPosition.from_messages(messages, offset + 1, leader_epoch, row)
            positions.append((source, position))
        data: Any = concatenate_items(keys[rows]), concatenate_items(values[rows]), columns[:, rows].tobytes()
        yield msgspec.msgpack.encode(RepartitionMessage(_VERSION, positions, *data))


def decode_repartition_message(topic: str, data: bytes | None, offsets: SourceOffsets) -> SourceBatch:
    """Return the records from `offsets` on, and advance `offsets`, so that duplicates are dropped."""
    try:
        if (version := msgspec.msgpack.decode(data or b"", type=_MessageVersion).version) > _VERSION:
            raise CheckpointError(f"the group's repartition topic has format {version}: upgrade driftwake")
        message = msgspec.msgpack.decode(data or b"", type=RepartitionMessage)
        batch = _decode_columns(topic, message)
    except ValueError as error:
        raise CheckpointError(f"the group's repartition topic has an invalid message ({error})") from None
    next_offsets = np.array([offsets.get(source, _START).offset for source in batch.sources], np.int64)
    is_new = batch.messages.offsets >= next_offsets[batch.source_indexes]
    for source, position in _migrate_offsets(message.end_positions):
        if source not in offsets or position.offset > offsets[source].offset:
            offsets[source] = position
    return batch if is_new.all() else batch.select_rows(np.flatnonzero(is_new))


def _migrate_offsets(stored: _StoredOffsets) -> list[tuple[SourcePartition, LogPosition]]:
    return [(source, LogPosition(value) if isinstance(value, int) else value) for source, value in stored]


def _decode_columns(topic: str, message: RepartitionMessage) -> SourceBatch:
    columns = np.frombuffer(message.integer_columns, "<i8")
    if isinstance(message.keys, list) or isinstance(message.values, list):
        source_indexes, offsets, times = columns.reshape(3, -1)
        keys, values = BinaryColumn.from_values(message.keys), BinaryColumn.from_values(message.values)
    else:
        source_indexes, offsets, times, key_sizes, value_sizes = columns.reshape(_INTEGER_COLUMN_COUNT, -1)
        keys = BinaryColumn.from_adjacent(message.keys, key_sizes)
        values = BinaryColumn.from_adjacent(message.values, value_sizes)
    # Kernels check no bounds.
    if not all(len(column) == len(offsets) and column.is_valid for column in (keys, values)):
        raise ValueError("its key or value sizes do not match its data")
    sources = [source for source, _ in message.end_positions]
    return SourceBatch(Messages(topic, 0, keys, values, offsets, times), sources, source_indexes)
