"""Publishes messages to one partition as record batches that a kernel encodes.

One client call per message would cost as much as learning from the message.
"""

import asyncio
import struct
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import Any

import google_crc32c
import numpy as np
from aiokafka import AIOKafkaProducer, codec
from aiokafka.errors import KafkaError

from driftwake.core.jit import jit_helper, jit_kernel
from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import ClusterError
from driftwake.records.binary_columns import BinaryArrays, BinaryColumn
from driftwake.records.byte_access import copy_bytes

MAX_BATCH_BYTES = 900_000  # Kafka's default limit is about 1 MB

_MAX_IN_FLIGHT_MESSAGES = 40_000
_CHUNK_MESSAGES = 2_048  # small enough to fit in the CPU cache
_UNCHECKED_HEADER = struct.Struct(">qiibI")  # the batch header up to and including the CRC
_CHECKED_HEADER = struct.Struct(">hiqqqhii")
_SNAPPY = 2  # aiokafka's LZ4 holds the GIL
_MAX_RECORD_OVERHEAD = 25  # bytes per record, excluding its key and value

ByteStrings = Sequence[bytes | None]


class _PrebuiltBatch:
    """Implements the methods of aiokafka's BatchBuilder that `send_batch` calls."""

    def __init__(self, records: memoryview, record_count: int) -> None:
        self._records = codec.snappy_encode(records, xerial_blocksize=MAX_BATCH_BYTES)
        self._record_count = record_count
        self._timestamp_ms = int(time.time() * 1000)
        self._producer_state = -1, -1, 0  # producer id, epoch and base sequence

    def record_count(self) -> int:
        return self._record_count

    def size(self) -> int:
        return _UNCHECKED_HEADER.size + _CHECKED_HEADER.size + len(self._records)

    def closed(self) -> bool:
        return True

    def _set_producer_state(self, *state: Any) -> None:
        self._producer_state = state

    def _build(self) -> bytes:
        timestamps = self._timestamp_ms, self._timestamp_ms  # base and maximum
        fields = _SNAPPY, self._record_count - 1, *timestamps, *self._producer_state, self._record_count
        body = _CHECKED_HEADER.pack(*fields) + self._records
        return _UNCHECKED_HEADER.pack(0, len(body) + 9, -1, 2, google_crc32c.value(body)) + body


class BulkPublisher:
    """Preserves the order within each partition. After a failed delivery, every call raises."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._loop = asyncio.new_event_loop()
        self._send_lock = asyncio.Lock()
        self._producer: AIOKafkaProducer | None = None
        self._in_flight: deque[tuple[Future[None], int]] = deque()  # with each request's message count
        threading.Thread(target=self._loop.run_forever, name="bulk", daemon=True).start()

    def send(self, topic: str, partition: int, keys: ByteStrings, values: ByteStrings) -> None:
        """Queue the messages. The publisher's thread reads and encodes them, one chunk at a time."""
        self.flush(_MAX_IN_FLIGHT_MESSAGES)
        coroutine = self._send_batches(topic, partition, _build_batches(keys, values))
        self._in_flight.append((asyncio.run_coroutine_threadsafe(coroutine, self._loop), len(values)))

    def flush(self, max_in_flight: int = 0) -> None:
        """Block until fewer than `max_in_flight` messages are unacknowledged; by default, until none is."""
        while self._in_flight and (
            self._in_flight[0][0].done() or sum(count for _, count in self._in_flight) >= max_in_flight
        ):
            self._in_flight[0][0].result()
            self._in_flight.popleft()

    async def _send_batches(self, topic: str, partition: int, batches: Iterator[_PrebuiltBatch]) -> None:
        try:
            async with self._send_lock:
                self._producer = self._producer or await self._start_producer()
                send = self._producer.send_batch
                deliveries = [await send(batch, topic, partition=partition) for batch in batches]
            await asyncio.gather(*deliveries)
        except KafkaError as error:
            raise ClusterError(f"cannot write to topic {topic}: {error}") from None

    async def _start_producer(self) -> AIOKafkaProducer:
        """Retry during an outage, like the started producer. The caller's watchdog is the only timeout."""
        while True:
            producer = AIOKafkaProducer(**self._connection.get_aiokafka_config(), enable_idempotence=True)
            try:
                await producer.start()
                return producer
            except KafkaError as error:
                await producer.stop()
                if not error.retriable:
                    raise
            await asyncio.sleep(0.5)


def _build_batches(all_keys: ByteStrings, all_values: ByteStrings) -> Iterator[_PrebuiltBatch]:
    for start in range(0, len(all_values), _CHUNK_MESSAGES):
        keys = BinaryColumn.from_values(all_keys[start : start + _CHUNK_MESSAGES])
        values = BinaryColumn.from_values(all_values[start : start + _CHUNK_MESSAGES])
        buffer = np.empty(keys.byte_count + values.byte_count + _MAX_RECORD_OVERHEAD * len(values), np.uint8)
        row = 0
        while row < len(values):
            record_count, byte_count = _write_records(
                buffer, keys[row:].kernel_arrays, values[row:].kernel_arrays
            )
            row += record_count
            yield _PrebuiltBatch(buffer[:byte_count].data, record_count)


def compile_kernels() -> None:
    _write_records(np.empty(0, np.uint8), *[BinaryColumn.create_nulls(0).kernel_arrays] * 2)


@jit_kernel
def _write_records(buffer: Any, keys: BinaryArrays, values: BinaryArrays) -> tuple[int, int]:
    """Encode the records that fit in one batch, at least one. Return the record count and the byte count."""
    end = 0
    for row in range(len(values.sizes)):
        key_size, value_size = keys.sizes[row], values.sizes[row]
        varint_bytes = _get_varint_size(row) + _get_varint_size(key_size) + _get_varint_size(value_size)
        record_size = 3 + varint_bytes + max(key_size, 0) + max(value_size, 0)
        if row and end + record_size > MAX_BATCH_BYTES:
            return row, end
        end = _write_varint(buffer, end, record_size)
        end = _write_varint(buffer, end, 0)  # attributes
        end = _write_varint(buffer, end, 0)  # timestamp delta
        end = _write_varint(buffer, end, row)  # offset delta
        end = _write_varint(buffer, end, key_size)
        end = copy_bytes(buffer, end, keys.data, keys.starts[row], max(key_size, 0))
        end = _write_varint(buffer, end, value_size)
        end = copy_bytes(buffer, end, values.data, values.starts[row], max(value_size, 0))
        end = _write_varint(buffer, end, 0)  # header count
    return len(values.sizes), end


@jit_helper
def _get_varint_size(value: int) -> int:
    return 1 + (value >= 1 << 6) + (value >= 1 << 13) + (value >= 1 << 20) + (value >= 1 << 27)


@jit_helper
def _write_varint(buffer: Any, position: int, value: int) -> int:
    """Write `value` as a zigzag varint, and return the position after it."""
    bits = (value << 1) ^ (value >> 63)
    while bits >= 0x80:
        buffer[position] = bits & 0x7F | 0x80
        bits, position = bits >> 7, position + 1
    buffer[position] = bits
    return position + 1
