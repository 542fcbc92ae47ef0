"""Byte and word access for kernels. Indexes are cast to unsigned, which avoids the negative-index check."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from driftwake.core.jit import jit_helper, jit_kernel
from driftwake.records.binary_columns import WORD_SIZE, BinaryArrays, BinaryColumn


def broadcast_byte(byte: int) -> np.uint64:
    return np.uint64(0x0101010101010101 * byte)


_HIGH_BITS = broadcast_byte(0x80)


@jit_helper
def read_byte(data: Any, offset: int, end: int) -> Any:
    """Return the byte at `offset`, or 0 at or after `end`."""
    return np.int64(data[np.uint64(offset)]) if offset < end else 0


@jit_helper
def write_byte(target: Any, offset: int, byte: int) -> int:
    target[np.uint64(offset)] = byte
    return offset + 1


@jit_helper
def write_word(target: Any, offset: int, word: Any) -> int:
    _store_word(target, offset, word)
    return offset + WORD_SIZE


@jit_helper
def copy_bytes(target: Any, end: int, source: Any, start: int, size: int) -> int:
    target_offset, source_offset = np.uint64(end), np.uint64(start)
    for index in range(np.uint64(size)):
        target[target_offset + index] = source[source_offset + index]
    return end + size


@jit_helper
def copy_words(target: Any, end: int, source: Any, start: int, size: int) -> int:
    """Like `copy_bytes` and faster for short items, but both arrays need one word of padding."""
    _store_word(target, end, _load_word(source, start))
    for copied_size in range(WORD_SIZE, size, WORD_SIZE):
        _store_word(target, end + copied_size, _load_word(source, start + copied_size))
    return end + size


@jit_helper
def read_word(data: Any, offset: int, end: int) -> Any:
    """Return 8 bytes at `offset`, little-endian and zeroed from `end`. `data` must have 8 bytes or more."""
    if offset + WORD_SIZE <= end:
        return _load_word(data, offset)
    overrun = max(offset + WORD_SIZE - len(data), 0)
    loaded = _load_word(data, offset - overrun) >> np.uint64(8 * overrun & 63)
    return loaded & ((np.uint64(1) << np.uint64(8 * max(end - offset, 0))) - np.uint64(1))


@jit_helper
def are_bytes_equal(left: Any, left_start: int, right: Any, right_start: int, size: int) -> bool:
    left_end, right_end = left_start + size, right_start + size
    while read_word(left, left_start, left_end) == read_word(right, right_start, right_end):
        left_start, right_start = left_start + WORD_SIZE, right_start + WORD_SIZE
        if left_start >= left_end:
            return True
    return False


@jit_helper
def find_first_high_bit(flags: Any) -> int:
    """Return the index of the first byte of `flags` whose high bit is set, or WORD_SIZE if there is none."""
    return np.int64(trailing_zeros(flags & _HIGH_BITS)) >> 3  # type: ignore[return-value]


def _emit_word_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    base_pointer = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(base_pointer, [values[1]]), ir.IntType(64).as_pointer())


@intrinsic
def _load_word(_: Any, data: Any, offset: Any) -> Any:
    return types.uint64(data, types.int64), lambda *args: args[1].load(_emit_word_pointer(*args), align=1)


@intrinsic
def _store_word(_: Any, data: Any, offset: Any, value: Any) -> Any:
    def emit_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _emit_word_pointer(context, builder, signature, values), align=1)
        return context.get_dummy_value()

    return types.none(data, types.int64, types.uint64), emit_store


def concatenate_items(column: BinaryColumn) -> memoryview:
    """Return the items contiguously, in the form that `BinaryColumn.from_adjacent` takes."""
    gathered = np.empty(column.byte_count, np.uint8)
    _gather_items(gathered, column.kernel_arrays)
    return gathered.data


@jit_kernel
def _gather_items(target: Any, column: BinaryArrays) -> None:
    end = 0
    for row in range(len(column.sizes)):
        end = copy_bytes(target, end, column.data, column.starts[row], max(column.sizes[row], 0))
