"""Reads a text file in blocks of complete lines, and tracks line numbers for error messages."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TextIO

import numpy as np

from driftwake.core.errors import InputError
from driftwake.records.rejections import MAX_MESSAGE_BYTES

BLOCK_CHARACTERS = 1 << 21
_LOOKAHEAD_LENGTH = 64  # characters read beyond a block, to detect that only blank lines follow it


class TextBlock(NamedTuple):
    first_line: int  # one-based
    text: str
    is_last: bool = False


class LineReader:
    def __init__(self, file: TextIO, name: str) -> None:
        """`file` must use `surrogateescape`, so that the line of an invalid UTF-8 byte can be reported."""
        self.name = name
        self.buffer = ""  # text that is read but not yet consumed
        self.line_number = 1  # of the first line in `buffer`
        self._file = file
        self._lookahead = ""
        self._fill_buffer()

    def create_error(self, line_number: int, problem: str) -> InputError:
        return InputError(f"{self.name}, line {line_number}: {problem}")

    def skip_lines(self, line_count: int) -> None:
        self.buffer = "".join(self.buffer.split("\n", line_count)[line_count:])
        self.line_number += line_count

    def read_blocks(self, find_records_end: Callable[[str], int] = len) -> Iterator[TextBlock]:
        """`find_records_end` returns where a text's complete records end; the rest is in the next block."""
        while (len(self.buffer) < BLOCK_CHARACTERS and self._fill_buffer()) or self.buffer:
            end = find_records_end(self.buffer)
            if not end:
                if len(self.buffer) > MAX_MESSAGE_BYTES or not self._fill_buffer():
                    raise self.create_error(self.line_number, "a quote is never closed")
                continue
            text, self.buffer = self.buffer[:end], self.buffer[end:]
            block = TextBlock(self.line_number, text, not (self.buffer or self._lookahead.strip()))
            self.line_number += _count_newlines(text)
            yield block

    def _fill_buffer(self) -> bool:
        """Append about one block of complete lines to `buffer`. Return False at the end of the file."""
        chunk, line_tail = self._file.read(BLOCK_CHARACTERS), self._file.readline(MAX_MESSAGE_BYTES + 1)
        text = "".join((self._lookahead, chunk, line_tail))
        self._lookahead = self._file.read(_LOOKAHEAD_LENGTH)
        self.buffer += text
        try:
            text.isascii() or self.buffer.encode()
        except UnicodeEncodeError as error:
            raise self._locate_error(error.start, "this is not UTF-8 text; save the file as UTF-8") from None
        if "\0" in text:
            raise self._locate_error(self.buffer.index("\0"), "a NUL character; save the file as UTF-8 text")
        if len(line_tail) > MAX_MESSAGE_BYTES:
            raise self._locate_error(
                len(self.buffer) - 1, f"the line is longer than {MAX_MESSAGE_BYTES:,} characters"
            )
        return bool(text)

    def _locate_error(self, position: int, problem: str) -> InputError:
        return self.create_error(self.line_number + self.buffer.count("\n", 0, position), problem)


def _count_newlines(text: str) -> int:
    """Four times as fast as `str.count`, which also holds the GIL."""
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))
