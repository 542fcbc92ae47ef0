"""STAGGER: three abrupt concepts over three nominal features.

Schlimmer and Granger, "Incremental learning from noisy data", Machine Learning 1 (1986).
"""

import numpy as np

from driftwake.streams.generators.base import BooleanArray, Columns, Generator, Integers, Period, Seeds
from driftwake.streams.generators.features import CategoricalFeature

_EQUAL_WEIGHTS = (1.0, 1.0, 1.0)
_FEATURES = {
    "size": CategoricalFeature(("small", "medium", "large"), _EQUAL_WEIGHTS),
    "color": CategoricalFeature(("red", "green", "blue"), _EQUAL_WEIGHTS),
    "shape": CategoricalFeature(("circle", "square", "triangle"), _EQUAL_WEIGHTS),
}


class Stagger(Generator, frozen=True, kw_only=True):
    """Positive when small and red; then when green or a circle; then when medium or large."""

    period: Period = 40

    features = _FEATURES
    concept_count = 3

    def compute_labels(
        self, columns: Columns, concepts: Integers, indexes: Integers, seeds: Seeds
    ) -> BooleanArray:
        def has_value(feature: str, value: str) -> BooleanArray:
            return columns[feature] == _FEATURES[feature].values.index(value)

        is_small_and_red = has_value("size", "small") & has_value("color", "red")
        is_green_or_circle = has_value("color", "green") | has_value("shape", "circle")
        return np.choose(concepts, (is_small_and_red, is_green_or_circle, ~has_value("size", "small")))
