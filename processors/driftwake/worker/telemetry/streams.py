"""The metric families of streams and their learners."""

from collections.abc import Iterator, Sequence
from itertools import starmap

import numpy as np
from numpy.typing import ArrayLike

from driftwake.kernels import Floats
from driftwake.scoring.metrics import compute_balanced_accuracy, pool_recent_accuracies
from driftwake.worker.telemetry.counters import ProcessCounters
from driftwake.worker.telemetry.families import Labels, MetricFamily, build_labels, cross_labels
from driftwake.worker.telemetry.readers import BASELINE_NAMES, ModelTotals
from driftwake.worker.telemetry.recorder import MetricsRecorder

_FamilyFields = Sequence[tuple[str, str, Sequence[Labels], ArrayLike]]


class StreamMetrics:
    """The constructor only copies the counters, between two batches. Another thread builds the families."""

    def __init__(self, recorder: MetricsRecorder, totals: Sequence[ModelTotals]) -> None:
        self._totals, self._learners = totals, recorder.learners
        self._model_streams = np.concatenate([np.empty(0, int), *(task.stream_indexes for task in totals)])
        self._counters = ProcessCounters._make(array.copy() for array in recorder.counters)
        streams, classes = recorder.series.list_series()
        self._class_streams = np.array([recorder.series.streams[stream] for stream, _ in classes], np.int64)
        self._streams = build_labels("stream", streams)
        self._classes: list[Labels] = [(("stream", stream), ("class", name)) for stream, name in classes]

    def build_families(self) -> Iterator[MetricFamily]:
        learners = build_labels("learner", self._learners)
        self._pairs = cross_labels(self._streams, learners)
        self._class_pairs = cross_labels(self._classes, learners)
        self._baselines = cross_labels(self._streams, build_labels("baseline", BASELINE_NAMES))
        self._model_counts = np.bincount(self._model_streams, minlength=len(self._streams))
        return starmap(MetricFamily, (*self._list_counters(), *self._list_gauges(), *self._list_classes()))

    def _list_counters(self) -> _FamilyFields:
        counts, streams, pairs, class_pairs = self._counters, self._streams, self._pairs, self._class_pairs
        baseline_errors = np.column_stack([counts.previous_errors, counts.majority_errors])
        alert_time, shift_time = counts.alert_time / 1000, counts.shift_time / 1000
        return (
            ("predictions_total", "Predictions scored against a label.", pairs, counts.scored),
            ("prediction_errors_total", "Scored predictions that were wrong.", pairs, counts.errors),
            ("drift_warnings_total", "Warnings from the learner's own detector.", pairs, counts.warnings),
            ("drifts_total", "Drifts signalled by the learner's own detector.", pairs, counts.drifts),
            ("drift_alerts_total", "Calibrated alerts that the error rate rose.", pairs, counts.alerts),
            ("last_drift_alert_timestamp_seconds", "Time of the latest error rate alert.", pairs, alert_time),
            ("shifts_total", "Alerts that features or predictions shifted.", streams, counts.shifts),
            ("last_shift_timestamp_seconds", "Time of the latest shift alert.", streams, shift_time),
            ("experts_added_total", "Experts added.", pairs, counts.added_experts),
            ("experts_removed_total", "Experts removed.", pairs, counts.removed_experts),
            ("labelled_records_total", "Records learned.", streams, counts.labelled),
            ("unlabelled_records_total", "Records predicted with no label.", streams, counts.unlabelled),
            ("true_drifts_total", "Changes in the records' concept field.", streams, counts.true_drifts),
            ("baseline_errors_total", "Wrong predictions of a baseline.", self._baselines, baseline_errors),
            ("class_labels_total", "Records learned, by true class.", self._classes, counts.class_labels),
            ("class_predictions_total", "Scored predictions by class.", class_pairs, counts.class_predicted),
            ("class_hits_total", "Correct predictions by class.", class_pairs, counts.class_hits),
        )

    def _list_gauges(self) -> _FamilyFields:
        """These cover the models that this worker owns now, so they follow a reassigned partition."""
        streams, pairs, get_scores = self._streams, self._pairs, self._get_scores
        experts = self._sum_models(get_scores("added_expert_count") - get_scores("removed_expert_count"))
        accuracy = pool_recent_accuracies(
            get_scores("accuracy.recent_mean"), get_scores("accuracy.record_count"), self._sum_models
        )
        baselines = pool_recent_accuracies(
            self._get_baselines(*(f"{name}.recent_mean" for name in BASELINE_NAMES)),
            self._get_baselines(*(f"{name}.record_count" for name in BASELINE_NAMES)),
            self._sum_models,
        )
        drift_time = self._reduce_models(np.maximum, get_scores("drift_time") / 1000)
        change_time = self._reduce_models(np.maximum, self._get_baselines("true_drift_time") / 1000)
        shifts = np.concatenate([np.empty(0), *(task.shifts["max_feature_score"] for task in self._totals)])
        model_counts = np.where(self._model_counts > 0, self._model_counts, np.nan)
        max_shift = self._reduce_models(np.maximum, shifts[:, None])
        return (
            ("shift_score", "The highest shift score of any feature.", streams, max_shift),
            ("models", "Models owned now.", streams, model_counts),
            ("experts", "Current experts in all of the stream's models.", pairs, experts),
            ("recent_accuracy", "Accuracy over about 500 records of each model.", pairs, accuracy),
            ("baseline_recent_accuracy", "Recent accuracy of a baseline.", self._baselines, baselines),
            ("last_drift_timestamp_seconds", "Time of the learner's latest drift signal.", pairs, drift_time),
            ("last_true_drift_timestamp_seconds", "Time of the latest concept change.", streams, change_time),
        )

    def _list_classes(self) -> _FamilyFields:
        counts, size, class_pairs = self._counters, len(self._classes), self._class_pairs
        is_owned = self._model_counts[self._class_streams, None] > 0
        recall = np.where(is_owned & (counts.class_scored[:size] > 0), counts.recall[:size], np.nan)
        precision = np.where(is_owned & (counts.class_predicted[:size] > 0), counts.precision[:size], np.nan)
        balanced_accuracy = compute_balanced_accuracy(recall, self._sum_classes)
        return (
            ("class_recall", "Recall over about 200 records of the class.", class_pairs, recall),
            ("class_precision", "Precision over about 200 predictions of the class.", class_pairs, precision),
            ("balanced_accuracy", "The mean of the classes' recent recall.", self._pairs, balanced_accuracy),
        )

    def _get_scores(self, path: str) -> Floats:
        """Return models x learners."""
        arrays = [task.scores[path] for task in self._totals]
        return np.concatenate([np.empty((0, len(self._learners))), *arrays])

    def _get_baselines(self, *paths: str) -> Floats:
        """Return models x `paths`."""
        arrays = [np.column_stack([task.baselines[path] for path in paths]) for task in self._totals]
        return np.concatenate([np.empty((0, len(paths))), *arrays])

    def _reduce_models(self, operation: np.ufunc, values: Floats) -> Floats:
        """Reduce models x columns to streams x columns, with NaN for a stream that has no model here."""
        reduced = np.zeros((values.shape[1], len(self._streams)))
        for output, column in zip(reduced, values.T, strict=True):
            operation.at(output, self._model_streams, column)
        return np.where(self._model_counts > 0, reduced, np.nan).T

    def _sum_models(self, values: Floats) -> Floats:
        return self._reduce_models(np.add, values)

    def _sum_classes(self, values: Floats) -> Floats:
        sums = np.zeros((len(self._streams), len(self._learners)))
        np.add.at(sums, self._class_streams, values)
        return sums
