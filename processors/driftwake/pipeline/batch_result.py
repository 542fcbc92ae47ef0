"""The per-row results of processing one batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftwake.kernels import Floats, Ints, RowGroups
from driftwake.learners.base import REJECTED, Codes
from driftwake.learners.batch_learner import ScheduledEviction
from driftwake.models.encoding.symbol_table import EncodedBatch
from driftwake.models.events import Event
from driftwake.models.model import Model
from driftwake.records.batch import MISSING, Batch, DictionaryColumn


@dataclass(slots=True)
class BatchResult:
    """Arrays are parallel to the batch's rows. A learner axis has the order of the evaluator's `learners`.

    A class is an index into its own model's `classes`, or negative if there is none.
    """

    batch: Batch
    keys: Sequence[str]  # of the models that had rows; parallel to `models`, `handles` and `groups`
    models: Sequence[Model]
    handles: Ints
    groups: RowGroups
    encoded: EncodedBatch
    rows_over_key_limit: Ints
    new_classes: Ints  # the number of classes that each row added to its model
    predictions: Codes  # learners x rows
    changes: Codes  # learners x rows x (SIGNAL, ADDED, REMOVED)
    probabilities: Floats  # learners x rows x classes, with no classes unless requested
    previous: Codes  # the baselines' predictions, filled by `score_batch`
    majority: Codes
    evictions: Sequence[ScheduledEviction] = ()  # in row order within each model
    events: list[tuple[int, Event]] = field(default_factory=list)  # (row, event), sorted by row

    @property
    def labels(self) -> Codes:
        return self.encoded.labels

    def find_rejected_rows(self) -> dict[str, Ints]:
        """Return the rows that were not learned because of a limit, by rejection reason."""
        rows = {
            "too_many_keys": self.rows_over_key_limit,
            "too_many_classes": np.flatnonzero(self.labels == REJECTED),
        }
        return {reason: indexes for reason, indexes in rows.items() if len(indexes)}

    def get_model_indexes(self) -> Ints:
        """Return each row's index into `models`, or MISSING if its key was rejected."""
        model_indexes = np.full(len(self.batch), MISSING)
        sorted_indexes = np.repeat(np.arange(len(self.models)), self.groups.ends - self.groups.starts)
        model_indexes[self.groups.order] = sorted_indexes
        return model_indexes

    def compute_prefix_sums(self, amounts: NDArray[Any], initial_sums: Ints) -> Ints:
        """For each row, return its model's `initial_sums` entry plus the `amounts` of its earlier rows."""
        order, starts, ends = self.groups
        totals, sums = np.append(0, amounts[order].cumsum()), np.zeros(len(amounts), np.int64)
        sums[order] = totals[:-1] + np.repeat(initial_sums - totals[starts], ends - starts)
        return sums

    def count_known_classes(self) -> Ints:
        """For each row, return the number of classes that its model had before that row."""
        final_counts = np.array([len(model.classes) for model in self.models], np.int64)
        added_counts = np.add.reduceat(self.new_classes[self.groups.order], self.groups.starts)
        return self.compute_prefix_sums(self.new_classes, final_counts - added_counts)

    def decode_classes(self, classes: Codes) -> DictionaryColumn:
        """Convert one class index per row, such as a learner's predictions, to class names."""
        starts = np.cumsum([0, *(len(model.classes) for model in self.models)])
        codes = np.where(classes >= 0, classes + starts[self.get_model_indexes()], MISSING)
        names = [name for model in self.models for name in model.classes]
        return DictionaryColumn(codes.astype(np.int32), names)
