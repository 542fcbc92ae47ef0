"""Runs a drift detector without a learner."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftwake.detectors.base import DriftDetector
from driftwake.kernels import Buffer, Ints, Kernel, RowGroups, State


class DetectorArrays(NamedTuple):
    errors: NDArray[np.bool_]
    levels: NDArray[np.int8]


class DetectorKernel(State, frozen=True):
    detector: DriftDetector

    def process_rows(self, io: DetectorArrays, rows: Ints) -> int:
        for row in rows:
            io.levels[row] = self.detector.update_level(io.errors[row])
        return len(rows)


class DetectorRunner:
    """Holds one detector's state between calls."""

    def __init__(self, detector: DriftDetector, saved_state: bytes | None = None) -> None:
        self._detector, state = detector, DetectorKernel(detector)
        self._kernel = Kernel(state)
        self._buffer = Buffer(state, ()) if saved_state is None else Buffer.from_bytes(state, (), saved_state)
        self._single_row = DetectorArrays(np.zeros(1, bool), np.zeros(1, np.int8))
        self._run_single_row = self._kernel.bind_single_row(self._single_row, self._buffer.handle)

    def __reduce__(self) -> tuple[type[Self], tuple[DriftDetector, bytes]]:
        """The kernel is bound to raw addresses, so a copy is rebuilt from the serialized state."""
        return type(self), (self._detector, self._buffer.to_bytes())

    def update_one(self, error: bool) -> int:
        self._single_row.errors[0] = error
        self._run_single_row()
        return int(self._single_row.levels[0])

    def update_many(self, errors: ArrayLike) -> NDArray[np.int8]:
        flags = np.array(errors, bool).ravel()
        arrays = DetectorArrays(flags, np.empty(len(flags), np.int8))
        groups = RowGroups(np.arange(len(flags)), np.array([0]), np.array([len(flags)]))
        self._kernel(arrays, np.array([self._buffer.handle]), groups)
        return arrays.levels
