"""Converts rows of text cells to batches, for both CSV and ARFF.

Arrow parses regular blocks. The format's slower `parse_rows` normalizes other blocks and finds line numbers.
"""

import csv
import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import pyarrow as pa
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from driftwake.records.batch import MAX_BATCH_CELLS, Batch
from driftwake.records.columns import ParsedColumn
from driftwake.records.layout import Layout
from driftwake.records.values import FeatureKind
from driftwake.streams.files.cell_parser import NULL_VALUES, CellParser, TimeParser
from driftwake.streams.files.line_reader import LineReader, TextBlock
from driftwake.streams.files.table_schema import FileContent, RowLocator, TableSchema

_NORMALIZED_OPTIONS = ParseOptions(newlines_in_values=True)
_TEXT_TYPE = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True)
class DelimitedFormat:
    names: list[str]
    trailing_cell_count: int  # empty cells at the end of each row
    parse_rows: Callable[[TextBlock], Iterator[tuple[int, list[str]]]]  # yields line numbers and cells
    get_parse_options: Callable[[str], ParseOptions | None]  # None if Arrow cannot parse the text
    time_parsers: Mapping[str, TimeParser]
    declared_kinds: Mapping[str, FeatureKind | None] = field(default_factory=dict)
    find_records_end: Callable[[str], int] = len
    decimal_mark: str | None = "."  # None if the first rows are ambiguous


class DelimitedParser:
    def __init__(self, reader: LineReader, format: DelimitedFormat, layout: Layout) -> None:
        self._reader, self._format = reader, format
        self._schema = TableSchema(reader.name, format.names, layout)
        self._cell_parsers = {  # by Arrow column name, which is the column's index
            str(index): CellParser(name, self._schema, format.declared_kinds.get(name), format.decimal_mark)
            for index, name in enumerate(format.names)
            if self._schema.is_read(name)
        }

    def open_content(self) -> FileContent:
        nominal = [name for name, kind in self._format.declared_kinds.items() if kind == "nominal"]
        return FileContent(self._schema.layout, self._read_batches(), nominal)

    def _read_batches(self) -> Iterator[Batch]:
        for block in self._reader.read_blocks(self._format.find_records_end):
            if (table := self._parse_regular_block(block)) is not None:
                yield self._build_batch(table, partial(self._locate_row, block, 0))
                continue
            rows, start = self._normalize_rows(block), 0
            while chunk := list(islice(rows, MAX_BATCH_CELLS // 4 // len(self._format.names))):
                csv.writer(normalized := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(chunk)
                table = self._parse_text(normalized.getvalue(), _NORMALIZED_OPTIONS, 0)
                yield self._build_batch(table, partial(self._locate_row, block, start))
                start += len(chunk)

    def _parse_regular_block(self, block: TextBlock) -> pa.Table | None:
        if options := self._format.get_parse_options(block.text):
            with suppress(pa.ArrowInvalid):
                return self._parse_text(block.text, options, self._format.trailing_cell_count)
        return None

    def _parse_text(self, text: str, options: ParseOptions, trailing_cell_count: int) -> pa.Table:
        data = pa.py_buffer(text.encode())
        names = list(map(str, range(len(self._format.names) + trailing_cell_count)))
        read_options = ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names)

        def read_table(parse_numbers: bool) -> pa.Table:
            types = {
                key: pa.float64() if parse_numbers and parser.is_all_numeric else _TEXT_TYPE
                for key, parser in self._cell_parsers.items()
            } | dict.fromkeys(names[len(self._format.names) :], pa.null())
            convert_options = ConvertOptions(
                check_utf8=False,
                column_types=types,
                include_columns=list(types),
                null_values=NULL_VALUES,
                decimal_point=self._format.decimal_mark or ".",
            )
            return read_csv(data, read_options, options, convert_options)

        try:
            return read_table(parse_numbers=True)
        except pa.ArrowInvalid:
            return read_table(parse_numbers=False)

    def _normalize_rows(self, block: TextBlock) -> Iterator[list[str]]:
        width = len(self._format.names)
        for line_number, cells in self._format.parse_rows(block):
            if len(cells) < width or any(map(str.strip, cells[width:])):
                raise self._reader.create_error(line_number, f"expected {width} values, found {len(cells)}")
            yield cells[:width]

    def _build_batch(self, table: pa.Table, locate_row: RowLocator) -> Batch:
        columns = self._parse_columns(table, locate_row) if len(table) else ()
        return self._schema.build_batch(columns, len(table), locate_row)

    def _parse_columns(self, table: pa.Table, locate_row: RowLocator) -> Iterator[ParsedColumn]:
        for key, parser in self._cell_parsers.items():
            array = table[key].combine_chunks()
            if parser.is_time and (parse_time := self._format.time_parsers.get(parser.name)):
                yield parser.parse_times(array, parse_time, locate_row)
            else:
                yield from parser.parse_cells(array, locate_row)

    def _locate_row(self, block: TextBlock, start: int, row: int) -> str:
        """Describe the location of `row` of the batch that begins at row `start` of `block`."""
        rows = islice(self._format.parse_rows(block), start + row, None)
        line_number, _ = next(rows, (block.first_line, None))
        return f"{self._reader.name}, line {line_number}"
