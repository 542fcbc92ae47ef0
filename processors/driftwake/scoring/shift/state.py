"""One model's shift histograms, and the names of their columns.

Shift has its own list of columns, because a model's vocabulary does not grow from unlabelled records.
"""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from driftwake.kernels import Buffer, State
from driftwake.kernels.layout import Sizes
from driftwake.learners.base import MAX_FEATURES
from driftwake.scoring.shift.histograms import (
    COMPARING,
    MIN_SHIFTED_WINDOWS,
    PREDICTION,
    PRESENT_COUNT,
    SAMPLING,
    ColumnHistograms,
)

HISTOGRAMS = ColumnHistograms()

ShiftColumn = tuple[int, str]  # its kind, and the name of the feature or learner


class ShiftScore(NamedTuple):
    score: float
    is_shifted: bool


class ShiftState:
    __slots__ = ("buffer", "columns")

    def __init__(
        self, columns: Sequence[ShiftColumn] = (), read_buffer: Callable[[State, Sizes], Buffer] = Buffer
    ) -> None:
        self.columns = list(columns)
        self.buffer = read_buffer(HISTOGRAMS, _get_sizes(len(columns)))
        if columns:
            self._rebuild_index()

    def add_columns(self, columns: Iterable[ShiftColumn]) -> None:
        new_columns = sorted(set(columns).difference(self.columns))
        if self.buffer["is_full"]:
            self._replace_absent_columns(new_columns)
            return
        self.columns += new_columns
        if len(self.columns) >= MAX_FEATURES:
            del self.columns[MAX_FEATURES:]
            self.buffer["is_full"][()] = 1
        self.buffer.ensure_capacity(_get_sizes(len(self.columns)))
        self._rebuild_index()

    def _replace_absent_columns(self, new_columns: Sequence[ShiftColumn]) -> None:
        """Replace columns that have had no value in the current window, those with the lowest score first."""
        buffer = self.buffer
        has_no_recent_sample = buffer["ages"] <= buffer["record_count"] - buffer["window_size"] + 1
        has_no_value = buffer["histograms"][:, PRESENT_COUNT] == 0
        slots = np.flatnonzero(np.where(buffer["stages"] == SAMPLING, has_no_recent_sample, has_no_value))
        slots = slots[np.argsort(buffer["scores"][slots], kind="stable")][: len(new_columns)]
        for slot, column in zip(slots.tolist(), new_columns, strict=False):
            self.columns[slot] = column
        if len(slots):
            for name in ("stages", "sample_counts", "ages", "scores", "histograms"):
                buffer[name][slots] = 0
            self._rebuild_index()

    def _rebuild_index(self) -> None:
        """Never trust stored hashes: the kernel would stop endlessly at a column that it cannot find."""
        self.buffer["column_hashes"][:] = list(map(hash_column, self.columns))
        self.buffer["sorted_slots"][:] = np.argsort(self.buffer["column_hashes"], kind="stable")

    def get_feature_scores(self) -> dict[str, ShiftScore]:
        """Return the scores by feature name, in descending order."""
        return self._get_scores(is_prediction=False)

    def get_prediction_scores(self) -> dict[str, ShiftScore]:
        """Return the scores by learner name, in descending order."""
        return self._get_scores(is_prediction=True)

    def _get_scores(self, is_prediction: bool) -> dict[str, ShiftScore]:
        shifted = (self.buffer["stages"] == COMPARING) & (self.buffer["ages"] >= MIN_SHIFTED_WINDOWS)
        entries = zip(self.buffer["scores"].tolist(), shifted.tolist(), self.columns, strict=True)
        scores: dict[str, ShiftScore] = {}
        for score, is_shifted, (kind, name) in sorted(entries, reverse=True):
            if (kind == PREDICTION) == is_prediction:
                scores.setdefault(name, ShiftScore(score, is_shifted))  # a field can be numeric and nominal
        return scores


@lru_cache(maxsize=2 * MAX_FEATURES)
def hash_column(column: ShiftColumn) -> int:
    """Return a hash with the kind in its low two bits. Unlike `hash`, it is the same in every process."""
    kind, name = column
    return int.from_bytes(hashlib.sha256(name.encode(errors="surrogatepass")).digest()[:7]) << 2 | kind & 3


@lru_cache(maxsize=MAX_FEATURES)
def _get_sizes(column_count: int) -> Sizes:
    return (("columns", column_count),)
