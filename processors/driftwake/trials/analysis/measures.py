"""Computes a case's measures from its counters. Array axes are trial, learner, then point or drift."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from driftwake.evaluation.trial import TrialCounters
from driftwake.evaluation.trial.counters import MISSED, SIGNALS
from driftwake.kernels import Floats, Ints
from driftwake.learners import parse_learners
from driftwake.learners.ensembles.dwm import Dwm
from driftwake.learners.python_learner import PythonLearner
from driftwake.trials.analysis.statistics import compute_mean, divide_or_nan
from driftwake.trials.experiment import ExperimentCase

BASELINES = {"previous label": "previous", "majority class": "majority"}  # series name to counter field
RECOVERY_TOLERANCE = 0.05  # a learner has recovered within this margin of its accuracy before the drift
_REFERENCE_DIVISOR = 4  # that accuracy is the mean over the last quarter of the old concept


class Curve(NamedTuple):
    records: Ints
    values: Floats


class RecoveryTimes(NamedTuple):
    """Fields are column names. All are NaN if the curve has no point before or after the drift."""

    accuracy_before: Floats
    recovery_records: Floats  # up to the next drift or the end, if the learner never recovered
    recovered: Floats  # 1 or 0


class AlarmSeries(NamedTuple):
    """One alarm signal of one learner, or its timer: a baseline with as many alarms, evenly spaced."""

    learner: str
    signal: str
    is_timer: bool
    alarms: TrialCounters

    @property
    def delays(self) -> Floats:
        return np.where(self.alarms["delays"] == MISSED, np.nan, self.alarms["delays"])


class Measures:
    def __init__(self, case: ExperimentCase, counters: TrialCounters) -> None:
        self.case, self.counters = case, counters
        self.name, self.config, self.learners = case.name, case.config, case.config.learners
        self.primary_measure = "holdout_accuracy" if self.config.holdout else "accuracy"

    def get_series_names(self, values: Floats) -> list[str]:
        """Return the names along the second axis of `values`: the learners, then any baselines."""
        return [*self.learners, *BASELINES][: values.shape[1]]

    def select_totals(self, measure: str, learners: Sequence[str]) -> Floats:
        return self.totals[measure][:, list(map(self.learners.index, learners))]

    @cached_property
    def curves(self) -> dict[str, Curve]:
        counters, config = self.counters, self.config
        scored = counters["scored"][:, None]
        baselines = (counters[field][:, None] for field in BASELINES.values())
        correct = np.concatenate([counters["correct"], *baselines], axis=1)
        total_scored = scored.cumsum(axis=2)
        cumulative = divide_or_nan(correct.cumsum(axis=2), total_scored)
        accuracy, previous, majority = np.split(cumulative, [-2, -1], axis=1)
        # The running maximum carries the cumulative agreement across windows with no label.
        chance = divide_or_nan(np.maximum.accumulate(counters["agreement"], axis=2), total_scored**2)
        added, removed = counters["added"].cumsum(axis=2), counters["removed"].cumsum(axis=2)
        windowed = {
            "window_accuracy": divide_or_nan(correct, scored),
            "accuracy": cumulative,
            "kappa": divide_or_nan(accuracy - chance, 1 - chance),
            "kappa_t": divide_or_nan(accuracy - previous, 1 - previous),
            "kappa_m": divide_or_nan(accuracy - majority, 1 - majority),
            "experts": self._mask_python_learners(added - removed),
            "experts_added": self._mask_python_learners(added),
            "experts_removed": self._mask_python_learners(removed),
        }
        curves = {}
        if config.holdout:
            curves["holdout_accuracy"] = Curve(config.holdout_points, counters["holdout"] / config.holdout)
        curves |= {name: Curve(config.window_ends, values) for name, values in windowed.items()}
        state_bytes = self._mask_python_learners(counters["state_bytes"])
        return curves | {"state_bytes": Curve(config.measurement_points, state_bytes)}

    @cached_property
    def totals(self) -> dict[str, Floats]:
        """One value for each trial and learner."""
        totals = {name: values[..., -1] for name, (_, values) in self.curves.items()}
        del totals["window_accuracy"]
        if self.config.holdout:
            holdout = self.counters["holdout"]  # summed as integers, so that equal learners tie exactly
            totals["holdout_accuracy"] = holdout.sum(axis=2) / (holdout.shape[2] * self.config.holdout)
        totals["mean_experts"] = self.curves["experts"].values.mean(axis=2)
        if len(self.config.drifts):
            totals |= {name: compute_mean(values, axis=2) for name, values in self.recovery._asdict().items()}
        return totals

    @cached_property
    def recovery(self) -> RecoveryTimes:
        """Measured on the holdout if there is one, else on windows. A gradual drift must first complete."""
        records, values = self.curves["holdout_accuracy" if self.config.holdout else "window_accuracy"]
        values, drifts = values[:, : len(self.learners)], self.config.drifts
        point_starts = records - 1 if self.config.holdout else np.append(0, records[:-1])
        recovery = RecoveryTimes(*np.full((3, *values.shape[:2], len(drifts)), np.nan))
        for index, (start, end) in enumerate(zip(drifts.starts, drifts.ends, strict=True)):
            concept_length = start - (drifts.starts[index - 1] if index else 0)
            before = (records <= start) & (records >= start - concept_length // _REFERENCE_DIVISOR)
            after = (point_starts >= drifts.transition_ends[index]) & (records <= end)
            if before.any() and after.any():
                reference = compute_mean(values[..., before], axis=2)
                is_near = values[..., after] >= reference[..., None] - RECOVERY_TOLERANCE - 1e-12
                recovered = is_near.any(axis=2)
                duration = np.where(recovered, records[after][is_near.argmax(axis=2)], end) - start
                for array, value in zip(recovery, (reference, duration, recovered), strict=True):
                    array[..., index] = np.where(np.isnan(reference), np.nan, value)
        return recovery

    def iterate_alarm_series(self) -> Iterator[AlarmSeries]:
        alarms, timers = self.counters["alarms"], self.counters["timers"]
        learners = parse_learners(self.learners, allow_import_paths=True)
        for index, (name, learner) in enumerate(learners.items()):
            has_signal = {
                "detector": hasattr(learner, "detector") or alarms["count"][:, index, 0].any(),
                "expert added": isinstance(learner, Dwm),
            }
            for signal_index, signal in enumerate(SIGNALS):
                if has_signal.get(signal, True):
                    yield AlarmSeries(name, signal, False, alarms[:, index, signal_index])
                    if self.config.feed:
                        yield AlarmSeries(name, signal, True, timers[:, index, signal_index])

    def compute_detection_measures(self, series: AlarmSeries) -> dict[str, Floats]:
        """Return one value per trial. A file's true drifts are unknown, so its alarms are only counted."""
        counts = {"alarms": series.alarms["count"].astype(float)}
        if not self.config.feed:
            return counts
        false_counts = series.alarms["false"].sum(axis=1)
        return counts | {
            "delay": compute_mean(series.delays, axis=1),
            "missed": compute_mean(series.alarms["delays"] == MISSED, axis=1),
            "false_per_10000": divide_or_nan(1e4 * false_counts, self.config.drifts.stable_record_count),
        }

    def _mask_python_learners(self, values: Ints) -> Floats:
        """Set NaN for each `PythonLearner`, whose experts and state size are unknown."""
        learners = parse_learners(self.learners, allow_import_paths=True).values()
        return np.where([[isinstance(learner, PythonLearner)] for learner in learners], np.nan, values)


def select_common_measure(all_measures: Sequence[Measures]) -> str:
    """Return holdout accuracy if every case has a holdout, else prequential accuracy."""
    return "holdout_accuracy" if all(measures.config.holdout for measures in all_measures) else "accuracy"
