"""Dictionary-encodes byte strings in a kernel, so that Python handles each distinct one once."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftwake.core.jit import jit_helper, jit_kernel
from driftwake.records.binary_columns import WORD_SIZE, BinaryArrays, BinaryColumn
from driftwake.records.byte_access import are_bytes_equal, copy_bytes, read_word, write_byte

GROUP, CODE, END = range(3)  # columns of `TokenTable.entries`; a token starts at the previous END

_COMMA = ord(",")
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class TokenTable(NamedTuple):
    """A hash table of tokens. Each group has its own codes, from 1. Group 0 is appended without lookup."""

    text: Any  # the tokens, each followed by a comma
    entries: Any  # one row per token, from row 1
    counts: Any  # tokens per group; index 0 has the total
    slots: Any  # token indexes, with linear probing; 0 is empty
    seed: Any  # random per process, so that no fixed input always causes collisions


def create_token_table(group_count: int, row_count: int, byte_count: int) -> TokenTable:
    """Allocate for one token per group and row, of `byte_count` bytes in all. Untouched pages are free."""
    entries = np.empty((group_count * row_count + byte_count // 3 + 1, 3), np.int32)
    entries[0] = 0
    slots = np.zeros(2 << (group_count * row_count).bit_length(), np.int32)
    text, seed = np.empty(byte_count + row_count + WORD_SIZE, np.uint8), np.uint64(hash(__name__) % 2**64)
    return TokenTable(text, entries, np.zeros(group_count + 1, np.int64), slots, seed)


@jit_helper
def encode_token(tokens: TokenTable, group: int, data: Any, start: int, size: int) -> int:
    """Return the token's code in `group`, adding the token at its first occurrence."""
    hash_value, mask = tokens.seed + np.uint64(group), np.uint64(len(tokens.slots) - 1)
    offset = start
    while offset < start + size:
        hash_value = (hash_value ^ read_word(data, offset, start + size)) * _HASH_MULTIPLIER
        hash_value, offset = hash_value ^ hash_value >> np.uint64(32), offset + WORD_SIZE
    slot = (hash_value * _HASH_MULTIPLIER >> np.uint64(32)) & mask
    while tokens.slots[slot]:
        token = np.uint64(tokens.slots[slot])
        token_start = tokens.entries[token - np.uint64(1), END]
        is_candidate = (
            tokens.entries[token, GROUP] == group and tokens.entries[token, END] == token_start + size + 1
        )
        if is_candidate and are_bytes_equal(tokens.text, token_start, data, start, size):
            return tokens.entries[token, CODE]
        slot = (slot + np.uint64(1)) & mask
    tokens.counts[group] += 1
    tokens.slots[slot] = append_token(tokens, group, data, start, size)
    return tokens.counts[group]


@jit_helper
def append_token(tokens: TokenTable, group: int, data: Any, start: int, size: int) -> int:
    token = tokens.counts[0] = tokens.counts[0] + 1
    end = copy_bytes(tokens.text, tokens.entries[token - 1, END], data, start, size)
    tokens.entries[token, GROUP], tokens.entries[token, CODE] = group, tokens.counts[group]
    tokens.entries[token, END] = write_byte(tokens.text, end, _COMMA)
    return token


def find_distinct_items(column: BinaryColumn) -> tuple[NDArray[np.int32], BinaryColumn]:
    """Return each row's code and the distinct items. None equals the empty string."""
    codes, item_rows = np.empty(len(column), np.int32), np.empty(len(column), np.int64)
    tokens = create_token_table(1, len(column), column.byte_count)
    _encode_items(column.kernel_arrays, tokens, codes, item_rows)
    return codes, column[item_rows[: tokens.counts[1]]]


@jit_kernel
def _encode_items(column: BinaryArrays, tokens: TokenTable, codes: Any, item_rows: Any) -> None:
    for row in range(len(codes)):
        codes[row] = encode_token(tokens, 1, column.data, column.starts[row], max(column.sizes[row], 0)) - 1
        item_rows[codes[row]] = row
