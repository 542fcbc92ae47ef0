"""The base class of generators, which define features and a labelling rule per concept."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from driftwake.streams.generators.features import Feature

MAX_RECORDS = 10**15

Period = Annotated[int, Meta(ge=1, le=MAX_RECORDS, description="Records from one drift to the next.")]
Start = Annotated[int, Meta(ge=0, le=MAX_RECORDS, description="Records before the first drift; 0: period.")]
Width = Annotated[int, Meta(ge=1, le=MAX_RECORDS, description="Drift duration in records; 1 is abrupt.")]
Noise = Annotated[float, Meta(ge=0, le=1, description="Fraction of training labels that are flipped.")]

Columns = Mapping[str, NDArray]
Integers = NDArray[np.int64]
BooleanArray = NDArray[np.bool_]
Seeds = np.random.SeedSequence


class Generator(Struct, frozen=True, kw_only=True, tag_field="name", tag=str.lower):
    period: Period
    start: Start = 0
    width: Width = 1
    noise: Noise = 0.0

    def __post_init__(self) -> None:
        if self.width > self.period:
            raise ValueError(f"width ({self.width}) must not exceed period ({self.period})")

    @property
    def features(self) -> Mapping[str, Feature]:
        raise NotImplementedError

    @property
    def concept_count(self) -> int:
        """The number of concepts, which occur in order and then repeat."""
        raise NotImplementedError

    @property
    def drift_count(self) -> int:
        """The number of drifts in the paper's experiment."""
        return self.concept_count - 1

    @property
    def length(self) -> int:
        return (self.start or self.period) + self.drift_count * self.period

    def compute_labels(
        self, columns: Columns, concepts: Integers, indexes: Integers, seeds: Seeds
    ) -> BooleanArray:
        """Return the noise-free labels. The arrays have a row per record index; `concepts` broadcasts."""
        raise NotImplementedError
