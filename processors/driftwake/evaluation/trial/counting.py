"""Adds scored rows to a trial's counters."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from driftwake.detectors import DRIFT
from driftwake.evaluation.trial.alarms import match_alarms_to_drifts
from driftwake.evaluation.trial.config import TrialConfig
from driftwake.evaluation.trial.counters import TrialCounters
from driftwake.evaluation.trial.label_delay import DelayedBatch
from driftwake.kernels import Ints
from driftwake.learners.base import Codes
from driftwake.learners.prequential import ADDED, REMOVED, SIGNAL
from driftwake.models.events import DriftAlert
from driftwake.models.model import Model
from driftwake.pipeline.batch_result import BatchResult


class ScoredRows(NamedTuple):
    """The columns of a BatchResult that a trial counts. Rows lie along the last axis of each."""

    labels: Codes
    previous: Codes
    majority: Codes
    predictions: Codes  # learners x rows
    changes: Codes  # (SIGNAL, ADDED, REMOVED) x learners x rows
    is_alert: NDArray[np.bool_]  # learners x rows

    @classmethod
    def from_result(cls, result: BatchResult, rows: Ints) -> Self:
        learners = list(result.models[0].learner_entries)
        is_alert = np.zeros((len(learners), len(rows)), bool)
        for row, event in result.events:
            if isinstance(event, DriftAlert):
                is_alert[learners.index(event.learner), np.searchsorted(rows, row)] = True
        changes = result.changes.take(rows, axis=1).transpose(2, 0, 1)
        columns = result.labels, result.previous, result.majority, result.predictions
        return cls._make([*(column.take(rows, axis=-1) for column in columns), changes, is_alert])


def count_scored_rows(
    counters: TrialCounters, config: TrialConfig, model: Model, chunks: list[ScoredRows], batch: DelayedBatch
) -> None:
    """`chunks` together hold the rows of `batch`, which must be the latest that `model` has scored."""
    scored = ScoredRows._make(np.concatenate(column, axis=-1) for column in zip(*chunks, strict=True))
    if (is_labelled := scored.labels >= 0).any():
        scored = ScoredRows._make(column.compress(is_labelled, axis=-1) for column in scored)
        _count_windows(counters, model, scored, batch.record_indexes[is_labelled] // config.window)
        _count_alarms(counters, config, scored, batch.positions[is_labelled])


def _count_windows(counters: TrialCounters, model: Model, scored: ScoredRows, row_windows: Ints) -> None:
    labels, predictions = scored.labels, scored.predictions
    windows, starts, window_indexes = np.unique(row_windows, return_index=True, return_inverse=True)
    for name, values in {
        "scored": labels >= 0,
        "previous": scored.previous == labels,
        "majority": scored.majority == labels,
        "correct": predictions == labels,
        "added": scored.changes[ADDED],
        "removed": scored.changes[REMOVED],
    }.items():
        counters[name][..., windows] += np.add.reduceat(values, starts, axis=-1, dtype=np.int32)
    scores = [entry.score for entry in model.learner_entries.values()]
    label_counts = _accumulate_classes(scores[0]["label_counts"], labels, window_indexes)
    for learner, score in enumerate(scores):
        counts = _accumulate_classes(score["prediction_counts"], predictions[learner], window_indexes)
        counters["agreement"][learner, windows] = (label_counts * counts).sum(axis=1)


def _count_alarms(counters: TrialCounters, config: TrialConfig, scored: ScoredRows, positions: Ints) -> None:
    """Call after `_count_windows`. An alarm is dated by the stream position at which its label arrived."""
    is_added = scored.changes[ADDED] > 0
    is_added[:, 0] &= counters["scored"].sum() > len(positions)  # the initial expert is not an alarm
    is_alarm = np.stack([scored.changes[SIGNAL] == DRIFT, is_added, scored.is_alert], axis=1)
    for series in zip(*np.nonzero(is_alarm.any(axis=2)), strict=True):
        match_alarms_to_drifts(counters["alarms"][series], positions[is_alarm[series]], config.drifts)


def _accumulate_classes(totals: Ints, classes: Codes, window_indexes: Ints) -> Ints:
    """Return each class's cumulative count at each window's end (windows x classes), ending at `totals`."""
    is_class = classes >= 0
    flat_indexes = window_indexes[is_class] * len(totals) + classes[is_class]
    counts = np.bincount(flat_indexes, minlength=(window_indexes[-1] + 1) * len(totals))
    cumulative = counts.reshape(-1, len(totals)).cumsum(axis=0)
    return cumulative + (totals - cumulative[-1])
