"""Maps each record index of a generator or a scenario to its concept."""

from typing import Annotated, Self

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from driftwake.streams.generators.base import Generator, Integers, Noise, Period, Start, Width
from driftwake.streams.generators.features import Feature

Balance = Annotated[float, Meta(ge=0, le=1, description="Fraction of records whose clean label is positive.")]


class Phase(Struct, frozen=True, omit_defaults=True):
    """`length` records of one distribution, which replaces the previous one over `width` records."""

    concept: Annotated[int, Meta(ge=0)]
    length: Period
    width: Width = 1
    noise: Noise = 0.0
    balance: Balance | None = None
    features: dict[str, Feature] = {}  # overrides of the generator's features

    @property
    def distribution(self) -> tuple:
        return self.concept, self.noise, self.balance, frozenset(self.features.items())


class ConceptSchedule(Struct, frozen=True):
    """A cycle of phases. A nonzero `start` overrides the length of the first phase in the first cycle."""

    phases: Annotated[tuple[Phase, ...], Meta(min_length=1)]
    start: Start = 0

    @classmethod
    def from_generator(cls, generator: Generator) -> Self:
        phases = (
            Phase(concept, generator.period, generator.width, generator.noise)
            for concept in range(generator.concept_count)
        )
        return cls(tuple(phases), generator.start)

    def compute_distribution_ids(self) -> Integers:
        """Return an id per phase: its concept, or an unused id for each further variant of that concept."""
        ids: dict[tuple, int] = {}
        unused_id = max(phase.concept for phase in self.phases) + 1
        for phase in self.phases:
            if phase.distribution not in ids:
                is_variant = phase.concept in ids.values()
                ids[phase.distribution] = unused_id if is_variant else phase.concept
                unused_id += is_variant
        return np.array([ids[phase.distribution] for phase in self.phases])

    def find_phases(self, record_indexes: Integers) -> tuple[Integers, NDArray[np.float64]]:
        """Return each record's phase index, and the probability of using that phase and not the previous."""
        starts = self._phase_starts
        cycles, positions = np.divmod(np.maximum(record_indexes + self._skipped_count, 0), starts[-1])
        phase_indexes = np.searchsorted(starts, positions, side="right") - 1
        widths = np.take([phase.width for phase in self.phases], phase_indexes)
        probabilities = (positions - starts[phase_indexes] + 1) / widths
        probabilities[(cycles == 0) & (phase_indexes == 0)] = 1
        return phase_indexes, np.minimum(probabilities, 1)

    def find_drifts(self, length: int) -> Integers:
        """Return the index of the first record of each drift. A gradual drift counts once, at its start."""
        starts, ids = self._phase_starts, self.compute_distribution_ids()
        changes = starts[:-1][ids != np.roll(ids, 1)]
        cycle_starts = np.arange(0, length + self._skipped_count, starts[-1])
        positions = (cycle_starts[:, None] + changes).ravel()
        record_indexes = positions[positions > 0] - self._skipped_count
        return record_indexes[record_indexes < length]

    @property
    def _phase_starts(self) -> Integers:
        return np.cumsum([0, *(phase.length for phase in self.phases)])

    @property
    def _skipped_count(self) -> int:
        """The number of records by which `start` shortens the first phase; negative if it extends it."""
        return self.phases[0].length - self.start if self.start else 0
