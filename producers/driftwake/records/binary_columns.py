"""Variable-length byte strings as ranges of one buffer, so kernels read them without Python objects."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

NULL_SIZE = -1  # the size of None
WORD_SIZE = 8  # bytes that kernels read at once

Ints = NDArray[np.int64]


class BinaryArrays(NamedTuple):
    """A BinaryColumn in the form that kernels take."""

    data: NDArray[np.uint8]
    starts: Ints
    sizes: Ints


@dataclass(frozen=True, slots=True, eq=False)
class BinaryColumn(Sequence):
    """A sequence of bytes or None. Indexing with a slice or an array of rows does not copy `data`.

    >>> BinaryColumn.from_values([b"ab", None, b""])[np.array([2, 1, 0])].tolist()
    [b'', None, b'ab']
    """

    data: bytes
    starts: Ints
    sizes: Ints

    @classmethod
    def from_values(cls, items: Iterable[Any]) -> Self:
        if isinstance(items, cls):
            return items
        items = list(items)
        sizes = np.array([NULL_SIZE if item is None else len(item) for item in items], np.int64)
        return cls.from_adjacent(b"".join(filter(None, items)), sizes)

    @classmethod
    def from_adjacent(cls, data: bytes, sizes: Ints) -> Self:
        """Build a column whose items are contiguous in `data`."""
        stored_sizes = np.maximum(sizes, 0)
        return cls(data, stored_sizes.cumsum() - stored_sizes, sizes)

    @classmethod
    def create_nulls(cls, length: int) -> Self:
        return cls(b"", np.zeros(length, np.int64), np.full(length, NULL_SIZE))

    @classmethod
    def interleave_columns(cls, columns: Iterable[tuple[Any, Self]], length: int) -> Self:
        """Put each column's items at its rows, and None elsewhere. One shared buffer is not copied."""
        result, columns = cls.create_nulls(length), list(columns)
        buffers = {id(column.data): column.data for _, column in columns if column.data}
        chunks, offset = [], 0
        for rows, column in columns:
            start, end = column._get_byte_range() if len(buffers) > 1 else (0, 0)
            # Kernels load a word at an empty item's start too, so it must be inside the buffer.
            result.starts[rows] = np.where(column.is_nonempty, column.starts + (offset - start), 0)
            result.sizes[rows] = column.sizes
            chunks.append(memoryview(column.data)[start:end])
            offset += end - start
        return cls(b"".join(chunks if len(buffers) > 1 else buffers.values()), result.starts, result.sizes)

    @classmethod
    def concatenate(cls, columns: Sequence[Self]) -> Self:
        offsets = np.cumsum([0, *map(len, columns)]).tolist()
        row_ranges = starmap(slice, pairwise(offsets))
        return cls.interleave_columns(zip(row_ranges, columns, strict=True), offsets[-1])

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, int | np.integer):
            return self[[rows]].tolist()[0]
        return type(self)(self.data, self.starts[rows], self.sizes[rows])

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def tolist(self) -> list[Any]:
        data, ranges = self.data, zip(self.starts.tolist(), self.sizes.tolist(), strict=True)
        return [None if size < 0 else data[start : start + size] for start, size in ranges]

    def mask_rows(self, mask: NDArray[np.bool_]) -> Self:
        """Return a column of the same length, with None where `mask` is false."""
        return type(self)(self.data, self.starts, np.where(mask, self.sizes, NULL_SIZE))

    @property
    def is_nonempty(self) -> NDArray[np.bool_]:
        """A mask of the rows that are neither None nor empty."""
        return self.sizes > 0

    @property
    def byte_count(self) -> int:
        return int(np.maximum(self.sizes, 0).sum())

    @property
    def is_valid(self) -> bool:
        """Whether `sizes`, which may be untrusted, are in range and sum to the length of `data`."""
        is_in_range = (self.sizes >= NULL_SIZE) & (self.sizes <= len(self.data))
        return bool(is_in_range.all()) and self.byte_count == len(self.data)

    @property
    def kernel_arrays(self) -> BinaryArrays:
        # Always contiguous, writable int64 arrays, so that each kernel compiles for one signature.
        starts, sizes = (np.require(array, np.int64, ("C", "W")) for array in (self.starts, self.sizes))
        return BinaryArrays(np.frombuffer(self.data.ljust(WORD_SIZE), np.uint8), starts, sizes)

    def _get_byte_range(self) -> tuple[int, int]:
        starts, sizes = self.starts[is_nonempty := self.is_nonempty], self.sizes[is_nonempty]
        return (int(starts.min()), int((starts + sizes).max())) if len(starts) else (0, 0)


class StringColumn(BinaryColumn):
    """A sequence of UTF-8 strings or None."""

    __slots__ = ()

    @classmethod
    def from_values(cls, items: Iterable[Any]) -> Self:
        return super().from_values([None if item is None else item.encode() for item in items])

    def tolist(self) -> list[Any]:
        return [None if item is None else item.decode() for item in super().tolist()]
