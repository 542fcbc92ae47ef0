"""Kernels that accumulate a model's lifetime scores, for each learner and for the baselines."""

from typing import ClassVar, NamedTuple

from driftwake.detectors import DRIFT, WARNING
from driftwake.kernels import Ints, State, declare_float, declare_int, declare_int_array
from driftwake.learners import NONE
from driftwake.learners.base import REJECTED, Codes
from driftwake.learners.prequential import ADDED, NOT_PREDICTED, REMOVED, SIGNAL
from driftwake.scoring.alerts.error_cusum import StreamPosition
from driftwake.scoring.alerts.error_rate_monitor import AlertThresholds, ErrorRateMonitor
from driftwake.scoring.metrics import ACCURACY_HORIZON, compute_recent_mean, is_true_drift


class Accuracy(State, frozen=True):
    stored_names: ClassVar = {"record_count": "records", "correct_count": "correct", "recent_mean": "recent"}

    record_count = declare_int()
    correct_count = declare_int()
    recent_mean = declare_float()

    def add_outcome(self, is_hit: bool) -> None:
        self.record_count += 1
        self.correct_count += is_hit
        self.recent_mean = compute_recent_mean(self.recent_mean, is_hit, self.record_count, ACCURACY_HORIZON)


class ScoreArrays(NamedTuple):
    labels: Codes
    times: Ints
    predictions: Codes
    changes: Codes
    thresholds: AlertThresholds


class Score(State, frozen=True):
    """One learner's totals over one model's labelled rows. It stops at a row that raises an alert."""

    stored_names: ClassVar = {
        "alert_count": "alerts",
        "warning_count": "warnings",
        "drift_count": "drifts",
        "added_expert_count": "added",
        "removed_expert_count": "removed",
        "label_counts": "labelled",
        "prediction_counts": "predicted",
        "hit_counts": "hits",
    }

    accuracy = Accuracy()
    alert = ErrorRateMonitor()
    alert_count = declare_int()
    alert_time = declare_int()
    has_pending_event = declare_int(scratch=True)
    warning_count = declare_int()
    drift_count = declare_int()
    drift_time = declare_int()
    added_expert_count = declare_int()
    removed_expert_count = declare_int()
    label_counts = declare_int_array("classes")
    prediction_counts = declare_int_array("classes")
    hit_counts = declare_int_array("classes")

    def process_rows(self, io: ScoreArrays, rows: Ints) -> int:
        start, self.has_pending_event = self.has_pending_event, 0  # the alert's row is already scored
        for index in range(start, len(rows)):
            row = rows[index]
            label, prediction = io.labels[row], io.predictions[row]
            if label < 0:
                continue
            self.added_expert_count += io.changes[row, ADDED]
            self.removed_expert_count += io.changes[row, REMOVED]
            if io.changes[row, SIGNAL] == WARNING:
                self.warning_count += 1
            elif io.changes[row, SIGNAL] == DRIFT:
                self.drift_count += 1
                self.drift_time = io.times[row]
            if prediction == NOT_PREDICTED:  # the learner was added after this record arrived
                continue
            self.accuracy.add_outcome(prediction == label)
            self.label_counts[label] += 1
            self.hit_counts[label] += prediction == label
            if 0 <= prediction < len(self.prediction_counts):
                self.prediction_counts[prediction] += 1
            is_restart = io.changes[row, SIGNAL] == DRIFT
            if self.accuracy.record_count < self.alert.block_end and not is_restart:
                continue
            now = StreamPosition(self.accuracy.record_count, self.accuracy.correct_count, io.times[row])
            if self.alert.close_block(self.label_counts, self.hit_counts, now, is_restart, io.thresholds):
                self.alert_count += 1
                self.alert_time = io.times[row]
                self.has_pending_event = 1
                return index
        return len(rows)


class BaselineArrays(NamedTuple):
    labels: Codes
    times: Ints
    concepts: Ints
    origins: Ints  # for a late label, the row that holds the baselines' original predictions; else NONE
    previous: Codes  # output: the predictions of the previous-label baseline
    majority: Codes  # output: those of the majority-class baseline


class Baselines(State, frozen=True):
    """A model's totals that depend on no learner: two baseline classifiers, and the true drifts."""

    stored_names: ClassVar = {
        "majority_class": "commonest",
        "label_counts": "counts",
        "unlabelled_count": "unlabelled",
        "true_drift_count": "true_drifts",
    }

    previous = Accuracy()
    majority = Accuracy()
    last_label = declare_int(below="classes")
    majority_class = declare_int(below="classes")
    label_counts = declare_int_array("classes")
    unlabelled_count = declare_int()
    concept = declare_int()
    has_concept = declare_int()
    true_drift_count = declare_int()
    true_drift_time = declare_int()

    def process_rows(self, io: BaselineArrays, rows: Ints) -> int:
        for row in rows:
            label = io.labels[row]
            if label == REJECTED:
                continue
            if io.concepts[row] != NONE:
                self.update_concept(io.concepts[row], io.times[row])
            has_labels, origin = self.previous.record_count > 0, io.origins[row]
            if origin == NONE:
                io.previous[row] = self.last_label if has_labels else NONE
                io.majority[row] = self.majority_class if has_labels else NONE
            else:
                io.previous[row], io.majority[row] = io.previous[origin], io.majority[origin]
                self.unlabelled_count -= 1
            if label == NONE:
                self.unlabelled_count += 1
                continue
            self.previous.add_outcome(io.previous[row] == label)
            self.majority.add_outcome(io.majority[row] == label)
            self.last_label = label
            self.label_counts[label] += 1
            wins_tie = label < self.majority_class
            if self.label_counts[label] + wins_tie > self.label_counts[self.majority_class]:
                self.majority_class = label
        return len(rows)

    def update_concept(self, concept: int, time: int) -> None:
        if is_true_drift(self.concept if self.has_concept else NONE, concept):
            self.true_drift_count += 1
            self.true_drift_time = time
        self.concept, self.has_concept = concept, 1
