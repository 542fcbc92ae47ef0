"""Hyperplane: a decision boundary that rotates with every record, and whose classes swap at each drift.

Hulten, Spencer and Domingos, "Mining time-changing data streams", KDD (2001).
"""

from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from driftwake.streams.generators.base import BooleanArray, Columns, Generator, Integers, Noise, Period, Seeds
from driftwake.streams.generators.features import Feature, UniformFeature

# After this many periods the weights retrace their path. Otherwise they would grow without bound in an
# unbounded stream, and the hyperplane would stop rotating.
_FORWARD_PERIODS = 100


class Hyperplane(Generator, frozen=True, kw_only=True):
    """Positive when sum(a * x) >= sum(a) / 2, and the reverse in the second concept."""

    period: Period = 1000
    noise: Noise = 0.05
    dimensions: Annotated[int, Meta(ge=1, le=2000, description="Number of features.")] = 10
    change: Annotated[float, Meta(ge=0, le=1000, description="Change of each weight per period.")] = 0.3
    turn: Annotated[float, Meta(ge=0, le=1, description="Reversal probability per period.")] = 0.1

    concept_count = 2
    drift_count = 2

    @property
    def features(self) -> dict[str, Feature]:
        return {f"x{index}": UniformFeature() for index in range(self.dimensions)}

    def compute_labels(
        self, columns: Columns, concepts: Integers, indexes: Integers, seeds: Seeds
    ) -> BooleanArray:
        total, threshold = np.zeros_like(columns["x0"]), np.zeros((len(indexes), 1))
        # Summed feature by feature: a matrix product would round differently for each batch size.
        weights = self.compute_weights(indexes, seeds)[:, :, None]
        for column, weight in zip(columns.values(), weights, strict=True):
            total += column * weight
            threshold += weight
        return (total >= threshold / 2) ^ (concepts == 1)

    def compute_weights(self, indexes: Integers, seeds: Seeds) -> NDArray[np.float64]:
        """Return a row per feature and a column per record index."""
        random = np.random.default_rng(seeds).random
        initial_weights = random((self.dimensions, 1))
        is_reversed = random((self.dimensions, _FORWARD_PERIODS + 1)) < [0.5] + [self.turn] * _FORWARD_PERIODS
        deltas = self.change * np.cumprod(np.where(is_reversed, -1, 1), axis=1)
        period_weights = initial_weights + np.cumsum(deltas, axis=1) - deltas
        turning_point = _FORWARD_PERIODS * self.period
        positions = turning_point - np.abs(indexes % (2 * turning_point) - turning_point)
        periods, offsets = np.divmod(positions, self.period)
        return period_weights.take(periods, axis=1) + deltas.take(periods, axis=1) * (offsets / self.period)
