"""The pending records among `SEGMENT_SIZE` consecutive sequence numbers, stored as sparse rows."""

from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from driftwake.kernels import Floats, Ints
from driftwake.learners.prequential import NOT_PREDICTED
from driftwake.pipeline.join.ring import SEGMENT_SIZE
from driftwake.records.batch import Batch, DictionaryColumn
from driftwake.records.interleave import drop_unused_names

NUMERIC, NOMINAL, KEY = "nck"  # prefixes of column names


class _SegmentBody(msgspec.Struct, array_like=True):
    columns: list[str]
    strings: list[str]
    metadata_names: list[str]
    cells: memoryview
    ends: memoryview
    metadata: memoryview
    column_type: str = "<i4"  # always the default in format 1
    metadata_type: str = "<i8"
    offsets: bytes = b""  # since format 3


class SegmentCells(NamedTuple):
    """A copy of the cells of some rows, with only the column names and strings that they use."""

    columns: DictionaryColumn
    values: Floats  # an index into `strings` where `is_string`
    is_string: NDArray[np.bool_]
    strings: Sequence[str]
    row_lengths: Ints


def _get_cell_dtype(column_type: str = "<i4") -> np.dtype:
    return np.dtype([("column", column_type), ("value", "<f8")])  # a string is an index into `strings`


class RecordSegment:
    """A cell is one value of one record. `metadata_names` names the integers stored with each record."""

    metadata: Ints

    def __init__(self, metadata_names: Sequence[str]) -> None:
        self.columns: list[str] = []
        self.strings: list[str] = []
        self.row_count = self.pending_count = 0
        self._cells: Any = bytearray()
        self._cell_dtype = _get_cell_dtype()
        self._sealed_bytes: bytes | None = None
        self._offsets = np.zeros(0, "<i2")  # of each row in the segment; empty unless compacted
        self._allocate_arrays(metadata_names)

    @property
    def cells(self) -> Any:
        return np.frombuffer(self._cells, self._cell_dtype)

    def append_rows(self, rows: Ints, batch: Batch, metadata: Ints) -> None:
        if self._sealed_bytes:
            self._unseal_buffers(self.metadata_names)
        table = {NUMERIC + name: values for name, values in batch.numeric.items()}
        dictionary_columns = {NOMINAL + name: column for name, column in batch.nominal.items()}
        for name, column in (dictionary_columns | {KEY: batch.keys}).items():
            assert column is not None
            column = drop_unused_names(column)
            indexes = _intern_names(column.names, self._string_indexes, self.strings)
            table[name] = np.append(indexes, np.nan)[column.codes]
        cells = np.empty((len(rows), len(table)), self._cell_dtype)
        cells["column"] = _intern_names(list(table), self._column_indexes, self.columns)
        for index, values in enumerate(table.values()):
            cells["value"][:, index] = values
        is_present = ~np.isnan(cells["value"])
        is_dense = is_present.all()
        self._cells += (cells if is_dense else cells[is_present]).tobytes()
        self.ends[rows + 1] = len(table) if is_dense else is_present.sum(axis=1)
        new_ends = self.ends[self.row_count : rows[-1] + 2]
        new_ends[:] = new_ends.cumsum()
        self.metadata[rows] = metadata
        self.row_count, self.pending_count = int(rows[-1]) + 1, self.pending_count + len(rows)

    def find_rows(self, sequences: Ints) -> Ints:
        offsets = sequences % SEGMENT_SIZE
        return self._offsets.searchsorted(offsets) if len(self._offsets) else offsets

    def read_cells(self, rows: Ints) -> SegmentCells:
        starts = self.ends[rows]
        lengths = self.ends[rows + 1] - starts
        indexes = np.arange(lengths.sum()) + (starts - lengths.cumsum() + lengths).repeat(lengths)
        column_codes, values = self.cells["column"][indexes].astype(np.int32), self.cells["value"][indexes]
        columns = drop_unused_names(DictionaryColumn(column_codes, self.columns))
        is_string = np.array([name[0] != NUMERIC for name in columns.names])[columns.codes]
        strings = drop_unused_names(DictionaryColumn(values[is_string].astype(np.int32), self.strings))
        values[is_string] = strings.codes
        return SegmentCells(columns, values, is_string, strings.names, lengths)

    def compact_rows(self, sequences: Ints) -> None:
        """Retain only the records `sequences`. No record can be appended afterwards."""
        rows = self.find_rows(sequences)
        columns, values, _, strings, lengths = self.read_cells(rows)
        self._cells = np.rec.fromarrays([columns.codes, values], dtype=self._cell_dtype).tobytes()
        self.strings, self.columns = list(strings), list(columns.names)
        self.ends, self.metadata = np.append(0, lengths.cumsum()), self.metadata[rows]
        self.row_count = self.pending_count = len(rows)
        self._offsets, self._sealed_bytes = (sequences % SEGMENT_SIZE).astype("<i2"), None
        self.seal_buffers()

    def seal_buffers(self) -> bool:
        """Retain only the serialized form, which checkpoints share. Return False if sealed before."""
        if self._sealed_bytes:
            return False
        self._sealed_bytes = bytes(memoryview(self.to_bytes()))  # copying drops the encoder's unused capacity
        self._set_views(msgspec.msgpack.decode(self._sealed_bytes, type=_SegmentBody))
        return True

    def to_bytes(self) -> bytes:
        if self._sealed_bytes:
            return self._sealed_bytes
        metadata = self.metadata[: self.row_count]
        types = _select_integer_type(len(self.columns)), _select_integer_type(int(metadata.max(initial=0)))
        cells = self.cells.astype(_get_cell_dtype(types[0]))
        ends = self.ends[: self.row_count + 1].astype("<i4")
        arrays = (array.ravel().view(np.uint8).data for array in (cells, ends, metadata.astype(types[1])))
        names = self.columns, self.strings, self.metadata_names
        fields: Any = *names, *arrays, *types, self._offsets.tobytes()
        return msgspec.msgpack.encode(_SegmentBody(*fields))

    @classmethod
    def from_bytes(cls, data: bytes, metadata_names: Sequence[str]) -> Self:
        stored = msgspec.msgpack.decode(data, type=_SegmentBody)
        segment = cls(stored.metadata_names)
        segment.columns, segment.strings, segment._sealed_bytes = stored.columns, stored.strings, data
        segment._set_views(stored)
        if stored.metadata_names != list(metadata_names):
            segment._unseal_buffers(metadata_names)
        return segment

    def _unseal_buffers(self, metadata_names: Sequence[str]) -> None:
        metadata, ends = dict(zip(self.metadata_names, self.metadata.T, strict=True)), self.ends
        cells, self._cell_dtype = self.cells, _get_cell_dtype()
        self._cells, self._sealed_bytes = bytearray(cells.astype(self._cell_dtype).tobytes()), None
        self._allocate_arrays(metadata_names)
        self.ends[: len(ends)] = ends
        for index, name in enumerate(metadata_names):  # a learner that was added since has no predictions
            self.metadata[: self.row_count, index] = metadata.get(name, NOT_PREDICTED)

    def _allocate_arrays(self, metadata_names: Sequence[str]) -> None:
        self.metadata_names = list(metadata_names)
        self.ends = np.zeros(SEGMENT_SIZE + 1, np.int32)  # row r has the cells from ends[r] to ends[r + 1]
        self.metadata = np.zeros((SEGMENT_SIZE, len(metadata_names)), np.int64)
        self._column_indexes = dict(zip(self.columns, count()))
        self._string_indexes = dict(zip(self.strings, count()))

    def _set_views(self, stored: _SegmentBody) -> None:
        self._column_indexes, self._string_indexes = {}, {}
        self._cells, self._cell_dtype = stored.cells, _get_cell_dtype(stored.column_type)
        self.ends = np.frombuffer(stored.ends, "<i4")
        self.row_count, self._offsets = len(self.ends) - 1, np.frombuffer(stored.offsets, "<i2")
        self.metadata = np.frombuffer(stored.metadata, stored.metadata_type).reshape(self.row_count, -1)


def _select_integer_type(max_value: int) -> str:
    return np.min_scalar_type(-1 - max_value).newbyteorder("<").str


def _intern_names(names: Sequence[str], indexes: dict[str, int], known_names: list[str]) -> Ints:
    new_names = [name for name in dict.fromkeys(names) if name not in indexes]
    indexes.update(zip(new_names, count(len(known_names))))
    known_names += new_names
    return np.fromiter(map(indexes.__getitem__, names), np.int64, len(names))
