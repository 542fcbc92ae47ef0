"""A kernel that scans each JSON message once, and handles each value as a ScanTable specifies for its key."""

import math
from typing import Any, NamedTuple

import numpy as np

from driftwake.core.jit import jit_helper, jit_kernel
from driftwake.records.binary_columns import NULL_SIZE, WORD_SIZE, BinaryArrays
from driftwake.records.byte_access import (
    are_bytes_equal,
    broadcast_byte,
    find_first_high_bit,
    read_byte,
    read_word,
)
from driftwake.records.dictionary_encoding import TokenTable, append_token, encode_token
from driftwake.records.rejections import MAX_MESSAGE_BYTES, MAX_NAME_LENGTH
from driftwake.serialization.json.number_parser import SCAN_FAILED, parse_number

# Actions on a value: leave its message to the fallback parser, only validate it, parse it as a float,
# dictionary-encode it, reference its bytes as an id (or encode it, unless it is literal), or flag it present.
MISMATCH, SKIP, PARSE_FLOAT, ENCODE, REFERENCE_ID, SET_PRESENT = range(6)
ROOT, UNNAMED = range(2)  # key indexes of the message itself, and of any value inside an array

ACTION_FIELDS = "on_number", "on_text", "on_object", "on_array", "on_null"
ON_NUMBER, ON_TEXT, ON_OBJECT, ON_ARRAY, ON_NULL = ACTION_FIELDS
KEY_DTYPE = np.dtype(  # has an action for each JSON type; booleans count as text
    [
        *((name, np.uint64) for name in ("head", "head_mask")),  # the first word of the encoded key
        *((name, np.int64) for name in ("start", "size", "first_member", "members_end", *ACTION_FIELDS)),
        *((name, np.uint64) for name in ("field", "number_column", "code_column")),
    ]
)

_QUOTE, _ESCAPE, _COLON, _COMMA, _SPACE, _BRACE, _BRACKET, _END_BRACE = b'"\\:, {[}'
_TAB, _LINE_FEED, _RETURN = b"\t\n\r"
_ONES, _SPACES, _QUOTES, _ESCAPES = map(broadcast_byte, (1, _SPACE, _QUOTE, _ESCAPE))
_TRUE, _FALSE, _NULL = (np.uint64(int.from_bytes(text, "little")) for text in (b"true", b"false", b"null"))


class ScanTable(NamedTuple):
    keys: Any  # of KEY_DTYPE
    text: Any  # the bytes of all keys, with their quotes


class ScanOutput(NamedTuple):
    """Has one row per matching message. An absent field stays NaN, code 0 or NULL_SIZE."""

    numbers: Any
    codes: Any
    id_starts: Any
    id_sizes: Any
    is_match: Any  # for each message
    tokens: TokenTable
    simple_strings_only: bool  # a string with an escape or a non-ASCII byte is a mismatch
    # Scratch.
    last_messages: Any  # for each field, the last message that had it, to detect duplicate keys
    stack: Any  # for each open object or array, the scan state of its parent


@jit_kernel
def scan_messages(messages: BinaryArrays, table: ScanTable, output: ScanOutput) -> int:
    """Return the number of messages that match `table`."""
    row = 0
    for message in range(len(messages.sizes)):
        start, size = messages.starts[message], messages.sizes[message]
        end = start + size if size <= MAX_MESSAGE_BYTES else start
        output.is_match[message] = _scan_message(
            messages.data, start, end, table, output, message, np.uint64(row)
        )
        if output.is_match[message]:
            row += 1
            continue
        for column in range(len(output.numbers)):
            output.numbers[column, row] = math.nan
        for column in range(len(output.codes)):
            output.codes[column, row] = 0
        output.id_sizes[row] = NULL_SIZE
    return row


@jit_helper
def _scan_message(
    data: Any, offset: int, end: int, table: ScanTable, output: ScanOutput, message: int, row: Any
) -> bool:
    stack, depth = output.stack, 0
    closing_byte = 0  # of the innermost object or array
    parent_index, key_index, expected_index = UNNAMED, ROOT, 0  # indexes into `table.keys`
    while True:
        key = table.keys[np.uint64(key_index)]
        first_byte, offset = _skip_whitespace(data, offset, end)
        is_container_start = first_byte in (_BRACE, _BRACKET)
        if is_container_start:
            action = key.on_object if first_byte == _BRACE else key.on_array
            if action == MISMATCH or depth == len(stack):
                return False
            if action == SET_PRESENT:
                output.codes[key.code_column, row] = 1
            stack[depth, 0], stack[depth, 1], stack[depth, 2] = closing_byte, parent_index, expected_index
            closing_byte, expected_index = first_byte + 2, key.first_member  # in ASCII, } is { plus 2
            parent_index = key_index if first_byte == _BRACE else UNNAMED
            depth, offset = depth + 1, offset + 1
        else:
            offset = _scan_scalar(data, offset, end, first_byte, key, output, row)
            if offset == SCAN_FAILED:
                return False
        next_byte, offset = _skip_whitespace(data, offset, end)
        while depth and next_byte == closing_byte:
            depth, is_container_start = depth - 1, False
            closing_byte, parent_index, expected_index = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            next_byte, offset = _skip_whitespace(data, offset + 1, end)
        if not depth:
            return offset == end
        if not is_container_start:
            if next_byte != _COMMA:
                return False
            next_byte, offset = _skip_whitespace(data, offset + 1, end)
        key_index = UNNAMED
        if closing_byte == _END_BRACE:
            key_index, offset = _scan_key(data, offset, end, table, output, parent_index, expected_index)
            field, expected_index = table.keys[np.uint64(key_index)].field, key_index + 1
            if offset == SCAN_FAILED or (output.last_messages[field] == message and parent_index != UNNAMED):
                return False
            output.last_messages[field] = message
            next_byte, offset = _skip_whitespace(data, offset, end)
            if next_byte != _COLON:
                return False
            offset += 1


@jit_helper
def _scan_key(
    data: Any, offset: int, end: int, table: ScanTable, output: ScanOutput, parent_index: int, key_index: int
) -> tuple[int, int]:
    """Try the parent's members cyclically from `key_index`, which matches if the key order is stable."""
    if parent_index == UNNAMED:
        return UNNAMED, _scan_string(data, offset, end, output)[0]
    parent, head = table.keys[np.uint64(parent_index)], read_word(data, offset, end)
    for _ in range(parent.members_end - parent.first_member):
        key_index = key_index if key_index < parent.members_end else parent.first_member
        key = table.keys[np.uint64(key_index)]
        if head & key.head_mask == key.head and (
            key.size <= WORD_SIZE
            or (key.size <= end - offset and are_bytes_equal(data, offset, table.text, key.start, key.size))
        ):
            return key_index, offset + key.size
        key_index += 1
    return UNNAMED, SCAN_FAILED


@jit_helper
def _scan_scalar(
    data: Any, offset: int, end: int, first_byte: int, key: Any, output: ScanOutput, row: Any
) -> int:
    quote_size, is_literal, action = 0, False, key.on_text
    if first_byte == _QUOTE:
        (stop, is_literal), quote_size = _scan_string(data, offset, end, output), 1
    elif first_byte < _BRACKET:
        (value, is_literal, stop), action = parse_number(data, offset, end), key.on_number
        if action == PARSE_FLOAT:
            output.numbers[key.number_column, row] = value
            return SCAN_FAILED if math.isnan(value) else stop
    elif read_word(data, offset, min(offset + 4, end)) == _NULL:
        stop, action = offset + 4, key.on_null
    elif read_word(data, offset, min(offset + 4, end)) == _TRUE:
        stop = offset + 4
    else:
        stop = offset + 5 if read_word(data, offset, min(offset + 5, end)) == _FALSE else SCAN_FAILED
    if stop == SCAN_FAILED or action == MISMATCH:
        return SCAN_FAILED
    if action == REFERENCE_ID and is_literal and 0 < stop - offset - 2 * quote_size <= MAX_NAME_LENGTH:
        output.id_starts[row], output.id_sizes[row] = offset + quote_size, stop - offset - 2 * quote_size
    elif action != SKIP:
        group = np.int64(key.code_column) + 1
        output.codes[key.code_column, row] = encode_token(output.tokens, group, data, offset, stop - offset)
    return stop


@jit_helper
def _scan_string(data: Any, start: int, end: int, output: ScanOutput) -> tuple[int, bool]:
    """Return the end offset, and whether it has no escapes. Append a non-simple string for validation."""
    if read_byte(data, start, end) != _QUOTE:
        return SCAN_FAILED, False
    offset, has_escape, is_simple = start + 1, False, True
    while True:
        offset = _find_special_byte(data, offset, end)
        byte = read_byte(data, offset, end)
        if byte == _QUOTE:
            break
        if byte < _SPACE or output.simple_strings_only:
            return SCAN_FAILED, False
        offset, has_escape, is_simple = offset + 1 + (byte == _ESCAPE), has_escape or byte == _ESCAPE, False
    if not is_simple:
        append_token(output.tokens, 0, data, start, offset + 1 - start)
    return offset + 1, not has_escape


@jit_helper
def _find_special_byte(data: Any, offset: int, end: int) -> int:
    """Return the offset of the next quote, backslash, control character or non-ASCII byte."""
    while True:
        word = read_word(data, offset, end)
        flags = word | (word - _SPACES) | ((word ^ _QUOTES) - _ONES) | ((word ^ _ESCAPES) - _ONES)
        count = find_first_high_bit(flags)
        offset += count
        if count < WORD_SIZE:
            return offset


@jit_helper
def _skip_whitespace(data: Any, offset: int, end: int) -> tuple[int, int]:
    """Return the first non-whitespace byte and its offset."""
    while True:
        byte = read_byte(data, offset, end)
        if byte > _SPACE or byte not in (_SPACE, _TAB, _LINE_FEED, _RETURN):
            return byte, offset
        offset += 1
