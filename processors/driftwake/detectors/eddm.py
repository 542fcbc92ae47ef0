"""Early Drift Detection Method.

Baena-García, del Campo-Ávila, Fidalgo, Bifet, Gavaldà and Morales-Bueno (2006).
"""

import math
from typing import Annotated

from msgspec import Meta

from driftwake.detectors.base import DRIFT, STABLE, WARNING, DriftDetector
from driftwake.kernels import declare_float, declare_int


class Eddm(DriftDetector, frozen=True):
    """Signals when the distance between errors falls significantly below its maximum.

    It has many false positives on stationary input, so it is used to retrain learners and never for alerts.
    """

    warning: Annotated[float, Meta(gt=0, le=1, description="Warn below this ratio to the best score")] = 0.95
    drift: Annotated[float, Meta(gt=0, le=1, description="Drift below this ratio to the best score")] = 0.90
    warm_up: Annotated[int, Meta(ge=0, le=10**9, description="Records and errors before any signal")] = 30

    level = declare_int()
    last_error = declare_int()  # the `record_count` at the last error
    mean_gap = declare_float()
    gap_squares = declare_float()
    best_score = declare_float()

    def __post_init__(self) -> None:
        if self.drift > self.warning:
            raise ValueError(f"drift must not be above warning ({self.warning}), got {self.drift}")

    def update_level(self, is_error: bool) -> int:
        self.record_count += 1
        if not is_error:
            return self.level
        self.error_count += 1
        gap = self.record_count - self.last_error
        self.last_error = self.record_count
        deviation = gap - self.mean_gap
        self.mean_gap += deviation / self.error_count
        self.gap_squares += deviation * (gap - self.mean_gap)
        score = self.mean_gap + 2 * math.sqrt(self.gap_squares / self.error_count)

        self.level = STABLE
        if score > self.best_score:
            if self.record_count >= self.warm_up:
                self.best_score = score
        elif self.error_count > self.warm_up:
            if score / self.best_score < self.drift:
                self.record_count = self.error_count = self.last_error = 0
                self.mean_gap = self.gap_squares = self.best_score = 0.0
                return DRIFT
            if score / self.best_score < self.warning:
                self.level = WARNING
        return self.level
