"""Converts Arrow arrays to columns.

Buffers are read directly, because PyArrow's own conversions import pandas where it is installed, and that
takes longer than reading most files.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftwake.records.columns import DistinctValues, ParsedColumn
from driftwake.records.values import FeatureKind

FLOAT_TYPES = frozenset([float])
SCALAR_TYPES = frozenset([float, int, str, bool])


def convert_to_numpy(array: pa.Array, dtype: Any, null_value: Any) -> NDArray[Any]:
    if not len(array):
        return np.empty(0, dtype)
    validity, data = array.buffers()
    rows = slice(array.offset, array.offset + len(array))
    values = _unpack_bitmap(data)[rows] if dtype is bool else np.frombuffer(data, dtype, rows.stop)[rows]
    return np.where(_unpack_bitmap(validity)[rows], values, null_value) if array.null_count else values.copy()


def convert_to_floats(array: pa.Array) -> NDArray[np.float64]:
    return convert_to_numpy(_cast_array(array, pa.float64()), np.float64, np.nan)


def encode_dictionary(array: pa.Array) -> DistinctValues:
    encoded = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
    values = [*encoded.dictionary.to_pylist(), None]
    codes = convert_to_numpy(_cast_array(encoded.indices, pa.int32()), np.int32, len(values) - 1)
    return DistinctValues(codes, values)


def convert_typed_array(name: str, array: pa.Array, *, exact: bool) -> Iterator[ParsedColumn]:
    """Yield the column of `array`, unless its type is null. With `exact`, integers are not cast to floats."""
    declared: FeatureKind | None = None
    if pa.types.is_dictionary(array.type):
        array, declared = array.dictionary_decode(), "nominal"
    data_type, is_integer = array.type, pa.types.is_integer(array.type)
    if pa.types.is_temporal(data_type):
        yield convert_time_array(name, array)
    elif pa.types.is_floating(data_type) or pa.types.is_decimal(data_type) or (is_integer and not exact):
        yield ParsedColumn(name, None, convert_to_floats(array), FLOAT_TYPES, declared)
    elif is_integer or pa.types.is_boolean(data_type) or "string" in str(data_type).partition("<")[0]:
        yield ParsedColumn(name, None, encode_dictionary(array), SCALAR_TYPES, declared)
    elif not pa.types.is_null(data_type):
        yield ParsedColumn(name, None, [], frozenset([list]))


def convert_time_array(name: str, array: pa.Array) -> ParsedColumn:
    milliseconds = convert_to_floats(array.cast(pa.timestamp("ms"), safe=False).cast(pa.int64()))
    return ParsedColumn(name, None, milliseconds, frozenset([datetime]))


def _cast_array(array: pa.Array, data_type: pa.DataType) -> pa.Array:
    """Skip an unnecessary cast, because casting imports `pyarrow.compute`."""
    return array if array.type == data_type else array.cast(data_type, safe=False)


def _unpack_bitmap(buffer: pa.Buffer) -> NDArray[np.bool_]:
    return np.unpackbits(np.frombuffer(buffer, np.uint8), bitorder="little").view(bool)
