"""ARFF files, dense and sparse."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import pyarrow.csv

from driftwake.records.layout import Layout
from driftwake.records.values import FeatureKind
from driftwake.streams.files.delimited_parser import DelimitedFormat, DelimitedParser
from driftwake.streams.files.java_dates import parse_java_date
from driftwake.streams.files.line_reader import LineReader, TextBlock
from driftwake.streams.files.table_schema import FileContent, exclude_columns

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_VALUE = re.compile(rf"""[ ]*+({_QUOTED}|(?!['"])[^,\t]*+)[ ]*+(?:\t*+,\s*+|\t\s*+|$)""")
_SPARSE_VALUE = re.compile(rf"""\s*+(\d{{1,9}})\s++({_QUOTED}|(?!['"])[^,]*+)\s*+(?:,|$)""", re.ASCII)
_BEFORE_COMMENT = re.compile(rf"(?:[^%'\"]++|(?<![^\s,{{])(?:{_QUOTED})|['\"])*+")
_ISO_FORMAT = re.compile(r"(yyyy-MM-dd(( |'T')HH:mm(:ss)?)?)?")  # Arrow parses these much faster
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


class ArffAttribute(NamedTuple):
    name: str
    kind: FeatureKind | None  # None for a date
    sparse_default: str  # the value when a sparse row omits the attribute
    date_format: str = ""  # empty for ISO 8601


def read_arff(reader: LineReader, layout: Layout) -> FileContent:
    attributes = _read_header(reader)
    sparse_defaults = [attribute.sparse_default for attribute in attributes]

    def parse_rows(block: TextBlock) -> Iterator[tuple[int, list[str]]]:
        for line_number, line in enumerate(block.text.split("\n"), block.first_line):
            try:
                if line := _strip_comment(line):
                    yield line_number, _parse_row(line, sparse_defaults)
            except ValueError as error:
                raise reader.create_error(line_number, str(error)) from None

    declared = {attribute.name: attribute.kind for attribute in attributes}
    dates = [name for name, kind in declared.items() if kind is None]
    sample = TextBlock(reader.line_number, reader.buffer[: reader.buffer.find("\n", 1 << 12) + 1 or None])
    _, first_row = next(parse_rows(sample), (0, []))
    trailing_cell_count = int(len(first_row) > len(attributes))  # MOA ends each row with a comma
    time_parsers = {
        attribute.name: partial(parse_java_date, java_format=attribute.date_format)
        for attribute in attributes
        if not _ISO_FORMAT.fullmatch(attribute.date_format)
    }
    names = [attribute.name for attribute in attributes]
    delimited_format = DelimitedFormat(
        names, trailing_cell_count, parse_rows, _get_parse_options, time_parsers, declared
    )
    return DelimitedParser(reader, delimited_format, exclude_columns(layout, dates)).open_content()


def _read_header(reader: LineReader) -> list[ArffAttribute]:
    attributes: list[ArffAttribute] = []
    line_number = 1
    for line_number, declaration in _split_declarations(reader.buffer):
        if declaration.lower() == "@data" and attributes:
            reader.skip_lines(line_number)
            return attributes
        try:
            if not declaration.lower().startswith("@relation"):
                attributes.append(_parse_attribute(declaration))
        except ValueError as error:
            raise reader.create_error(line_number, str(error)) from None
    raise reader.create_error(line_number, "expected @data")


def _split_declarations(header: str) -> Iterator[tuple[int, str]]:
    """Yield each declaration with its first line's number. A type or value list may follow on later lines."""
    first_line_number, parts = 0, list[str]()
    for line_number, match in enumerate(re.finditer(r"(.*)\n?", header), 1):
        if not (line := _strip_comment(match[1])):
            continue
        if parts and (line.startswith("@") or _is_complete(parts)):
            yield first_line_number, " ".join(parts)
            parts = []
        first_line_number = first_line_number if parts else line_number
        parts.append(line)
    if parts:
        yield first_line_number, " ".join(parts)


def _is_complete(parts: list[str]) -> bool:
    if not (attribute := _ATTRIBUTE.fullmatch(" ".join(parts[:2]))):
        return True
    return parts[-1].endswith("}") if attribute[2].startswith("{") else bool(attribute[2])


def _parse_attribute(line: str) -> ArffAttribute:
    if not (match := _ATTRIBUTE.fullmatch(line)):
        raise ValueError(f"expected @attribute or @data, found {line[:40]!r}")
    name, kind = _unquote_value(match[1]), match[2]
    if kind.startswith("{") and kind.endswith("}"):
        return ArffAttribute(name, "nominal", next(iter(_split_values(kind[1:-1].strip())), "?"))
    match re.split(r"\W", kind.lower())[0]:
        case "numeric" | "real" | "integer":
            return ArffAttribute(name, "numeric", "0")
        case "string":
            return ArffAttribute(name, "nominal", "?")
        case "date":
            pattern = kind[len("date") :].strip()
            pattern = _unquote_value(pattern) if re.fullmatch(_QUOTED, pattern) else pattern
            return ArffAttribute(name, None, "?", pattern)
    raise ValueError(f"{name}: expected numeric, string, date or {{values}}, found {kind[:40]!r}")


def _get_parse_options(block: str) -> pyarrow.csv.ParseOptions | None:
    """Arrow supports one quote character, adjacent to the commas, and neither comments nor sparse rows."""
    quotes = [quote for quote in "'\"" if quote in block]
    if len(quotes) > 1 or any(character in block for character in "%{\\\t"):
        return None
    if not quotes:
        return pyarrow.csv.ParseOptions()
    if block.count(quotes[0]) % 2 or f" {quotes[0]}" in block:
        return None
    return pyarrow.csv.ParseOptions(quote_char=quotes[0])


def _strip_comment(line: str) -> str:
    return (match[0] if "%" in line and (match := _BEFORE_COMMENT.match(line)) else line).strip()


def _parse_row(line: str, sparse_defaults: list[str]) -> list[str]:
    if line.endswith("}") and re.search(r",\s*\{[\d.]+\}$", line):
        raise ValueError("weighted records are not supported")
    if not line.startswith("{"):
        return _split_values(line)
    line = line.rstrip(", ")
    if not line.endswith("}"):
        raise ValueError("a sparse row must end with }")
    cells = sparse_defaults.copy()
    for pair in _iterate_matches(_SPARSE_VALUE, line[1:-1].strip()):
        if int(pair[1]) >= len(cells):
            raise ValueError(f"there is no attribute {pair[1]}; the last is {len(cells) - 1}")
        cells[int(pair[1])] = _unquote_value(pair[2])
    return cells


def _split_values(line: str) -> list[str]:
    if not any(character in line for character in "'\"\t"):
        return line.split(",")
    return [_unquote_value(value[1]) for value in _iterate_matches(_VALUE, line)]


def _iterate_matches(pattern: re.Pattern[str], line: str) -> Iterator[re.Match[str]]:
    position = 0
    while position < len(line):
        if not (match := pattern.match(line, position)):
            raise ValueError(f"cannot read a value at {line[position : position + 40]!r}")
        yield match
        position = match.end()


def _unquote_value(value: str) -> str:
    if not value.startswith(("'", '"')):
        return value.strip()
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1])
