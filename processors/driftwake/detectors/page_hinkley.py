"""The Page-Hinkley test.

Page, "Continuous Inspection Schemes" (1954); Hinkley, "Inference about the Change-Point from Cumulative Sum
Tests" (1971).
"""

from typing import Annotated, ClassVar

from msgspec import Meta

from driftwake.detectors.base import DRIFT, STABLE, WARNING, DriftDetector
from driftwake.kernels import declare_float


class PageHinkley(DriftDetector, frozen=True):
    """Sums the errors' deviations from their mean, and signals when the sum is `threshold` above its minimum.

    The published test has no warning level. This one has, so that a replacement model can start training.
    """

    warning: Annotated[float, Meta(gt=0, le=1, description="Warn at this fraction of threshold")] = 0.5
    threshold: Annotated[float, Meta(gt=0, le=1e9, description="Excess error count for a drift")] = 50.0
    delta: Annotated[float, Meta(ge=0, le=1, description="Tolerated rise in the error rate")] = 0.005
    alpha: Annotated[float, Meta(gt=0, le=1, description="Decay factor of the sum, per record")] = 0.9999
    warm_up: Annotated[int, Meta(ge=0, le=10**9, description="Records before any signal")] = 30

    stored_names: ClassVar = {"min_excess": "lowest"}

    excess = declare_float()
    min_excess = declare_float()

    def update_level(self, is_error: bool) -> int:
        self.record_count += 1
        self.error_count += is_error
        self.excess = self.alpha * self.excess + (
            is_error - self.error_count / self.record_count - self.delta
        )
        self.min_excess = min(self.min_excess, self.excess)
        if self.record_count < self.warm_up:
            return STABLE
        if self.excess - self.min_excess > self.threshold:
            self.record_count = self.error_count = 0
            self.excess = self.min_excess = 0.0
            return DRIFT
        return WARNING if self.excess - self.min_excess > self.warning * self.threshold else STABLE
