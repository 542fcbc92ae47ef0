"""Distributions of generated features. The msgspec tags are stored in manifests and trial messages."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

Bound = Annotated[float, Meta(ge=-1e100, le=1e100)]
Weight = Annotated[float, Meta(ge=0, le=1e100)]


class UniformFeature(Struct, frozen=True, tag="Numeric"):
    """Uniform between `low` and `high`."""

    low: Bound = 0.0
    high: Bound = 1.0

    def __post_init__(self) -> None:
        if self.low > self.high:
            raise ValueError(f"low ({self.low:g}) must not exceed high ({self.high:g})")

    def sample_values(self, uniform: NDArray[np.float64]) -> NDArray[np.float64]:
        if self == UniformFeature():
            return uniform
        return uniform * (self.high - self.low) + self.low


class CategoricalFeature(Struct, frozen=True, tag="Nominal"):
    """One of `values`, drawn with relative `weights`. Samples are indexes into `values`."""

    values: tuple[str, ...]
    weights: tuple[Weight, ...]

    def __post_init__(self) -> None:
        if not any(self.weights):
            raise ValueError("at least one value needs a weight above 0")

    def sample_values(self, uniform: NDArray[np.float64]) -> NDArray[np.int32]:
        codes = np.zeros(uniform.shape, np.int32)
        for threshold in np.cumsum(self.weights)[:-1] / sum(self.weights):
            codes += uniform >= threshold
        return codes


Feature = UniformFeature | CategoricalFeature
