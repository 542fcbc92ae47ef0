"""Inserts holdout examples into a batch as unlabelled rows, which are predicted and never learned."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftwake.kernels import Ints
from driftwake.learners.base import Codes
from driftwake.models.encoding.symbol_table import UNKNOWN_SYMBOL
from driftwake.records.batch import MISSING, Batch, DictionaryColumn


class HoldoutBatch:
    """`batch` holds `records` at `record_rows`, and one slice of `examples` after each of `after_rows`."""

    def __init__(self, records: Batch, after_rows: Ints, examples: Batch) -> None:
        self._labels, self._holdout_size = examples.labels, len(examples) // len(after_rows)
        self.record_rows = np.arange(len(records))
        self.record_rows += self._holdout_size * np.searchsorted(after_rows, self.record_rows)
        self._is_example = np.ones(len(records) + len(examples), bool)
        self._is_example[self.record_rows] = False
        numeric = {
            name: self.merge_arrays(records.numeric.get(name, np.nan), column)
            for name, column in examples.numeric.items()
        }
        nominal = {
            name: self._merge_codes(records.nominal.get(name), column)
            for name, column in examples.nominal.items()
        }
        label_codes = self.merge_arrays(records.labels.codes, np.int32(MISSING))
        self.batch = Batch(numeric, nominal, DictionaryColumn(label_codes, records.labels.names))

    def count_correct(self, predictions: Codes, classes: Sequence[str]) -> NDArray[np.uint16]:
        """Return the correct `predictions` by learner and holdout. `classes` is in the model's order."""
        indexes = [classes.index(name) if name in classes else UNKNOWN_SYMBOL for name in self._labels.names]
        labels = self.merge_arrays(UNKNOWN_SYMBOL, np.array(indexes, np.int32).take(self._labels.codes))
        starts = np.flatnonzero(self._is_example)[:: self._holdout_size]
        return np.add.reduceat(predictions == labels, starts, axis=1, dtype=np.uint16)

    def merge_arrays(self, records: Any, examples: NDArray[Any] | np.generic) -> NDArray[Any]:
        """Return a column of `batch` with the dtype of `examples`. Either argument may be a scalar."""
        column = np.empty(len(self._is_example), examples.dtype)
        column[self._is_example] = examples
        column[self.record_rows] = records
        return column

    def _merge_codes(self, records: DictionaryColumn | None, examples: DictionaryColumn) -> DictionaryColumn:
        if records is None:
            return DictionaryColumn(self.merge_arrays(MISSING, examples.codes), examples.names)
        codes = np.where(records.codes == MISSING, MISSING, records.codes + len(examples.names))
        return DictionaryColumn(self.merge_arrays(codes, examples.codes), [*examples.names, *records.names])
