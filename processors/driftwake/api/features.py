"""Converts data frames, arrays and dictionaries to batches, with the same typing rules for all three."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from reprlib import repr as short_repr
from typing import Any

import numpy as np
lazy import pyarrow as pa

from driftwake.core.errors import InputError
from driftwake.records.batch import MISSING, Batch, DictionaryColumn
from driftwake.records.labels import format_class_name
from driftwake.records.values import split_features_by_type
lazy from driftwake.streams.files.arrays import convert_to_floats, encode_dictionary


def build_feature_batch(
    rows: Any, known_names: Collection[str], reading_version: int, is_prediction: bool
) -> Batch:
    """Return `rows` as an unlabelled batch for a model with the features `known_names`.

    Learning adds new features to the model, so column names are checked only if `is_prediction`.
    """
    if hasattr(rows, "columns"):
        return _convert_frame(rows, known_names if is_prediction else (), reading_version)
    if hasattr(rows, "dtype"):
        return _convert_array(rows, known_names, reading_version)
    if isinstance(rows, Mapping | str) or not isinstance(rows, Iterable):
        raise InputError(
            f"expected a data frame, a 2-D array or a list of dictionaries, not {short_repr(rows)}"
        )
    rows = list(rows)
    if not rows or hasattr(rows[0], "items"):
        batch = convert_records(rows, reading_version)
        warn_of_unknown_records(rows if is_prediction else (), known_names)
        return batch
    return _convert_array(np.array(rows, object), known_names, reading_version)


def warn_of_unknown_records(records: Iterable[Mapping[Any, Any]], known_names: Collection[str]) -> None:
    """This is only a warning, because in a sparse stream, all features of a valid record can be new."""
    has_known_feature = (any(str(name) in known_names for name, _ in record.items()) for record in records)
    if known_names and not all(has_known_feature):
        warnings.warn(
            f"a record has none of the model's features {short_repr(list(islice(known_names, 7)))}, "
            "so its prediction is the class prior",
            UserWarning,
            skip_file_prefixes=(str(Path(__file__).parent),),
        )


def convert_records(records: Sequence[Mapping[Any, Any]], reading_version: int) -> Batch:
    split_records = (split_features_by_type(record, reading_version) for record in records)
    numeric, nominal = zip(*split_records, strict=True) if records else ((), ())
    encode_column = DictionaryColumn.from_values
    return Batch(
        {name: np.array([row.get(name, np.nan) for row in numeric]) for name in set().union(*numeric)},
        {name: encode_column(row.get(name) for row in nominal) for name in set().union(*nominal)},
        _create_missing_labels(len(records)),
    )


def _convert_array(rows: Any, known_names: Collection[str], reading_version: int) -> Batch:
    array = np.asanyarray(rows)
    if array.shape == (0,):
        return convert_records([], reading_version)
    if array.ndim != 2:
        raise InputError(f"expected a 2-D array, not an array of shape {array.shape}")
    names = [f"x{column}" for column in range(array.shape[1])]
    if known_names and set(names).isdisjoint(known_names):
        raise InputError(
            f"an array's columns are named x0, x1 and so on, but the model's features are "
            f"{short_repr(list(known_names))}; pass a data frame or dictionaries"
        )
    if array.dtype.kind in "fiu":
        columns = np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan).T)
        return Batch(dict(zip(names, columns, strict=True)), {}, _create_missing_labels(len(array)))
    return convert_records([dict(zip(names, row, strict=True)) for row in array.tolist()], reading_version)


def _convert_frame(frame: Any, known_names: Collection[str], reading_version: int) -> Batch:
    if hasattr(frame, "iloc"):  # a pandas column can mix numbers and text, and an Arrow column cannot
        named_columns = [(str(name), column) for name, column in frame.items()]
    else:
        table = pa.table(frame)
        named_columns = list(zip(table.column_names, table.columns, strict=True))
    if len(dict(named_columns)) < len(named_columns):
        raise InputError("two columns of the data frame have the same name")
    if known_names and len(frame) and not any(name in known_names for name, _ in named_columns):
        raise InputError(
            f"the data frame's columns {short_repr(list(dict(named_columns)))} include none of the "
            f"model's features {short_repr(list(known_names))}"
        )
    columns = [_convert_column(name, column, reading_version) for name, column in named_columns]
    return Batch(
        {name: values for column in columns for name, values in column.numeric.items()},
        {name: values for column in columns for name, values in column.nominal.items()},
        _create_missing_labels(len(frame)),
    )


def _convert_column(name: str, column: Any, reading_version: int) -> Batch:
    with suppress(pa.ArrowException, OverflowError):
        array = column if isinstance(column, pa.ChunkedArray) else pa.array(column)
        array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        if pa.types.is_floating(array.type) or pa.types.is_integer(array.type):
            return Batch({name: convert_to_floats(array)}, {}, _create_missing_labels(len(array)))
        codes, values = encode_dictionary(array)
        if pa.types.is_dictionary(array.type):  # categories are nominal, even if they are numbers
            values = [value if isinstance(value, str) else format_class_name(value) for value in values]
        return convert_records([{name: value} for value in values], reading_version)[codes]
    values = column.to_pylist() if isinstance(column, pa.ChunkedArray) else column
    return convert_records([{name: value} for value in values], reading_version)


def _create_missing_labels(row_count: int) -> DictionaryColumn:
    return DictionaryColumn(np.full(row_count, MISSING, np.int32), ())
