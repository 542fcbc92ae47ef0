"""Statistical tests of a claim, and the quantities that they test. A quantity has one value per trial."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftwake.kernels import Floats
from driftwake.streams.generators.base import BooleanArray
from driftwake.trials.analysis.measures import AlarmSeries, Measures
from driftwake.trials.analysis.statistics import Estimate, estimate_mean, estimate_proportion

HOLDS, FAILS, UNCLEAR = "holds", "fails", "unclear"


class ClaimRange(NamedTuple):
    """The open interval that contains a quantity if the claim is true."""

    low: float = -np.inf
    high: float = np.inf

    def __str__(self) -> str:
        if self.low == -self.high:
            return f"within ±{self.high:g}"
        return f"> {self.low:g}" if self.high == np.inf else f"< {self.high:g}"


class ClaimTest(NamedTuple):
    quantity: str
    actual: Estimate
    required: ClaimRange

    @property
    def verdict(self) -> str:
        """HOLDS if the confidence interval is inside the required range, and FAILS if it is outside."""
        low, high = self.required
        if low < self.actual.low and self.actual.high < high:
            return HOLDS
        return FAILS if self.actual.high <= low or self.actual.low >= high else UNCLEAR


class Claim(NamedTuple):
    text: str
    tests: Sequence[ClaimTest]


def check_mean(quantity: str, values: Floats, required: ClaimRange) -> ClaimTest:
    return ClaimTest(quantity, estimate_mean(values), required)


def check_proportion(quantity: str, outcomes: BooleanArray, required: ClaimRange) -> ClaimTest:
    return ClaimTest(f"{quantity}, % of trials", estimate_percentage(outcomes), required)


def estimate_percentage(outcomes: BooleanArray) -> Estimate:
    trial_count, *fractions = estimate_proportion(outcomes)
    return Estimate(trial_count, *(100 * fraction for fraction in fractions))


class CaseMeasures:
    """The measures of one case, by learner. Accuracy is in percent, and steps count from 1."""

    def __init__(self, measures: Measures) -> None:
        self._measures, self._get_index = measures, measures.learners.index
        self.drifts = measures.config.drifts

    def get_total(self, learner: str, measure: str) -> Floats:
        scale = 100 if "accuracy" in measure else 1
        return self._measures.totals[measure][:, self._get_index(learner)] * scale

    def get_holdout_curve(self, learner: str, *spans: tuple[int, int]) -> Floats:
        """Return holdout accuracy at the steps within the inclusive `spans`, or at all steps."""
        steps, values = self._measures.curves["holdout_accuracy"]
        spans = spans or ((1, steps[-1]),)
        is_selected = np.any([(steps >= first) & (steps <= last) for first, last in spans], axis=0)
        return 100 * values[:, self._get_index(learner)][:, is_selected]

    def compute_holdout_mean(self, learner: str, *spans: tuple[int, int]) -> Floats:
        return self.get_holdout_curve(learner, *spans).mean(axis=1)

    def compute_mean_gap(self, first: str, second: str) -> Floats:
        return np.abs(self.get_holdout_curve(first) - self.get_holdout_curve(second)).mean(axis=1)

    def compute_max_drop(self, learner: str, *spans: tuple[int, int]) -> Floats:
        return -np.diff(self.get_holdout_curve(learner, *spans), axis=1).min(axis=1)

    def has_recovered_within(self, learner: str, record_count: int) -> BooleanArray:
        """Count from the first drift."""
        return self._measures.recovery.recovery_records[:, self._get_index(learner), 0] <= record_count

    def get_alarm_series(self, learner: str, *, is_timer: bool = False) -> AlarmSeries:
        """Return the learner's first signal: EDDM's detections, or DWM's added experts."""
        candidates = self._measures.iterate_alarm_series()
        return next(
            series for series in candidates if (series.learner, series.is_timer) == (learner, is_timer)
        )
