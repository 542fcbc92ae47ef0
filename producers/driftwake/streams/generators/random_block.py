"""Random numbers addressed by record index, so that no record depends on batch boundaries."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

# The stride of NumPy's own `jumped`: lanes that are a power of two apart would be correlated.
_LANE_STRIDE = 0x9E3779B97F4A7C15F39CC0605CEDC835


class RandomStreamId(IntEnum):
    """Independent random sequences, so that sampling a holdout cannot change the training records."""

    TRAINING = 0
    HOLDOUT = 1
    CONCEPT = 2


class RandomBlock:
    """`sample_count` uniform numbers per record index, in any number of independent lanes."""

    def __init__(self, seeds: np.random.SeedSequence, indexes: NDArray[np.int64], sample_count: int) -> None:
        self._bit_generator = np.random.PCG64DXSM(seeds)
        self._initial_state = self._bit_generator.state
        self.indexes = indexes
        self._sample_count = sample_count
        starts = np.flatnonzero(np.diff(indexes, prepend=-2) != 1).tolist()
        self._runs = list(zip(starts, [*starts[1:], len(indexes)], strict=False))

    def draw_lane(self, lane: int) -> NDArray[np.float64]:
        values = np.empty((len(self.indexes), self._sample_count))
        random = np.random.Generator(self._bit_generator).random
        for start, stop in self._runs:
            self._bit_generator.state = self._initial_state
            self._bit_generator.advance(lane * _LANE_STRIDE + int(self.indexes[start]) * self._sample_count)
            random(out=values[start:stop])
        return values
