"""The deserialized values of one field, before a Layout assigns their role and type."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, count, repeat
from operator import is_
from types import NoneType
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from driftwake.records.binary_columns import StringColumn
from driftwake.records.values import FeatureKind

Indexes = NDArray[np.intp]


class DistinctValues(NamedTuple):
    """Dictionary-encoded values, so that each distinct value is parsed once."""

    codes: NDArray[np.integer]
    values: Sequence[Any]


@dataclass(frozen=True, slots=True)
class ParsedColumn:
    """The values of one field in some rows. A field may have several columns, for different rows."""

    name: str  # the field path, joined by dots
    rows: Indexes | None  # ascending, or None for all rows
    values: list[Any] | NDArray[np.float64] | DistinctValues | StringColumn
    types: frozenset[type]  # a superset of the types of the values
    declared: FeatureKind | None = None  # by the file's schema

    def __len__(self) -> int:
        return len(self.values.codes if isinstance(self.values, DistinctValues) else self.values)

    def has_only_types(self, *types: type) -> bool:
        return self.types <= {*types, NoneType}

    def to_floats(self) -> NDArray[np.float64] | None:
        """Return the values as floats with NaN for null, or None unless all are numbers."""
        if isinstance(self.values, np.ndarray):
            return self.values
        if not isinstance(self.values, list) or not self.has_only_types(int, float):
            return None
        try:
            return np.fromiter(self.values, np.float64, len(self.values))
        except OverflowError:
            return None

    def encode_dictionary(self) -> DistinctValues:
        if isinstance(self.values, DistinctValues):
            return self.values
        values = self.values if isinstance(self.values, list) else self.values.tolist()
        if self.has_only_types(int, bool) and (encoded := _encode_single_byte_values(values)):
            return encoded
        return find_distinct_values(values)


def split_by_type(name: str, rows: Indexes, values: list[Any]) -> Iterator[ParsedColumn]:
    """Split `values` into columns of objects, arrays, strings, booleans and numbers. Nulls go in the last."""
    types = frozenset(map(type, values))
    for value_type in (dict, list, str, bool):
        allowed_types = {value_type} if value_type in (dict, list) else {value_type, NoneType}
        if value_type in types and not types <= allowed_types:
            mask = np.fromiter(map(is_, map(type, values), repeat(value_type)), bool, len(values))
            selected_values = list(compress(values, mask.tolist()))
            yield ParsedColumn(name, rows[mask], selected_values, frozenset([value_type]))
            rows, values, types = rows[~mask], list(compress(values, (~mask).tolist())), types - {value_type}
    yield ParsedColumn(name, rows, values, types)


def find_distinct_values(values: Iterable[Any]) -> DistinctValues:
    index: dict[Any, int] = defaultdict(count().__next__)
    return DistinctValues(np.fromiter(map(index.__getitem__, values), np.int32), list(index))


def _encode_single_byte_values(values: list[Any]) -> DistinctValues | None:
    """Encode nulls, booleans and small integers (most labels) by their one-byte MessagePack form."""
    header_size = 1 if len(values) < 16 else 3 if len(values) < 1 << 16 else 5
    try:
        codes = np.frombuffer(msgspec.msgpack.encode(values), np.uint8, offset=header_size)
    except OverflowError:
        return None
    if len(codes) != len(values):
        return None
    used_codes = np.flatnonzero(np.bincount(codes))
    code_map = np.zeros(256, np.int32)
    code_map[used_codes] = np.arange(len(used_codes))
    distinct_values = [msgspec.msgpack.decode(bytes([code])) for code in used_codes]
    return DistinctValues(code_map.take(codes), distinct_values)
