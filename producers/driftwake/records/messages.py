"""Fetched messages, before deserialization."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from driftwake.records.batch import RowSelector
from driftwake.records.binary_columns import BinaryColumn


@dataclass(frozen=True, slots=True)
class Messages:
    """Messages of one partition, as columns of equal length."""

    topic: str
    partition: int
    keys: BinaryColumn
    values: BinaryColumn
    offsets: NDArray[np.int64]
    times: NDArray[np.int64]  # milliseconds since the epoch

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: RowSelector) -> Messages:
        columns = self.keys[rows], self.values[rows], self.offsets[rows], self.times[rows]
        return Messages(self.topic, self.partition, *columns)


def concatenate_messages(batches: Sequence[Messages]) -> Messages:
    """The result has the topic and partition of `batches[0]`."""
    return Messages(
        batches[0].topic,
        batches[0].partition,
        BinaryColumn.concatenate([batch.keys for batch in batches]),
        BinaryColumn.concatenate([batch.values for batch in batches]),
        np.concatenate([batch.offsets for batch in batches]),
        np.concatenate([batch.times for batch in batches]),
    )
