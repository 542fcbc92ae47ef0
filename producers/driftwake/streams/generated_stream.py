"""A generated stream: a generator, a schedule and a seed. Any record can be computed from its index."""

from collections.abc import Iterator
from itertools import count
from typing import Annotated, Self

import numpy as np
from msgspec import Meta, Struct, field
from msgspec.structs import replace
from numpy.typing import ArrayLike, NDArray

from driftwake.core.errors import InputError
from driftwake.records.batch import Batch, DictionaryColumn
from driftwake.streams.concept_schedule import ConceptSchedule
from driftwake.streams.generators import AnyGenerator
from driftwake.streams.generators.base import BooleanArray, Columns, Integers, Seeds
from driftwake.streams.generators.features import CategoricalFeature
from driftwake.streams.generators.random_block import RandomBlock, RandomStreamId
from driftwake.streams.rate_schedule import RateSchedule

_CLASS_NAMES = ("0", "1")
_TRANSITION_LANE, _NOISE_LANE, _CLASS_LANE, _FIRST_FEATURE_LANE = range(4)
_MAX_SAMPLING_ATTEMPTS = 5000


class GeneratedStream(Struct, frozen=True, kw_only=True):
    """Manifests and trial messages store the encoded field names of this struct and of those in it."""

    name: str
    generator: AnyGenerator
    schedule: ConceptSchedule
    length: Annotated[int, Meta(ge=0)] | None  # None if unbounded
    seed: Annotated[int, Meta(ge=0)] = 0
    # The feeds of a scenario share one seed; this index makes their records independent.
    feed_index: Annotated[int, Meta(ge=0)] = field(default=0, name="place")
    rate_schedule: RateSchedule | None = field(default=None, name="pace")
    repeats: bool = False  # whether rate-limited playback continues beyond `length`

    def __post_init__(self) -> None:
        if (concept := max(phase.concept for phase in self.schedule.phases)) >= self.generator.concept_count:
            raise ValueError(f"concept must be below {self.generator.concept_count}, not {concept}")

    def reseed_for_trial(self, trial_index: int) -> Self:
        return replace(self, seed=derive_trial_seed(self.seed, trial_index))

    def find_drifts(self) -> Integers:
        """Return the zero-based index of the first record of each true drift."""
        if self.length is None:
            raise InputError(f"{self.name} is endless, so its drifts cannot be listed; give a count")
        return self.schedule.find_drifts(self.length)

    def read_batches(self, size: int) -> Iterator[Batch]:
        for start in count(0, size) if self.length is None else range(0, self.length, size):
            stop = start + size if self.length is None else min(start + size, self.length)
            yield self._generate_batch(np.arange(start, stop), 1, RandomStreamId.TRAINING)

    def generate_holdout(self, indexes: ArrayLike, sample_count: int) -> Batch:
        """Return `sample_count` new, noise-free records from the distribution at each of `indexes`."""
        return self._generate_batch(np.asarray(indexes, np.int64), sample_count, RandomStreamId.HOLDOUT)

    def _derive_seeds(self, stream_id: RandomStreamId) -> Seeds:
        return np.random.SeedSequence(self.seed, spawn_key=(self.feed_index, stream_id))

    def _generate_batch(self, indexes: Integers, sample_count: int, stream_id: RandomStreamId) -> Batch:
        random = RandomBlock(self._derive_seeds(stream_id), indexes, sample_count)
        scheduled_phases, probabilities = self.schedule.find_phases(indexes)
        phase_indexes = scheduled_phases[:, None]
        if (probabilities < 1).any():
            uses_previous = random.draw_lane(_TRANSITION_LANE) >= probabilities[:, None]
            phase_indexes = (phase_indexes - uses_previous) % len(self.schedule.phases)
        columns, is_positive = self._sample_balanced(random, phase_indexes)
        noise = np.array([phase.noise for phase in self.schedule.phases], np.float64)[phase_indexes]
        if stream_id is RandomStreamId.TRAINING and noise.any():
            is_positive ^= random.draw_lane(_NOISE_LANE) < noise
        numeric, nominal = {}, {}
        for name, feature in self.generator.features.items():
            if isinstance(feature, CategoricalFeature):
                nominal[name] = DictionaryColumn(columns[name].ravel(), feature.values)
            else:
                numeric[name] = columns[name].ravel()
        labels = DictionaryColumn(is_positive.ravel().astype(np.int32), _CLASS_NAMES)
        concept_ids = self.schedule.compute_distribution_ids()[scheduled_phases].repeat(sample_count)
        return Batch(numeric, nominal, labels, concepts=concept_ids)

    def _sample_balanced(self, random: RandomBlock, phase_indexes: Integers) -> tuple[Columns, BooleanArray]:
        """In a phase that sets `balance`, draw the class first and the features by rejection sampling."""
        columns, is_positive = self._sample_records(0, random, phase_indexes)
        balance = np.array([phase.balance for phase in self.schedule.phases], np.float64)[phase_indexes]
        if np.isnan(balance).all():
            return columns, is_positive
        target_labels = np.where(np.isnan(balance), is_positive, random.draw_lane(_CLASS_LANE) < balance)
        is_rejected = is_positive != target_labels
        for attempt in range(1, _MAX_SAMPLING_ATTEMPTS):
            if not is_rejected.any():
                return columns, target_labels
            resampled, is_positive = self._sample_records(attempt, random, phase_indexes)
            for name, column in columns.items():
                np.copyto(column, resampled[name], where=is_rejected)
            is_rejected &= is_positive != target_labels
        raise InputError(f"{self.name}: one class is too rare in this concept to reach the requested balance")

    def _sample_records(
        self, attempt: int, random: RandomBlock, phase_indexes: Integers
    ) -> tuple[Columns, BooleanArray]:
        features = self.generator.features
        columns: dict[str, NDArray] = {}
        lanes = count(_FIRST_FEATURE_LANE + attempt * len(features))
        for name, feature in features.items():
            uniform = random.draw_lane(next(lanes))
            columns[name] = feature.sample_values(uniform)
            for index, phase in enumerate(self.schedule.phases):
                if name in phase.features and (is_in_phase := phase_indexes == index).any():
                    override = phase.features[name].sample_values(uniform)
                    columns[name] = np.where(is_in_phase, override, columns[name])
        concepts = np.take([phase.concept for phase in self.schedule.phases], phase_indexes)
        seeds = self._derive_seeds(RandomStreamId.CONCEPT)
        return columns, self.generator.compute_labels(columns, concepts, random.indexes, seeds)


def derive_trial_seed(seed: int, trial: int) -> int:
    """Return the seed of one trial. Unlike with `seed + trial`, consecutive seeds share no trial."""
    word = np.random.SeedSequence(seed, spawn_key=(trial,)).generate_state(1, np.uint64)[0]
    return int(word) >> 11  # 53 bits, which every JSON parser represents exactly
