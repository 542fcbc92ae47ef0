"""Sine1g: a sine boundary whose classes swap gradually.

Baena-García and others, "Early drift detection method", ECML PKDD workshop on data streams (2006).
"""

import numpy as np

from driftwake.streams.generators.base import (
    BooleanArray,
    Columns,
    Generator,
    Integers,
    Period,
    Seeds,
    Start,
    Width,
)
from driftwake.streams.generators.features import UniformFeature


class Sine1g(Generator, frozen=True, kw_only=True):
    """Positive when y < sin(x), and the reverse in the second concept."""

    period: Period = 350
    start: Start = 150
    width: Width = 200

    features = dict.fromkeys(("x", "y"), UniformFeature())
    concept_count = 2

    def compute_labels(
        self, columns: Columns, concepts: Integers, indexes: Integers, seeds: Seeds
    ) -> BooleanArray:
        return (columns["y"] < np.sin(columns["x"])) ^ (concepts == 1)
