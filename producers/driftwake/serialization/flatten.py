"""Converts nested dicts to columns, one field at a time, and enforces the limits on a record's size.

A Deserializer for any format can use this once it has parsed each message to a dict.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, compress, pairwise
from typing import Any

import numpy as np

from driftwake.records.binary_columns import BinaryColumn
from driftwake.records.columns import Indexes, ParsedColumn, find_distinct_values, split_by_type
from driftwake.records.rejections import (
    MAX_DEPTH,
    MAX_FIELDS,
    MAX_MESSAGE_BYTES,
    MAX_NAME_LENGTH,
    Reason,
    RecordRejectedError,
    RowRejections,
)

FieldPath = tuple[str, ...]
PathColumn = tuple[FieldPath, ParsedColumn]
Record = dict[str, Any]

TOO_DEEP_DETAIL = f"nested more than {MAX_DEPTH} levels deep"


def require_value(value: bytes | None) -> bytes:
    """Return `value`, or raise RecordRejectedError if it is a tombstone or exceeds MAX_MESSAGE_BYTES."""
    if value is None:
        raise RecordRejectedError(Reason.TOMBSTONE, "the message has no value")
    if len(value) > MAX_MESSAGE_BYTES:
        raise RecordRejectedError(
            Reason.TOO_LARGE, f"{len(value):,} bytes, over the limit of {MAX_MESSAGE_BYTES:,}"
        )
    return value


def parse_records(
    values: BinaryColumn, rows: list[int], parse_value: Callable[[Any], Record], rejections: RowRejections
) -> dict[int, Record]:
    """Return the records of `values[rows]` by row. `parse_value` raises RecordRejectedError if invalid."""
    records = {}
    for row, value in zip(rows, values[rows], strict=True):
        try:
            records[row] = parse_value(value)
        except RecordRejectedError as error:
            rejections.reject_rows([row], error.reason, str(error))
    return records


def flatten_records(records: dict[int, Record], rejections: RowRejections) -> list[PathColumn]:
    """Return separate columns for each field's scalars, objects and arrays. `records` is keyed by row."""
    if not records:
        return []
    rows = np.fromiter(records, np.intp, len(records))
    field_counts = np.zeros(rows[-1] + 1, np.intp)
    columns = list(_flatten_objects((), list(records.values()), rows, field_counts, rejections))
    rows_by_name: dict[str, list[Any]] = defaultdict(list)
    for _, column in columns:
        rows_by_name[column.name].append(column.rows)
    for name, row_arrays in rows_by_name.items():
        if len(row_arrays) > 1:  # as in {"a.b": 1, "a": {"b": 2}}
            duplicate_rows = np.flatnonzero(np.bincount(np.concatenate(row_arrays)) > 1)
            rejections.reject_rows(duplicate_rows, Reason.WRONG_TYPE, f"{name} is given twice")
    return columns


def _flatten_objects(
    parent: FieldPath, objects: Any, rows: Any, field_counts: Indexes, rejections: RowRejections
) -> Iterator[PathColumn]:
    if len(parent) >= MAX_DEPTH:
        rejections.reject_rows(rows, Reason.TOO_DEEP, TOO_DEEP_DETAIL)
        return
    sizes = np.fromiter(map(len, objects), np.intp, len(objects))
    field_counts[rows] += sizes
    if not (is_valid := field_counts[rows] <= MAX_FIELDS).all():
        rejections.reject_rows(rows[~is_valid], Reason.TOO_LARGE, f"more than {MAX_FIELDS:,} fields")
        objects, rows, sizes = list(compress(objects, is_valid)), rows[is_valid], sizes[is_valid]
    codes, names = find_distinct_values(chain.from_iterable(objects))
    order = np.argsort(codes.astype(np.min_scalar_type(len(names))), kind="stable")
    values = np.fromiter(chain.from_iterable(map(dict.values, objects)), object, len(codes))[order]
    value_rows = np.repeat(rows, sizes)[order]
    offsets = [0, *np.bincount(codes).cumsum().tolist()]
    for key, (start, stop) in zip(names, pairwise(offsets), strict=True):
        path = (*parent, key)
        if len(name := ".".join(path)) > MAX_NAME_LENGTH:
            detail = f"a field name of over {MAX_NAME_LENGTH:,} characters"
            rejections.reject_rows(value_rows[start:stop], Reason.TOO_LARGE, detail)
            continue
        for column in split_by_type(name, value_rows[start:stop], values[start:stop].tolist()):
            yield path, column
            if dict in column.types:
                yield from _flatten_objects(path, column.values, column.rows, field_counts, rejections)
            elif list in column.types:
                deep_rows = _find_too_deep_rows(column.values, column.rows, MAX_DEPTH - len(path))
                rejections.reject_rows(deep_rows, Reason.TOO_DEEP, TOO_DEEP_DETAIL)


def _find_too_deep_rows(arrays: Any, rows: Any, max_depth: int) -> Iterable[int]:
    level = list(zip(rows.tolist(), arrays, strict=True))
    for _ in range(max_depth):
        level = [
            (row, item)
            for row, container in level
            for item in (container.values() if type(container) is dict else container)
            if type(item) in (dict, list)
        ]
    return {row for row, _ in level}
