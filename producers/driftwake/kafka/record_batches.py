"""Kafka's record batches (format 2), unpacked into columns.

aiokafka creates an object per record, which holds the GIL for a third of the worker's time. Here a kernel
scans the records without the GIL, and stores only the position and size of each key and value.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import google_crc32c
import numpy as np
from aiokafka import codec

from driftwake.core.jit import jit_helper, jit_kernel
from driftwake.records.binary_columns import NULL_SIZE, BinaryColumn
from driftwake.records.messages import Messages

_PREFIX = struct.Struct(">qi")  # the base offset, and the length of the rest
_HEADER = struct.Struct(">qiibIhiqqq6xi")
_CRC_START = 21
_CODEC, _APPEND_TIME, _TRANSACTIONAL, _CONTROL = 0x07, 0x08, 0x10, 0x20
_DECOMPRESSORS = {1: codec.gzip_decode, 2: codec.snappy_decode, 3: codec.lz4_decode, 4: codec.zstd_decode}
_MIN_RECORD_BYTES = 7
_COLUMNS = _OFFSET, _TIME, _KEY_START, _KEY_SIZE, _VALUE_START, _VALUE_SIZE = range(6)


class CorruptBatchError(ValueError):
    """The bytes are not a valid record batch of format 2."""


class RecordBatch(NamedTuple):
    base_offset: int
    next_offset: int
    leader_epoch: int
    producer_id: int
    attributes: int
    time: int  # the base of the timestamp deltas; with log-append time, the timestamp of every record
    record_count: int  # in records
    payload: bytes | memoryview  # decompressed

    @property
    def is_transactional(self) -> bool:
        return bool(self.attributes & _TRANSACTIONAL)

    @property
    def is_control(self) -> bool:
        return bool(self.attributes & _CONTROL)


def find_batch_end(data: bytes, start: int) -> int | None:
    """Return the end of the batch at `start`, or None if it is incomplete, as a fetch's last may be."""
    if start + _PREFIX.size > len(data):
        return None
    end = start + _PREFIX.size + max(0, _PREFIX.unpack_from(data, start)[1])
    return end if end <= len(data) else None


def iterate_record_batches(data: bytes, check_crcs: bool = True) -> Iterator[RecordBatch]:
    start = 0
    while end := find_batch_end(data, start):
        if end - start < _HEADER.size or data[start + 16] != 2:
            raise CorruptBatchError("a batch is truncated, or has the format of Kafka before 0.11")
        header = _HEADER.unpack_from(data, start)
        base, _, epoch, _, crc, attributes, last_delta, base_time, max_time, producer, length = header
        if check_crcs and google_crc32c.value(data[start + _CRC_START : end]) != crc:
            raise CorruptBatchError("a batch fails its CRC")
        payload: bytes | memoryview = memoryview(data)[start + _HEADER.size : end]
        if length and attributes & _CODEC:
            try:
                payload = _DECOMPRESSORS[attributes & _CODEC](bytes(payload))
            except Exception as error:  # the codecs' errors have no common base class
                raise CorruptBatchError(f"a batch cannot be decompressed ({error!r})") from None
        if not 0 <= length <= len(payload) // _MIN_RECORD_BYTES:
            raise CorruptBatchError(f"a batch of {len(payload)} bytes cannot hold {length} records")
        time = max_time if attributes & _APPEND_TIME else base_time
        yield RecordBatch(base, base + last_delta + 1, epoch, producer, attributes, time, length, payload)
        start = end


def unpack_messages(
    topic: str, partition: int, batches: Sequence[RecordBatch], from_offset: int = 0
) -> Messages:
    header_fields = [
        (
            batch.base_offset,
            batch.time,
            not batch.attributes & _APPEND_TIME,
            batch.record_count,
            len(batch.payload),
        )
        for batch in batches
    ]
    payload = b"".join([batch.payload for batch in batches])
    columns = np.empty((len(_COLUMNS), sum(batch.record_count for batch in batches)), np.int64)
    headers = np.array(header_fields, np.int64).reshape(-1, 5)
    if (row_count := _locate_records(np.frombuffer(payload, np.uint8), headers, from_offset, columns)) < 0:
        raise CorruptBatchError("a record runs past the end of its batch")
    offsets, times, key_starts, key_sizes, value_starts, value_sizes = columns[:, :row_count]
    keys = BinaryColumn(payload, key_starts, key_sizes)
    values = BinaryColumn(payload, value_starts, value_sizes)
    return Messages(topic, partition, keys, values, offsets, times)


@jit_kernel
def _locate_records(data: Any, headers: Any, from_offset: int, columns: Any) -> int:
    """Fill `columns` with the records from `from_offset` on. Return their count, or -1 if one is corrupt."""
    row_count, end = 0, 0
    for batch_index in range(len(headers)):
        base_offset, base_time, has_deltas, length, size = headers[batch_index]
        position, end = end, end + size
        for _ in range(length):
            record_size, position = _read_varint(data, position, end)
            if not 0 <= record_size <= end - position:
                return -1
            record_end = position + record_size
            time_delta, position = _read_varint(data, position + 1, record_end)  # after a byte of attributes
            offset_delta, position = _read_varint(data, position, record_end)
            key_size, key_start = _read_varint(data, position, record_end)
            if key_size > record_end - key_start:
                return -1
            value_size, value_start = _read_varint(data, key_start + max(key_size, 0), record_end)
            if value_start > record_end or value_size > record_end - value_start:
                return -1
            position = record_end  # skips the record's headers
            if base_offset + offset_delta >= from_offset:
                columns[_OFFSET, row_count] = base_offset + offset_delta
                columns[_TIME, row_count] = base_time + has_deltas * time_delta
                columns[_KEY_START, row_count] = key_start
                columns[_KEY_SIZE, row_count] = max(key_size, NULL_SIZE)
                columns[_VALUE_START, row_count] = value_start
                columns[_VALUE_SIZE, row_count] = max(value_size, NULL_SIZE)
                row_count += 1
    return row_count


@jit_helper
def _read_varint(data: Any, position: int, end: int) -> tuple[int, int]:
    """Return a zigzag varint and the position after it, which exceeds `end` if the varint is truncated."""
    value, shift = np.uint64(0), np.uint64(0)
    while position < end and shift < 64:
        byte = np.uint64(data[position])
        value |= (byte & np.uint64(0x7F)) << shift
        shift += np.uint64(7)
        position += 1
        if byte < 0x80:
            return np.int64(value >> np.uint64(1)) ^ -np.int64(value & np.uint64(1)), position  # type: ignore[return-value]
    return -1, end + 1
