"""Detects spreadsheet conventions: a row of units, rows of totals, and dates as day numbers."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress, filterfalse

import numpy as np

from driftwake.core.errors import InputError
from driftwake.records.amounts import parse_amount_candidates
from driftwake.records.layout import Layout, Role, split_name_words
from driftwake.records.times import convert_spreadsheet_days
from driftwake.records.values import SPREADSHEET_DAYS, ValueParser, has_date_name

log = logging.getLogger(__name__)

Row = Sequence[str]

_SUMMARY_NAME = (
    r"(?i:(?:grand |sub[- ]?)?tota(?:ls?|le|al)|sum|summe|average|mean|gesamt)(?: ?\([^)\n]*\))?:?"
)
_SUMMARY_CELL = re.compile(_SUMMARY_NAME)
_SUMMARY_LINE = re.compile(rf'\n[",;|\t ]*+(?=[TtSsGgAaMm])({_SUMMARY_NAME})(?:[",;|\t]| +[\d$,;|-])')
_SUMMARY_PREFIXES = np.frombuffer(b"TOT\0SUB\0SUM\0GRA\0AVE\0MEA\0GES\0", "<u4")
_IS_PADDING = np.isin(np.arange(256), list(b'",;|\t '))
_MAX_PADDING = 8  # bytes at the start of a line that the prefix search skips
_UNIT = re.compile(
    r"[-+]?\d[\d.,]*\s?(?P<suffix>[^\d\s.,:/%$€£¥-]\S{0,9})|(?P<prefix>[A-Z]{3}) -?\d+[.,][\d.,]+"
)
_MAX_UNIT_CATEGORIES = 20  # "36 months" and "60 months" are valid categories
_DATE_ENDINGS = {"when", "on", "dt", "datetime", "timestamp"}
_PERIOD_ENDINGS = {"day", "week", "month", "period"}  # also end the names of amounts, as in "sales per day"
_RECENT_DAYS = (36_526, 54_789)  # 2000 to 2049


def is_units_row(row: Row, body_rows: Sequence[Row]) -> bool:
    """Whether `row` has text above a column of numbers, and no cell that could be a value of its column."""
    columns = _transpose_rows([other for other in body_rows if other != row], len(row))
    filled = [(cell, column) for cell, column in zip(row, columns, strict=True) if not _is_missing(cell)]
    if any(parse_amount_candidates(cell) or cell in column for cell, column in filled):
        return False
    return any(_is_numeric(column) for _, column in filled)


class SummaryRows:
    """Recognises totals and averages. "Total" can also be a category, so the word alone is not enough."""

    def __init__(self, sample: Sequence[Row], width: int) -> None:
        self._columns = _transpose_rows([row for row in sample if _find_summary_name(row) is None], width)
        self._is_required = [bool(column) and all(column) for column in self._columns]
        self._categories: set[str] = set()
        self._has_logged = False
        for row in sample[:-1]:
            self.is_summary(row, is_last=False)

    def may_occur_in(self, text: str) -> bool:
        return _has_summary_prefix(text) and not self._categories.issuperset(
            _SUMMARY_LINE.findall(f"\n{text}")
        )

    def is_summary(self, row: Row, *, is_last: bool) -> bool:
        """A summary has a name and then only numbers. It ends the file, or does not fit the columns."""
        if (index := _find_summary_name(row)) is None or (name := row[index].strip()) in self._categories:
            return False
        cells = [cell.strip() for cell in row]
        if not any(map(_is_word, cells[index + 1 :])) and (is_last or not self._fits_columns(cells, index)):
            return True
        self._categories.add(name)
        return False

    def log_skipped_row(self, source: str, line: int) -> None:
        """Log only the first row, since a file may have many subtotals."""
        if not self._has_logged:
            log.warning("%s, line %d: skipped as a row of totals, as are any later ones", source, line)
        self._has_logged = True

    def _fits_columns(self, row: Row, name_index: int) -> bool:
        if not (name_index < len(self._columns) <= len(row) and all(compress(row, self._is_required))):
            return False
        return not (column := self._columns[name_index]) or any(map(_is_word, column))


def find_day_number_columns(source: str, columns: Mapping[str, Row], layout: Layout) -> list[str]:
    """Return the columns of spreadsheet day numbers that `has_date_name` does not already identify."""
    names = []
    for name, column in columns.items():
        name_words = split_name_words(name).split() or [""]
        is_date_name = name_words[0] == "date" or name_words[-1] in _DATE_ENDINGS
        is_period_name = name_words[-1] in _PERIOD_ENDINGS
        is_time = name == layout.time
        if not (is_date_name or is_period_name or is_time):
            continue
        if has_date_name(name) or layout.is_explicit_feature(name):
            continue
        cells = filterfalse(_is_missing, column)
        numbers = [max(parse_amount_candidates(cell).values(), default=0) for cell in cells]
        if not (numbers and SPREADSHEET_DAYS[0] <= min(numbers) <= max(numbers) < SPREADSHEET_DAYS[1]):
            continue
        is_recent = _RECENT_DAYS[0] <= min(numbers) <= max(numbers) < _RECENT_DAYS[1]
        is_increasing = numbers == sorted(numbers) and numbers[0] < numbers[-1]
        if is_date_name or (is_period_name and (len(name_words) == 1 or is_increasing or is_time)):
            names.append(name)
        elif is_time and is_recent and name_words[-1] != "seconds":
            raise InputError(
                f"{source}: {name}: {numbers[0]:g} may be a spreadsheet's day number or a number of seconds; "
                f"rename the column {name}_date or {name}_seconds"
            )
    return names


def parse_day_number(cell: str) -> float:
    """Return milliseconds since the epoch."""
    if not (numbers := parse_amount_candidates(cell)):
        raise ValueError(f"{cell[:40]!r} is not a day number, as the first rows' times are")
    return float(convert_spreadsheet_days(max(numbers.values())))


def check_units_in_cells(source: str, columns: Mapping[str, Row], layout: Layout) -> None:
    """Raise for a feature such as "12.5 kg", each of whose numbers would be a category of its own."""
    for name, column in columns.items():
        if layout.get_roles(name) != [Role.FEATURE] or ValueParser.for_field(layout, name).is_nominal:
            continue
        matches = [match for cell in dict.fromkeys(column) if (match := _UNIT.fullmatch(cell))]
        units = Counter(
            match["suffix"] or match["prefix"] for match in matches if not parse_amount_candidates(match[0])
        )
        for unit, count in units.most_common(1):
            if count > max(_MAX_UNIT_CATEGORIES, len(set(column)) / 2):
                raise InputError(
                    f"{source}: {name}: numbers with the unit {unit!r} would be read as categories; "
                    f"remove the unit, or give the column to --nominal or --exclude"
                )


def _has_summary_prefix(text: str) -> bool:
    """Whether a line may start with a summary's name. `_SUMMARY_LINE` alone would slow reading by a third."""
    if not any(letter in text for letter in "aAmM"):  # every name has one, and numbers have none
        return False
    data = np.frombuffer(text.encode(), np.uint8)
    starts = np.append(0, np.flatnonzero(data[:-1] == ord("\n")) + 1)
    prefixes = np.ndarray(max(len(data) - 3, 0), "<u4", data, strides=(1,))  # the 4 bytes at each offset
    for _ in range(_MAX_PADDING):
        line_prefixes = prefixes[starts := starts[: starts.searchsorted(len(prefixes))]]
        if np.isin(line_prefixes & 0x5F5F5F, _SUMMARY_PREFIXES, kind="sort").any():  # 3 letters in upper case
            return True
        if not len(starts := starts[_IS_PADDING.take(line_prefixes.astype(np.uint8))] + 1):
            return False
    return True


def _find_summary_name(row: Row) -> int | None:
    """Return the index of the first non-empty cell of `row`, if that cell is a word such as "Total"."""
    index = next((index for index, cell in enumerate(row) if cell.strip()), None)
    return index if index is not None and _SUMMARY_CELL.fullmatch(row[index].strip()) else None


def _transpose_rows(rows: Sequence[Row], width: int) -> list[list[str]]:
    return [[row[index] for row in rows if index < len(row)] for index in range(width)]


def _is_missing(cell: str) -> bool:
    return ValueParser().parse_feature(cell) is None


def is_text(cell: str, *, omits_ids: bool = False) -> bool:
    value = ValueParser(omits_ids=omits_ids).parse_feature(cell)
    return value is not None and not parse_amount_candidates(cell)


def _is_word(cell: str) -> bool:
    """Whether `cell` is neither missing, nor a dash, a number or a date."""
    return cell != "-" and is_text(cell, omits_ids=True)


def _is_numeric(column: Row) -> bool:
    return any(map(parse_amount_candidates, column)) and not any(map(_is_word, column))
