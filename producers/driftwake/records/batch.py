"""Columnar record batches, which streams produce and the pipeline consumes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import count
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from driftwake.records.binary_columns import StringColumn

MISSING = -1
MAX_BATCH_CELLS = 2_000_000  # target limit on rows times fields in one decoded batch

RowSelector = slice | NDArray[np.integer] | NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class DictionaryColumn:
    """A dictionary-encoded string column: each code is an index into `names`, or MISSING.

    `names` is unordered and may have unused entries: each model indexes values by first occurrence.
    """

    codes: NDArray[np.int32]
    names: Sequence[str]

    @classmethod
    def from_values(cls, values: Iterable[str | None]) -> Self:
        index: dict[str | None, int] = defaultdict(count().__next__, {None: MISSING})
        codes = np.fromiter(map(index.__getitem__, values), np.int32)
        return cls(codes, [name for name in index if name is not None])

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: RowSelector) -> DictionaryColumn:
        return DictionaryColumn(self.codes[rows], self.names)

    def tolist(self) -> list[str | None]:
        return list(map([*self.names, None].__getitem__, self.codes.tolist()))


@dataclass(frozen=True, slots=True)
class Batch:
    """Consecutive records, as columns of equal length.

    A feature is identified by name and kind, so a field with both numbers and strings is in both mappings,
    and in each row is missing from at least one. A record's values never depend on other records.
    """

    numeric: Mapping[str, NDArray[np.float64]]  # NaN is missing
    nominal: Mapping[str, DictionaryColumn]
    labels: DictionaryColumn  # from `format_class_name`; a record without one is only predicted
    keys: DictionaryColumn | None = None  # each record's model key, never MISSING
    concepts: NDArray[np.int64] | None = None  # the true concept, or MISSING; each change is one true drift
    times: NDArray[np.int64] | None = None  # record time, in milliseconds since the epoch
    ids: StringColumn | None = None
    predictions: DictionaryColumn | None = None  # made by an external model
    lacks_time: NDArray[np.bool_] | None = None  # rows with no time field, which use Kafka's timestamp
    label_only: NDArray[np.bool_] | None = None  # label messages, which are joined to a record by id

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: RowSelector) -> Batch:
        def select_rows(column: Any) -> Any:
            if isinstance(column, Mapping):
                return {name: values[rows] for name, values in column.items()}
            return None if column is None else column[rows]

        return Batch(*(select_rows(getattr(self, field.name)) for field in fields(self)))

    def to_feature_dicts(self) -> list[dict[str, float | str]]:
        """Return each record's features, omitting missing values."""
        records: list[dict[str, float | str]] = [{} for _ in range(len(self))]
        columns: list[tuple[str, Any]] = [*self.numeric.items(), *self.nominal.items()]
        for name, column in columns:
            for record, value in zip(records, column.tolist(), strict=True):
                if value is not None and value == value:
                    record[name] = value
        return records
