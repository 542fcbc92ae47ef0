"""Adaptive windowing (ADWIN).

Bifet and Gavaldà, "Learning from Time-Changing Data with Adaptive Windowing" (2007).
"""

import math
from typing import Annotated, ClassVar

from msgspec import Meta

from driftwake.detectors.base import DRIFT, STABLE, WARNING, DriftDetector
from driftwake.kernels import declare_int, declare_int_array, inline_helper

_MAX_LEVELS = 40  # a bucket of level k holds 2^k records
_MAX_BUCKETS = 5  # per level; one more merges the oldest two
_MIN_SIDE = 5  # records on either side of a cut
_WARM_UP_RECORDS = 10


class Adwin(DriftDetector, frozen=True):
    """Tests many cut points in a window of errors, and signals when the error rates of two sides differ.

    A decrease clears the window without a signal, because a model that improves should be retained. The
    published method has no warning level; this one applies the same test at the `warning` significance.
    """

    warning: Annotated[float, Meta(ge=1e-300, lt=1, description="Significance level of a warning")] = 0.2
    drift: Annotated[float, Meta(ge=1e-300, lt=1, description="Significance level of a drift")] = 0.002
    clock: Annotated[int, Meta(ge=1, le=10**9, description="Records between tests")] = 32

    stored_names: ClassVar = {
        "untested_count": "untested",
        "level_count": "levels",
        "bucket_counts": "filled",
    }

    max_levels = _MAX_LEVELS
    max_buckets = _MAX_BUCKETS

    signal = declare_int()
    untested_count = declare_int()
    level_count = declare_int(at_most="max_levels")
    bucket_counts = declare_int_array(_MAX_LEVELS, at_most="max_buckets")
    buckets = declare_int_array(_MAX_LEVELS, _MAX_BUCKETS)  # the error count of each bucket, oldest first

    def __post_init__(self) -> None:
        if self.drift > self.warning:
            raise ValueError(f"drift must not be above warning ({self.warning}), got {self.drift}")

    def update_level(self, is_error: bool) -> int:
        self.insert_bucket(int(is_error))
        self.untested_count += 1
        if self.untested_count >= self.clock:
            self.untested_count = 0
            if self.record_count > _WARM_UP_RECORDS:
                return self.test_cuts()
        return self.signal

    def insert_bucket(self, error_count: int) -> None:
        self.record_count += 1
        self.error_count += error_count
        for level in range(_MAX_LEVELS):
            buckets, bucket_count = self.buckets[level], self.bucket_counts[level]
            if bucket_count < _MAX_BUCKETS:
                buckets[bucket_count], self.bucket_counts[level] = error_count, bucket_count + 1
                self.level_count = max(self.level_count, level + 1)
                return
            merged = buckets[0] + buckets[1]
            for bucket in range(_MAX_BUCKETS - 2):
                buckets[bucket] = buckets[bucket + 2]
            buckets[_MAX_BUCKETS - 2], buckets[_MAX_BUCKETS - 1] = error_count, 0
            self.bucket_counts[level], error_count = _MAX_BUCKETS - 1, merged

    def test_cuts(self) -> int:
        mean, test_count = self.error_count / self.record_count, 2 * math.log(self.record_count)
        variance = mean * (1 - mean)
        drift_log, warning_log = math.log(test_count / self.drift), math.log(test_count / self.warning)
        self.signal, old_count, old_errors = STABLE, 0, 0
        for level in range(self.level_count - 1, -1, -1):
            for bucket in range(self.bucket_counts[level]):
                old_count += 1 << level
                old_errors += self.buckets[level, bucket]
                new_count = self.record_count - old_count
                if min(old_count, new_count) < _MIN_SIDE:
                    continue
                rise = (self.error_count - old_errors) / new_count - old_errors / old_count
                noise = 1 / (old_count - _MIN_SIDE + 1) + 1 / (new_count - _MIN_SIDE + 1)
                if not _exceeds_bound(abs(rise), noise * warning_log, variance):
                    continue
                if _exceeds_bound(abs(rise), noise * drift_log, variance):
                    self.clear_window()
                    return DRIFT if rise > 0 else STABLE
                if rise > 0:
                    self.signal = WARNING
        return self.signal

    def clear_window(self) -> None:
        for level in range(self.level_count):
            self.bucket_counts[level] = 0
            for bucket in range(_MAX_BUCKETS):
                self.buckets[level, bucket] = 0
        self.signal = self.record_count = self.error_count = self.level_count = 0


@inline_helper
def _exceeds_bound(difference: float, noise: float, variance: float) -> bool:
    """Bernstein's bound."""
    return difference > math.sqrt(2 * noise * variance) + 2 / 3 * noise
