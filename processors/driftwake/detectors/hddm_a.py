"""Drift detection by Hoeffding's bound on moving averages (HDDM-A).

Frías-Blanco, del Campo-Ávila, Ramos-Jiménez, Morales-Bueno, Ortiz-Díaz and Caballero-Mota, "Online and
Non-Parametric Drift Detection Methods Based on Hoeffding's Bounds" (2015).
"""

import math
from typing import Annotated

from msgspec import Meta

from driftwake.detectors.base import DRIFT, STABLE, WARNING, DriftDetector
from driftwake.kernels import declare_float, declare_int


class HddmA(DriftDetector, frozen=True):
    """Signals when the error rate has risen since the cut point, at which its upper bound was minimal."""

    warning: Annotated[float, Meta(ge=1e-300, lt=1, description="Significance level of a warning")] = 0.005
    drift: Annotated[float, Meta(ge=1e-300, lt=1, description="Significance level of a drift")] = 0.001

    cut = declare_int()  # the `record_count` at the cut point
    rate_at_cut = declare_float()
    bound_at_cut = declare_float()

    def __post_init__(self) -> None:
        if self.drift > self.warning:
            raise ValueError(f"drift must not be above warning ({self.warning}), got {self.drift}")

    @property
    def bound_scale(self) -> float:
        return math.log(1 / self.drift) / 2

    @property
    def warning_scale(self) -> float:
        return math.log(2 / self.warning) / 2

    @property
    def drift_scale(self) -> float:
        return math.log(2 / self.drift) / 2

    def update_level(self, is_error: bool) -> int:
        self.record_count += 1
        self.error_count += is_error
        rate = self.error_count / self.record_count
        bound = rate + math.sqrt(self.bound_scale / self.record_count)
        if self.record_count == 1 or bound <= self.bound_at_cut:
            self.cut, self.rate_at_cut, self.bound_at_cut = self.record_count, rate, bound
            return STABLE
        # The rise is never negative here, since the bound has grown while its margin shrank.
        rise = rate - self.rate_at_cut
        statistic = rise**2 * self.cut * self.record_count / (self.record_count - self.cut)
        if statistic >= self.drift_scale:
            self.record_count = self.error_count = 0
            return DRIFT
        return WARNING if statistic >= self.warning_scale else STABLE
