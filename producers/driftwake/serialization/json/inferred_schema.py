"""Builds a ScanTable from the fields of recent records, and converts the scanner's output to columns."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate, pairwise, product
from typing import Any

import msgspec
import numpy as np

from driftwake.records.binary_columns import WORD_SIZE, BinaryColumn, StringColumn
from driftwake.records.columns import DistinctValues, Indexes, ParsedColumn
from driftwake.records.dictionary_encoding import (
    END,
    GROUP,
    TokenTable,
    create_token_table,
    find_distinct_items,
)
from driftwake.records.layout import FEATURES_FIELD, Layout, Role
from driftwake.records.rejections import MAX_DEPTH
from driftwake.records.values import ValueParser
from driftwake.serialization.flatten import FieldPath
from driftwake.serialization.json import scanner
from driftwake.serialization.json.scanner import (
    ENCODE,
    ON_ARRAY,
    ON_NULL,
    ON_NUMBER,
    ON_OBJECT,
    ON_TEXT,
    PARSE_FLOAT,
    REFERENCE_ID,
    SET_PRESENT,
    SKIP,
)

FieldTypes = Mapping[FieldPath, frozenset[type]]

_MAX_OPEN_CONTAINERS = MAX_DEPTH - 1  # so that a matching message is always within MAX_DEPTH


class InferredSchema:
    def __init__(self, layout: Layout, fields: FieldTypes) -> None:
        self.fields = fields
        self._number_fields: list[str] = []  # the field of each column of `ScanOutput.numbers`
        self._code_fields: list[tuple[str, int]] = []  # the field and action of each column of `codes`
        key_entries: dict[FieldPath, dict[str, int]] = {}
        for field_index, path in enumerate(_list_scannable_paths(fields), 1):
            name = ".".join(path)
            actions = _choose_actions(layout, name, fields[path])
            key_entries[path] = dict(
                actions,
                field=field_index,
                number_column=len(self._number_fields),
                code_column=len(self._code_fields),
            )
            self._number_fields += [name] * (PARSE_FLOAT in actions.values())
            self._code_fields += [
                (name, action) for action in {ENCODE, REFERENCE_ID, SET_PRESENT} & {*actions.values()}
            ]
        self._scan_table = _build_scan_table(key_entries)

    def scan_values(self, values: BinaryColumn) -> tuple[list[ParsedColumn], list[int]]:
        """Return the columns of the messages that match this schema, and the indexes of the others."""
        try:
            return self._scan_values(values, simple_strings_only=False)
        except ValueError:  # a string is invalid; the fallback parser finds its message
            return self._scan_values(values, simple_strings_only=True)

    def _scan_values(
        self, values: BinaryColumn, simple_strings_only: bool
    ) -> tuple[list[ParsedColumn], list[int]]:
        message_count, ids = len(values), StringColumn.create_nulls(len(values))
        output = scanner.ScanOutput(
            numbers=np.full((len(self._number_fields), message_count), np.nan),
            codes=np.zeros((len(self._code_fields), message_count), np.int32),
            id_starts=ids.starts,
            id_sizes=ids.sizes,
            is_match=np.empty(message_count, bool),
            # A string may be stored twice: once for validation and once encoded.
            tokens=create_token_table(len(self._code_fields), message_count, 2 * values.byte_count),
            simple_strings_only=simple_strings_only,
            last_messages=np.full(len(self.fields) + 1, -1),
            stack=np.empty((_MAX_OPEN_CONTAINERS, 3), np.int64),
        )
        match_count = scanner.scan_messages(values.kernel_arrays, self._scan_table, output)
        rows = None if match_count == message_count else np.flatnonzero(output.is_match)
        ids = StringColumn(values.data, ids.starts, ids.sizes)[:match_count]
        numbers, codes = output.numbers[:, :match_count], output.codes[:, :match_count]
        columns = self._build_columns(rows, numbers, codes, ids, _decode_tokens(output.tokens))
        return list(columns) if match_count else [], np.flatnonzero(~output.is_match).tolist()

    def _build_columns(
        self, rows: Indexes | None, numbers: Any, all_codes: Any, ids: StringColumn, groups: list[list[Any]]
    ) -> Iterator[ParsedColumn]:
        for name, values in zip(self._number_fields, numbers, strict=True):
            yield ParsedColumn(name, rows, values, frozenset([float]))
        for (name, action), codes, values in zip(self._code_fields, all_codes, groups, strict=True):
            if action == REFERENCE_ID:
                yield ParsedColumn(name, rows, ids, frozenset([str]))
            if not (values := [{}] if action == SET_PRESENT else values):
                continue
            column_rows, is_shared = rows, action != ENCODE or name in self._number_fields
            if is_shared and not codes.all():  # another column has the other rows
                present_rows = np.flatnonzero(codes)
                column_rows, codes = present_rows if rows is None else rows[present_rows], codes[present_rows]
            types = frozenset(map(type, values))
            yield ParsedColumn(name, column_rows, DistinctValues(codes, [None, *values]), types)


def compile_kernels() -> None:
    """Compile the kernels, or load them from the cache."""
    InferredSchema(Layout(), {}).scan_values(BinaryColumn.create_nulls(0))
    find_distinct_items(BinaryColumn.create_nulls(0))


def _choose_actions(layout: Layout, name: str, types: frozenset[type]) -> dict[str, int]:
    """Return an action for each JSON type that is in `types`, or that is free to accept."""
    roles, actions = layout.get_roles(name), {ON_NULL: SKIP}
    if dict in types:
        return actions | {ON_OBJECT: SET_PRESENT}
    if roles in ([Role.EXCLUDED], [Role.IDENTIFIER]) and not (layout.is_native and name == FEATURES_FIELD):
        return actions | dict.fromkeys((ON_NUMBER, ON_TEXT, ON_ARRAY), SKIP)
    if roles == [Role.FEATURE] and not layout.is_native:
        actions[ON_ARRAY] = SKIP
    if roles == [Role.ID]:
        return actions | dict.fromkeys((ON_NUMBER, ON_TEXT), REFERENCE_ID)
    if not types.isdisjoint((int, float)):
        parser = ValueParser.for_field(layout, layout.get_feature_name(name))
        is_numeric_feature = roles == [Role.FEATURE] and not parser.is_nominal
        actions[ON_NUMBER] = PARSE_FLOAT if is_numeric_feature or roles == [Role.TIME] else ENCODE
    if not types.isdisjoint((str, bool)):
        actions[ON_TEXT] = ENCODE
    return actions


def _list_scannable_paths(fields: FieldTypes) -> list[FieldPath]:
    """Omit paths whose dotted name is ambiguous, which only the fallback parser can validate."""
    paths_by_name: dict[str, FieldPath] = {}
    scannable_paths: set[FieldPath] = {()}
    for path in fields:
        if path[:-1] in scannable_paths and paths_by_name.setdefault(".".join(path), path) == path:
            scannable_paths.add(path)
    return list(paths_by_name.values())


def _build_scan_table(key_entries: dict[FieldPath, dict[str, int]]) -> scanner.ScanTable:
    """Each key is listed in UTF-8 and with ASCII escapes. The keys of one object are contiguous."""
    members: dict[FieldPath, dict[bytes, FieldPath]] = defaultdict(dict)
    for is_escaped, path in product((False, True), key_entries):
        members[path[:-1]][json.dumps(path[-1], ensure_ascii=is_escaped).encode()] = path
    ranges = dict(zip(members, pairwise(accumulate(map(len, members.values()), initial=2)), strict=True))
    encoded_paths = [(b"", ()), (b"", None), *(key for keys in members.values() for key in keys.items())]
    encoded_keys = BinaryColumn.from_values(encoded_key for encoded_key, _ in encoded_paths).kernel_arrays
    # The paths () and None are the keys ROOT and UNNAMED.
    reserved_entries: Any = {(): {ON_OBJECT: SKIP}, None: dict.fromkeys(scanner.ACTION_FIELDS, SKIP)}
    keys = np.zeros(len(encoded_paths), scanner.KEY_DTYPE)
    keys["start"], keys["size"] = encoded_keys.starts, encoded_keys.sizes
    for key, (encoded_key, key_path) in zip(keys, encoded_paths, strict=True):
        head = encoded_key[:WORD_SIZE]
        key["head"], key["head_mask"] = int.from_bytes(head, "little"), 256 ** len(head) - 1
        key["first_member"], key["members_end"] = ranges.get(key_path, (0, 0))  # type: ignore[arg-type]
        for name, value in (key_entries[key_path] if key_path else reserved_entries[key_path]).items():
            key[name] = value
    return scanner.ScanTable(keys, encoded_keys.data)


def _decode_tokens(tokens: TokenTable) -> list[list[Any]]:
    """Return the tokens of each group, decoded by msgspec."""
    entries = tokens.entries[: tokens.counts[0] + 1]
    values = msgspec.json.decode(b"[%b]" % tokens.text[: entries[-1, END]].data[:-1])
    groups: list[list[Any]] = [[] for _ in tokens.counts]
    for group, value in zip(entries[1:, GROUP].tolist(), values, strict=True):
        groups[group].append(value)
    return groups[1:]
