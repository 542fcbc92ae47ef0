"""Encodes each record of a batch as a JSON message, which decodes to exactly the same values."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from driftwake.records.batch import MISSING, Batch, DictionaryColumn

_ENCODER = msgspec.json.Encoder()
_SMALL_INTEGER = re.compile(r"0|-?[1-9]\d{0,14}", re.ASCII)
_BOOLEANS = {"false": False, "true": True}
_NEEDS_ESCAPES = re.compile(r'["\\\x00-\x1f]')


def encode_records(batch: Batch) -> list[bytes]:
    """Encode each record in the native format, omitting missing values.

    >>> encode_records(Batch({"x": np.array([0.1, np.nan])}, {}, DictionaryColumn.from_values(["1", None])))
    [b'{"features":{"x":0.1},"label":1}', b'{"features":{}}']
    """
    features = _build_feature_columns(batch)
    objects = _build_objects(features) if features else [{}] * len(batch)
    if batch.label_only is not None:  # a record has `features` even if they are all missing
        rows = zip(objects, batch.label_only.tolist(), strict=True)
        objects = [None if is_label else values for values, is_label in rows]
    fields = {"features": objects, "label": convert_classes_to_json(batch.labels)}
    if batch.ids is not None:
        fields["id"] = batch.ids.tolist()
    if batch.times is not None:
        fields["time"] = batch.times.tolist()
    if batch.predictions is not None:
        fields["prediction"] = convert_classes_to_json(batch.predictions)
    if batch.concepts is not None:
        fields["concept"] = _to_nullable_list(batch.concepts, batch.concepts == MISSING)
    # JSON escapes every line break within a record, so one call can encode them all.
    return _ENCODER.encode_lines(_build_objects(fields)).split(b"\n")[:-1]


def _build_feature_columns(batch: Batch) -> dict[str, list[Any]]:
    columns = {name: _to_nullable_list(values, np.isnan(values)) for name, values in batch.numeric.items()}
    for name, column in batch.nominal.items():
        strings = _decode_column(column, column.names)
        if name in columns:
            rows = zip(columns[name], strings, strict=True)
            strings = [number if string is None else string for number, string in rows]
        columns[name] = strings
    return columns


def _to_nullable_list(values: NDArray, is_missing: NDArray[np.bool_]) -> list[Any]:
    if is_missing.any():
        values = values.astype(object)
        values[is_missing] = None
    return values.tolist()


def _decode_column(column: DictionaryColumn, names: Sequence[Any]) -> list[Any]:
    return np.array([*names, None], object)[column.codes].tolist()


def convert_classes_to_json(column: DictionaryColumn) -> list[Any]:
    """Return each row's class as a JSON value: an integer, a boolean or a string."""
    values = [
        int(name) if _SMALL_INTEGER.fullmatch(name) else _BOOLEANS.get(name, name) for name in column.names
    ]
    return _decode_column(column, values)


def _build_objects(columns: Mapping[str, Iterable[Any]]) -> Iterable[Any]:
    """Return an encodable object for each row, without its None values."""
    names = tuple(columns)
    if _NEEDS_ESCAPES.search("".join(names)):  # a Struct cannot have such names
        rows = zip(*columns.values(), strict=True)
        return (
            {name: value for name, value in zip(names, row, strict=True) if value is not None} for row in rows
        )
    return map(_define_struct(names), *columns.values(), strict=False)


@lru_cache(maxsize=64)
def _define_struct(names: tuple[str, ...]) -> type[msgspec.Struct]:
    json_names = {f"field{index}": name for index, name in enumerate(names)}
    fields: Any = [(field, Any, None) for field in json_names]
    return msgspec.defstruct("Object", fields, rename=json_names, omit_defaults=True, gc=False)
