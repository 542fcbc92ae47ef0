"""Drift Detection Method.

Gama, Medas, Castillo and Rodrigues, "Learning with Drift Detection" (2004).
"""

import math
from typing import Annotated

from msgspec import Meta

from driftwake.detectors.base import DRIFT, STABLE, WARNING, DriftDetector
from driftwake.kernels import declare_float


class Ddm(DriftDetector, frozen=True):
    """Signals when the cumulative error rate rises significantly above its minimum.

    The rate changes more slowly as records accumulate, so detection delay grows with the stable period.
    """

    warning: Annotated[float, Meta(gt=0, le=100, description="Standard deviations for a warning")] = 2.0
    drift: Annotated[float, Meta(gt=0, le=100, description="Standard deviations for a drift")] = 3.0
    warm_up: Annotated[int, Meta(ge=0, le=10**9, description="Records before any signal")] = 30

    best_rate = declare_float()
    best_deviation = declare_float()

    def __post_init__(self) -> None:
        if self.drift < self.warning:
            raise ValueError(f"drift must not be below warning ({self.warning}), got {self.drift}")

    def update_level(self, is_error: bool) -> int:
        self.record_count += 1
        self.error_count += is_error
        if self.record_count <= self.warm_up:
            return STABLE
        rate = self.error_count / self.record_count
        deviation = math.sqrt(rate * (1 - rate) / self.record_count)
        upper = rate + deviation
        if self.record_count == self.warm_up + 1 or upper <= self.best_rate + self.best_deviation:
            self.best_rate, self.best_deviation = rate, deviation
        if upper > self.best_rate + self.drift * self.best_deviation:
            self.record_count = self.error_count = 0
            return DRIFT
        return WARNING if upper > self.best_rate + self.warning * self.best_deviation else STABLE
