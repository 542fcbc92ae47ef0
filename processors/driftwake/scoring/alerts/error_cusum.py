"""Detects sustained changes in error rates, with one CUSUM over all of a learner's records and one per class.

A CUSUM keeps running totals and three candidate change points, each a copy of the totals at an earlier block.
The records before a change point are its reference, and those after it are its run. As in Page's test, a
change point advances to the current block whenever its run is too close to the mean, so it stops where a
change began. A likelihood-ratio test of the run against the reference then confirms the change.
"""

import math
from typing import ClassVar, NamedTuple

from driftwake.kernels import State, declare_float_array, inline_helper

OVERALL = 0  # the index of the CUSUM over all records; that of class c is c + 1

CURRENT, SMALL_RISE, LARGE_RISE, FALL = range(4)  # the running totals, then the change points
# MOMENT sums the errors' positions. OVERDISPERSION is their variance over that of independent errors, less 1.
# The last three fields are a StreamPosition.
RECORD_COUNT, ERROR_COUNT, MOMENT, OVERDISPERSION, POSITION, CORRECT_COUNT, TIME = range(_FIELD_COUNT := 7)

_RESIDUAL_DECAY = 0.75  # per block, so that a burst of errors over several blocks counts as one
_DISPERSION_HORIZON = 128  # blocks, for the exponential average in OVERDISPERSION
_MAX_Z_SCORE = 4.0  # larger residuals are clipped, or one real change would mask the next
_MAX_OVERDISPERSION = 10.0  # so that no history can disable detection


class StreamPosition(NamedTuple):
    """A learner's lifetime totals at one record, which are the same for every CUSUM."""

    record_count: int
    correct_count: int
    time: int


class ErrorCusum(State, frozen=True):
    """All of a learner's CUSUMs. In each method, `cusum` is the index of one and `point` a change point."""

    stored_names: ClassVar = {"totals": "tallies"}

    totals = declare_float_array("cusums", 4, _FIELD_COUNT)
    residuals = declare_float_array("cusums")

    def add_block(self, cusum: int, record_count: int, error_count: int, end: StreamPosition) -> float:
        """Add a block's counts, and return the mean error rate since the last reset."""
        current = self.totals[cusum, CURRENT]
        current[MOMENT] += error_count * (current[RECORD_COUNT] + record_count / 2)
        current[RECORD_COUNT] += record_count
        current[ERROR_COUNT] += error_count
        current[POSITION], current[CORRECT_COUNT], current[TIME] = end
        return current[ERROR_COUNT] / current[RECORD_COUNT]

    def update_dispersion(self, cusum: int, record_count: int, error_count: int, mean: float) -> None:
        if not 0 < mean < 1:
            return
        current = self.totals[cusum, CURRENT]
        variance, excess = 1 + current[OVERDISPERSION], error_count - record_count * mean
        z_squared = min(excess * excess / (record_count * mean * (1 - mean)), _MAX_Z_SCORE**2 * variance)
        z_score = math.copysign(math.sqrt(z_squared), excess)
        residual = _RESIDUAL_DECAY * self.residuals[cusum] + math.sqrt(1 - _RESIDUAL_DECAY**2) * z_score
        self.residuals[cusum] = residual
        change = (residual * residual - variance) * (1 / _DISPERSION_HORIZON)
        current[OVERDISPERSION] = min(current[OVERDISPERSION] + change, _MAX_OVERDISPERSION)

    def detect_change(self, cusum: int, point: int, mean: float, slack: float, threshold: float) -> bool:
        """Return whether the evidence for a change at `point` exceeds `threshold`.

        Advance `point` unless its run's error rate is beyond `mean + slack`. `slack` is negative for FALL.
        """
        current, reference = self.totals[cusum, CURRENT], self.totals[cusum, point]
        run_length = current[RECORD_COUNT] - reference[RECORD_COUNT]
        excess = current[ERROR_COUNT] - reference[ERROR_COUNT] - run_length * mean
        if (excess - run_length * slack) * slack <= 0:
            for field in range(_FIELD_COUNT):
                reference[field] = current[field]
            return False
        # Pearson's chi-square is an upper bound on the evidence, and it needs no logarithm.
        scaled_threshold = threshold * run_length * reference[RECORD_COUNT] * mean * (1 - mean)
        if excess * excess * current[RECORD_COUNT] <= scaled_threshold:
            return False
        return self.compute_evidence(cusum, point) > threshold

    def compute_evidence(self, cusum: int, point: int) -> float:
        """Return the log likelihood ratio for a change at `point`, divided by the reference's dispersion."""
        current, reference = self.totals[cusum, CURRENT], self.totals[cusum, point]
        run_length = current[RECORD_COUNT] - reference[RECORD_COUNT]
        run_errors = current[ERROR_COUNT] - reference[ERROR_COUNT]
        ratio = compute_log_ratio(reference[RECORD_COUNT], reference[ERROR_COUNT], run_length, run_errors)
        return ratio / (1 + max(reference[OVERDISPERSION], 0.0))

    def select_rise_point(self, cusum: int) -> int:
        """Return whichever of LARGE_RISE and SMALL_RISE has more evidence."""
        is_large = self.compute_evidence(cusum, LARGE_RISE) >= self.compute_evidence(cusum, SMALL_RISE)
        return LARGE_RISE if is_large else SMALL_RISE

    def get_error_before(self, cusum: int, point: int) -> float:
        return self.totals[cusum, point, ERROR_COUNT] / max(self.totals[cusum, point, RECORD_COUNT], 1.0)

    def get_error_after(self, cusum: int, point: int) -> float:
        current, reference = self.totals[cusum, CURRENT], self.totals[cusum, point]
        run_length = current[RECORD_COUNT] - reference[RECORD_COUNT]
        run_errors = current[ERROR_COUNT] - reference[ERROR_COUNT]
        return run_errors / run_length if run_length else self.get_error_before(cusum, point)

    def compute_trend(self, cusum: int) -> float:
        """Return the total rise of a least-squares line through the errors since the last reset."""
        current = self.totals[cusum, CURRENT]
        record_count = current[RECORD_COUNT]
        return 12 * (current[MOMENT] - current[ERROR_COUNT] * record_count / 2) / record_count**2

    def reset_reference(self, cusum: int, point: int) -> None:
        """Start a new reference, and keep only the overdispersion that was estimated at `point`."""
        overdispersion = self.totals[cusum, point, OVERDISPERSION]
        for slot in range(4):
            for field in (RECORD_COUNT, ERROR_COUNT, MOMENT):
                self.totals[cusum, slot, field] = 0.0
            self.totals[cusum, slot, OVERDISPERSION] = overdispersion
        self.residuals[cusum] = 0.0


@inline_helper
def compute_log_ratio(count: float, errors: float, later_count: float, later_errors: float) -> float:
    """Return the log likelihood ratio of two separate error rates against one pooled rate."""
    separate = _compute_log_likelihood(count, errors) + _compute_log_likelihood(later_count, later_errors)
    return separate - _compute_log_likelihood(count + later_count, errors + later_errors)


@inline_helper
def _compute_log_likelihood(count: float, errors: float) -> float:
    """Return the maximum Bernoulli log likelihood of `errors` in `count` records."""
    if not 0 < errors < count:
        return 0.0
    return errors * math.log(errors / count) + (count - errors) * math.log(1 - errors / count)
