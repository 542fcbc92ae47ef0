"""SEA: an abruptly changing threshold on the sum of two features. The third feature is irrelevant.

Street and Kim, "A streaming ensemble algorithm (SEA) for large-scale classification", KDD (2001).
"""

from typing import Annotated

import numpy as np
from msgspec import Meta

from driftwake.streams.generators.base import BooleanArray, Columns, Generator, Integers, Noise, Period, Seeds
from driftwake.streams.generators.features import UniformFeature

Thresholds = Annotated[
    tuple[Annotated[float, Meta(ge=0, le=20)], ...],
    Meta(min_length=1, max_length=1000, description="The threshold of each concept."),
]


class Sea(Generator, frozen=True, kw_only=True):
    """Positive when x0 + x1 is at most the concept's threshold."""

    period: Period = 12_500
    noise: Noise = 0.1
    thresholds: Thresholds = (8.0, 9.0, 7.0, 9.5)

    features = dict.fromkeys(("x0", "x1", "x2"), UniformFeature(0.0, 10.0))

    @property
    def concept_count(self) -> int:
        return len(self.thresholds)

    def compute_labels(
        self, columns: Columns, concepts: Integers, indexes: Integers, seeds: Seeds
    ) -> BooleanArray:
        return columns["x0"] + columns["x1"] <= np.take(self.thresholds, concepts)
