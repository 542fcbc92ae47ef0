"""The kernel that adds a batch's outcomes to the process counters, for any number of models in one call."""

from typing import NamedTuple, Self

import numpy as np

from driftwake.detectors import DRIFT, WARNING
from driftwake.kernels import Floats, Ints, State, declare_int, declare_int_array
from driftwake.learners import NONE
from driftwake.learners.base import REJECTED, Codes
from driftwake.learners.prequential import ADDED, NOT_PREDICTED, REMOVED, SIGNAL
from driftwake.scoring.metrics import CLASS_HORIZON, compute_recent_mean, is_true_drift


class ProcessCounters(NamedTuple):
    """Totals since the process started. A class series is one class of one stream."""

    # By stream.
    labelled: Ints
    unlabelled: Ints
    previous_errors: Ints
    majority_errors: Ints
    true_drifts: Ints
    shifts: Ints
    shift_time: Ints  # the publish time of the record that raised the latest shift alert, in milliseconds
    # By stream and learner.
    scored: Ints
    errors: Ints
    warnings: Ints
    drifts: Ints
    added_experts: Ints
    removed_experts: Ints
    alerts: Ints
    alert_time: Ints
    # By class series.
    class_labels: Ints
    # By class series and learner.
    class_scored: Ints
    class_predicted: Ints
    class_hits: Ints
    recall: Floats
    precision: Floats

    @classmethod
    def create_zeroed(cls, stream_count: int, class_count: int, learner_count: int) -> Self:
        shapes = [(stream_count,)] * 7 + [(stream_count, learner_count)] * 8
        shapes += [(class_count,)] + [(class_count, learner_count)] * 3
        recent_means = np.zeros((2, class_count, learner_count))
        return cls._make([*(np.zeros(shape, np.int64) for shape in shapes), *recent_means])


class CounterArrays(NamedTuple):
    labels: Codes
    concepts: Ints
    previous: Codes
    majority: Codes
    predictions: Codes
    changes: Codes
    counters: ProcessCounters


class CounterKernel(State, frozen=True):
    """One model's indexes into ProcessCounters. It stops at a row with a class that has no series yet."""

    stream_index = declare_int()
    concept = declare_int()
    class_count = declare_int()
    class_series = declare_int_array("classes")

    def process_rows(self, io: CounterArrays, rows: Ints) -> int:
        counters, stream = io.counters, self.stream_index
        for index in range(len(rows)):
            row = rows[index]
            label, concept = io.labels[row], io.concepts[row]
            if label == REJECTED:
                continue
            max_class = label
            for learner in range(len(io.predictions)):
                max_class = max(max_class, io.predictions[learner, row])
            if max_class >= self.class_count:
                return index
            if concept != NONE:
                counters.true_drifts[stream] += is_true_drift(self.concept, concept)
                self.concept = concept
            if label == NONE:
                counters.unlabelled[stream] += 1
            else:
                self.count_labelled_row(io, row, label)
        return len(rows)

    def count_labelled_row(self, io: CounterArrays, row: int, label: int) -> None:
        counters, stream, label_series = io.counters, self.stream_index, self.class_series[label]
        counters.labelled[stream] += 1
        counters.previous_errors[stream] += io.previous[row] != label
        counters.majority_errors[stream] += io.majority[row] != label
        counters.class_labels[label_series] += 1
        for learner in range(len(io.predictions)):
            prediction, signal = io.predictions[learner, row], io.changes[learner, row, SIGNAL]
            is_hit = prediction == label
            if prediction != NOT_PREDICTED:
                counters.scored[stream, learner] += 1
                counters.errors[stream, learner] += not is_hit
                index = label_series, learner
                counters.class_hits[index] += is_hit
                counters.class_scored[index] += 1
                recall, count = counters.recall[index], counters.class_scored[index]
                counters.recall[index] = compute_recent_mean(recall, is_hit, count, CLASS_HORIZON)
            if prediction >= 0:
                index = self.class_series[prediction], learner
                counters.class_predicted[index] += 1
                precision, count = counters.precision[index], counters.class_predicted[index]
                counters.precision[index] = compute_recent_mean(precision, is_hit, count, CLASS_HORIZON)
            counters.warnings[stream, learner] += signal == WARNING
            counters.drifts[stream, learner] += signal == DRIFT
            counters.added_experts[stream, learner] += io.changes[learner, row, ADDED]
            counters.removed_experts[stream, learner] += io.changes[learner, row, REMOVED]
