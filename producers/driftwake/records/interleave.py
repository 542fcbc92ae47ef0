"""Merges batches into one, with each row at an index that the caller chooses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftwake.records.batch import MISSING, Batch, DictionaryColumn
from driftwake.records.binary_columns import StringColumn


def interleave_batches(indexed_batches: Sequence[tuple[NDArray[np.integer], Batch]]) -> Batch:
    """Put each batch's rows at its ascending indexes. A column that a batch lacks is missing in its rows.

    >>> record = Batch({"x": np.ones(1)}, {}, DictionaryColumn.from_values([None]))
    >>> label = Batch({}, {}, DictionaryColumn.from_values(["a"]))
    >>> merged = interleave_batches([(np.array([1]), record), (np.array([0]), label)])
    >>> merged.numeric, merged.labels.tolist()
    ({'x': array([nan,  1.])}, ['a', None])
    """
    indexed_batches = [(rows, batch) for rows, batch in indexed_batches if len(rows)] or indexed_batches[:1]
    if len(indexed_batches) == 1:
        return indexed_batches[0][1]
    row_indexes, batches = zip(*indexed_batches, strict=True)
    row_count = sum(map(len, row_indexes))

    def merge_arrays(columns: Sequence[Any], missing: Any) -> Any:
        if all(column is None for column in columns):
            return None
        merged = np.full(row_count, missing)
        for rows, column in zip(row_indexes, columns, strict=True):
            if column is not None:
                merged[rows] = column
        return merged

    def merge_strings(columns: Sequence[DictionaryColumn | None]) -> Any:
        names = list(dict.fromkeys(name for column in columns if column for name in column.names))
        codes = merge_arrays([column and _map_codes(column, names) for column in columns], np.int32(MISSING))
        return None if codes is None else DictionaryColumn(codes, names)

    numeric = dict.fromkeys(name for batch in batches for name in batch.numeric)
    nominal = dict.fromkeys(name for batch in batches for name in batch.nominal)
    ids = [(rows, batch.ids) for rows, batch in indexed_batches if batch.ids is not None]
    return Batch(
        {name: merge_arrays([batch.numeric.get(name) for batch in batches], np.nan) for name in numeric},
        {name: merge_strings([batch.nominal.get(name) for batch in batches]) for name in nominal},
        merge_strings([batch.labels for batch in batches]),
        merge_strings([batch.keys for batch in batches]),
        merge_arrays([batch.concepts for batch in batches], np.int64(MISSING)),
        merge_arrays([batch.times for batch in batches], np.int64(0)),
        StringColumn.interleave_columns(ids, row_count) if ids else None,
        merge_strings([batch.predictions for batch in batches]),
        merge_arrays([batch.lacks_time for batch in batches], False),
        merge_arrays([batch.label_only for batch in batches], False),
    )


def _map_codes(column: DictionaryColumn, names: Sequence[str]) -> NDArray[np.int32]:
    """Return the codes of `column` as indexes into `names`, which must include `column.names`."""
    return DictionaryColumn.from_values([*names, *column.names, None]).codes[len(names) :][column.codes]


def drop_unused_names(column: DictionaryColumn) -> DictionaryColumn:
    used_codes = np.flatnonzero(np.bincount(column.codes + 1, minlength=1)[1:])
    codes = np.full(len(column.names) + 1, MISSING, np.int32)
    codes[used_codes] = np.arange(len(used_codes))
    return DictionaryColumn(codes[column.codes], list(map(column.names.__getitem__, used_codes.tolist())))
