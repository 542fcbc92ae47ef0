"""Converts a column of text cells to values. Each cell that parses as a number becomes one."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from reprlib import repr as abbreviate
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
lazy import pyarrow.compute as pc  # slow to import, and most files do not need it

from driftwake.core.errors import InputError
from driftwake.records.amounts import NUMBER_PATTERN, NUMBER_REGEX, parse_amount_candidates, select_amount
from driftwake.records.columns import DistinctValues, ParsedColumn
from driftwake.records.labels import get_class_key
from driftwake.records.rejections import MAX_NAME_LENGTH
from driftwake.records.times import detect_day_first, reorder_date
from driftwake.records.values import FeatureKind, ValueParser
from driftwake.streams.files import arrays
from driftwake.streams.files.arrays import FLOAT_TYPES, SCALAR_TYPES
from driftwake.streams.files.table_schema import RowLocator, TableSchema

NULL_VALUES = ["", "?", "NA", "N/A", "null", "NULL"]

TimeParser = Callable[[str], float]  # returns milliseconds since the epoch


class CellParser:
    """Parses one column of a text file."""

    def __init__(
        self, name: str, schema: TableSchema, declared: FeatureKind | None, decimal_mark: str | None
    ) -> None:
        self.name, self.declared, self.decimal_mark = name, declared, decimal_mark
        self.is_time = name == schema.layout.time
        self.day_first: bool | None = None
        self.is_class = name in (schema.layout.label, schema.layout.prediction)
        self._value_parser = ValueParser.for_field(schema.layout, name, declared)
        self._na_location: str | None = None  # of the first class cell that is `NA`
        self._text_class: str | None = None  # the first class that is neither a number nor a boolean
        self.may_be_numeric = schema.is_feature(name) and not self._value_parser.is_nominal
        self.is_all_numeric = self.may_be_numeric  # predicted from the previous block; affects only speed

    def parse_cells(self, array: pa.Array, locate_row: RowLocator) -> Iterator[ParsedColumn]:
        if array.type == pa.float64():
            yield ParsedColumn(self.name, None, arrays.convert_to_floats(array), FLOAT_TYPES, self.declared)
        elif self.may_be_numeric:
            yield from self._parse_mixed_cells(array, locate_row)
        elif self.is_time and (times := _parse_iso_times(array.dictionary_decode())) is not None:
            yield arrays.convert_time_array(self.name, times)
        else:
            codes, cells = arrays.encode_dictionary(array)
            cells = [cell and cell.strip() for cell in cells]
            if self.is_time:
                cells = self._reorder_dates(cells)
            if (self.is_class or self.is_time) and self.decimal_mark == ",":
                cells = [re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", cell or "") for cell in cells]
            if self.is_class and not self._value_parser.is_nominal:
                cells = self._resolve_na(codes, cells, locate_row)
            yield ParsedColumn(self.name, None, DistinctValues(codes, cells), SCALAR_TYPES, self.declared)

    def parse_times(self, array: pa.Array, parse_time: TimeParser, locate_row: RowLocator) -> ParsedColumn:
        codes, cells = arrays.encode_dictionary(array)
        times = np.full(len(cells), np.nan)
        for code, cell in enumerate(cells):
            try:
                if cell and cell.strip() not in NULL_VALUES:
                    times[code] = parse_time(cell.strip())
            except ValueError as error:
                raise self._create_error(error, codes == code, locate_row) from None
        return ParsedColumn(self.name, None, times[codes], frozenset([datetime]))

    def _create_error(self, cause: ValueError, is_invalid: NDArray, locate_row: RowLocator) -> InputError:
        return InputError(f"{locate_row(int(np.argmax(is_invalid)))}: {self.name}: {cause}")

    def _resolve_na(self, codes: NDArray, cells: list[Any], locate_row: RowLocator) -> list[str | None]:
        """R writes `NA` for a missing value. Raise InputError if text classes make it ambiguous."""
        if self._na_location is None and "NA" in cells:
            self._na_location = locate_row(int(np.argmax(np.array([cell == "NA" for cell in cells])[codes])))
        cells = [None if cell == "NA" else cell for cell in cells]
        self._text_class = self._text_class or next(filter(self._is_text_class, cells), None)
        if self._na_location and self._text_class:
            raise InputError(
                f"{self._na_location}: {self.name}: 'NA' may be a missing value, or a class like "
                f"{abbreviate(self._text_class)}; give --nominal {self.name} if it is a class, "
                "or leave missing cells empty"
            )
        return cells

    def _is_text_class(self, cell: str | None) -> bool:
        # The batch builder rejects a longer cell.
        name = self._value_parser.parse_label(cell and cell[:MAX_NAME_LENGTH])
        return name is not None and not NUMBER_REGEX.fullmatch(get_class_key(name))

    def _reorder_dates(self, cells: list[str | None]) -> list[str | None]:
        if self.day_first is None:
            self.day_first = detect_day_first(cells)
        if self.day_first is None:
            return cells
        return [cell and reorder_date(cell, self.day_first) for cell in cells]

    def _parse_mixed_cells(self, array: pa.Array, locate_row: RowLocator) -> Iterator[ParsedColumn]:
        """Yield the plain numbers, which Arrow parses, and then the other cells as a sparse column."""
        pattern = NUMBER_PATTERN.replace(r"\.", ",") if self.decimal_mark == "," else NUMBER_PATTERN
        codes = arrays.convert_to_numpy(array.indices, np.int32, 0)
        cells = pc.utf8_trim_whitespace(array.dictionary)
        matched = pc.match_substring_regex(cells, f"^{pattern}$")
        is_number = arrays.convert_to_numpy(matched, bool, False)
        numbers = np.full(len(cells), np.nan)
        numbers[is_number] = arrays.convert_to_floats(pc.replace_substring(cells.filter(matched), ",", "."))
        yield ParsedColumn(self.name, None, numbers[codes], FLOAT_TYPES, self.declared)
        other_values: list[float | str] = []
        other_cells = cells.filter(pc.invert(matched)).to_pylist()
        for code, cell in zip(np.flatnonzero(~is_number), other_cells, strict=True):
            try:
                other_values.append(self._parse_cell(cell))
            except ValueError as error:
                raise self._create_error(error, codes == code, locate_row) from None
        self.is_all_numeric = set(other_values) <= {"", "?", "NA"}
        rows = np.flatnonzero(~is_number[codes])
        values = DistinctValues((np.cumsum(~is_number) - 1)[codes[rows]], other_values)
        yield ParsedColumn(self.name, rows, values, SCALAR_TYPES, self.declared)

    def _parse_cell(self, cell: str) -> float | str:
        if not (amounts := parse_amount_candidates(cell)):
            return float(cell) if NUMBER_REGEX.fullmatch(cell) else cell
        if self.decimal_mark in amounts:
            return amounts[self.decimal_mark]
        return select_amount(cell, amounts, "save numbers without grouping")


def _parse_iso_times(array: pa.Array) -> pa.Array | None:
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            array[:1].cast(data_type := pa.timestamp("us", zone))  # a failed cast is slow, so probe one value
            return array.cast(data_type)
    return None
