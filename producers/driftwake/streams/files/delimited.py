"""CSV and TSV files, including spreadsheet exports and hand-edited files."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise

import pyarrow.csv

from driftwake.core.errors import InputError
from driftwake.records.amounts import parse_amount_candidates
from driftwake.records.layout import Layout, Role
from driftwake.serialization.schema_report import format_names
from driftwake.streams.files import spreadsheets
from driftwake.streams.files.delimited_parser import DelimitedFormat, DelimitedParser
from driftwake.streams.files.line_reader import LineReader, TextBlock
from driftwake.streams.files.table_schema import (
    FileContent,
    exclude_columns,
    match_column_names,
    resolve_label,
)

log = logging.getLogger(__name__)

_SEPARATORS = "\t;|, "  # in order of priority: "1,5;2,5" also splits at commas
_SAMPLE_ROWS = 200
_SAMPLE_CELLS = 2_000

NumberedRow = tuple[int, list[str]]  # a line number and the row's cells


def read_delimited(reader: LineReader, layout: Layout) -> FileContent:
    if not reader.buffer.strip():
        return FileContent(layout, iter(()))
    separator = _detect_separator(reader)
    sample = _drop_preamble(_read_sample(reader.buffer, separator))
    (header_end, first_row), other_rows = sample[0], [cells for _, cells in sample[1:]]
    width = max(_count_used_cells(cells) for _, cells in sample if len(cells) == len(first_row))
    body_rows = [cells for cells in other_rows if cells != first_row]  # without repeated headers
    has_header = _is_header(first_row, body_rows)
    names = [
        name if has_header and (name or not index) else f"column{index + 1}"
        for index, name in enumerate(first_row[:width])
    ]
    header_line = reader.buffer.split("\n", header_end)[header_end - 1] + "\n"
    header_rows = [first_row] if has_header else []
    if has_header and other_rows and spreadsheets.is_units_row(other_rows[0], body_rows):
        header_rows.append(other_rows[0])
        header_end = sample[1][0]
        log.warning("%s, line %d: skipped as a row of units", reader.name, header_end)
    reader.skip_lines(header_end if has_header else header_end - 1)
    sample_rows = [cells for _, cells in sample if cells not in header_rows]
    summaries = spreadsheets.SummaryRows(sample_rows, width)
    boundary = re.escape(separator) + r"\n"
    closed_quotes = re.compile(rf'(?:[^"]++|(?<![^{boundary}])"(?:[^"]++|"")*+"|(?<=[^{boundary}])")*+')

    def parse_rows(block: TextBlock) -> Iterator[NumberedRow]:
        csv_reader = csv.reader(io.StringIO(block.text), delimiter=separator, skipinitialspace=True)
        line = block.first_line
        last_line = block.text.rstrip(f"{separator} \n").count("\n") + 1 if block.is_last else 0
        try:
            for cells in csv_reader:
                if summaries.is_summary(cells, is_last=csv_reader.line_num == last_line):
                    summaries.log_skipped_row(reader.name, line)
                elif not _is_ignored_row(cells, width) and list(map(str.strip, cells)) not in header_rows:
                    yield line, cells
                line = block.first_line + csv_reader.line_num
        except csv.Error as error:
            raise reader.create_error(line, str(error)) from None

    def get_parse_options(block: str) -> pyarrow.csv.ParseOptions | None:
        has_quotes = '"' in block
        if (
            (has_header and header_line in block)
            or (has_quotes and f'{separator} "' in block)
            or summaries.may_occur_in(block)
        ):
            return None
        return pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes)

    def find_records_end(block: str) -> int:
        end = len(block)
        while '"' in block and (match := closed_quotes.match(block, 0, end)) and match.end() < end:
            end = block.rfind("\n", 0, match.end()) + 1
        return end

    full_rows = (cells for cells in sample_rows if len(cells) >= width)
    records = [cells for cells in full_rows if not summaries.is_summary(cells, is_last=True)]
    columns = {name: [cells[index] for cells in records] for index, name in enumerate(names)}
    layout = resolve_label(reader.name, match_column_names(layout, names), names)
    spreadsheets.check_units_in_cells(reader.name, columns, layout)
    day_columns = spreadsheets.find_day_number_columns(reader.name, columns, layout)
    if features := [name for name in day_columns if layout.get_roles(name) == [Role.FEATURE]]:
        log.warning("%s: left out as dates (--numeric keeps one): %s", reader.name, format_names(features))
    time_parsers = dict.fromkeys(day_columns, spreadsheets.parse_day_number)
    decimal_mark = _detect_decimal_mark(sample_rows, separator)
    trailing_count = len(first_row) - width
    delimited_format = DelimitedFormat(
        names, trailing_count, parse_rows, get_parse_options, time_parsers, {}, find_records_end, decimal_mark
    )
    return DelimitedParser(reader, delimited_format, exclude_columns(layout, day_columns)).open_content()


def _read_sample(prefix: str, separator: str) -> list[NumberedRow]:
    reader = csv.reader(io.StringIO(prefix[: 1 << 19]), delimiter=separator, skipinitialspace=True)
    rows = []
    with suppress(csv.Error):  # reported with its line when the row is read
        for cells in islice((cells for cells in reader if any(map(str.strip, cells))), _SAMPLE_ROWS):
            rows.append((reader.line_num, list(map(str.strip, cells))))
    return rows


def _detect_separator(reader: LineReader) -> str:
    """Return the separator that splits the most rows into the same number of cells."""

    def score_separator(separator: str) -> float:
        widths = Counter(len(cells) for _, cells in _read_sample(reader.buffer, separator) if len(cells) > 1)
        return max(widths.values(), default=0) * (0.4 if separator == " " else 1)

    if not score_separator(separator := max(_SEPARATORS, key=score_separator)):
        raise InputError(f"{reader.name}: expected columns separated by commas, tabs, semicolons or bars")
    return separator


def _drop_preamble(sample: list[NumberedRow]) -> list[NumberedRow]:
    """Drop titles and notes above the table, which fill fewer cells than its rows."""
    sample = [row for row in sample if row[1] != ["sep=", ""]] or sample
    widths = Counter(width for _, cells in sample if (width := _count_used_cells(cells)) > 1)
    width = max(widths, key=widths.__getitem__, default=1)
    for start, (_, cells) in enumerate(sample):
        filled_count = sum(map(bool, cells))
        is_comment = cells[0].startswith("#") and _count_used_cells(cells) != width
        if not is_comment and (_count_used_cells(cells) >= width or filled_count > max(2, width / 2)):
            return sample[start:]
    return sample


def _count_used_cells(cells: list[str]) -> int:
    """Count the cells up to the last non-empty one."""
    return max((position + 1 for position, cell in enumerate(cells) if cell), default=0)


def _is_ignored_row(cells: list[str], width: int) -> bool:
    """An empty line or a comment. Arrow also reads full-width empty rows, so those are dropped later."""
    return len(cells) < width and (not "".join(cells).strip() or cells[0].startswith("#"))


def _is_header(first_row: list[str], other_rows: list[list[str]]) -> bool:
    full_rows = (cells for cells in other_rows if len(cells) == len(first_row))
    columns = list(map(set, zip(*full_rows, strict=True)))
    text_indexes = [index for index, cell in enumerate(first_row) if spreadsheets.is_text(cell)]
    numbers = [min(amounts.values()) for cell in first_row if (amounts := parse_amount_candidates(cell))]
    if not columns:
        return bool(text_indexes)
    new_text_indexes = [index for index in text_indexes if first_row[index] not in columns[index]]
    if any(parse_amount_candidates(cell) for index in new_text_indexes for cell in columns[index]):
        return True
    # pandas names columns 0, 1, 2 and so on.
    is_consecutive = len(numbers) > 1 and all(after == before + 1 for before, after in pairwise(numbers))
    if is_consecutive and any(cell not in column for cell, column in zip(first_row, columns, strict=True)):
        return True
    return not numbers and bool(new_text_indexes)


def _detect_decimal_mark(rows: list[list[str]], separator: str) -> str | None:
    """Infer the decimal mark from `rows`, or from `separator` if all numbers are ambiguous, like "1,234"."""
    cells = islice((cell for row in rows for cell in row if "," in cell or "." in cell), _SAMPLE_CELLS)
    amounts = {cell: candidates for cell in cells if (candidates := parse_amount_candidates(cell))}
    if votes := Counter(next(iter(candidates)) for candidates in amounts.values() if len(candidates) == 1):
        decimal_mark, vote_count = votes.most_common(1)[0]
        return decimal_mark if vote_count >= 0.9 * votes.total() else None
    return "," if separator == ";" and amounts and all("," in cell for cell in amounts) else None
