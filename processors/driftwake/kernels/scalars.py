"""Reads the same scalars from many buffers in one call. Python would take up to 1 µs for each buffer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftwake.kernels.kernel import Kernel, RowGroups
from driftwake.kernels.layout import get_scalar_dtype
from driftwake.kernels.prefetch import load_word
from driftwake.kernels.state import Ints, State


class _ScalarArrays(NamedTuple):
    handles: Ints
    offsets: Ints  # of each scalar, in words
    words: Ints  # buffers x scalars


class _ScalarReader(State, frozen=True):
    def process_rows(self, io: _ScalarArrays, rows: Ints) -> int:
        start = load_word(io.handles[rows[0]] + 8)
        for scalar in range(len(io.offsets)):
            io.words[rows[0], scalar] = load_word(start + 8 * io.offsets[scalar])
        return 1


def read_scalars(state: State, handles: Ints, paths: Sequence[str]) -> NDArray[np.void]:
    """Return a structured array with one element per handle and one field per dotted path in `paths`."""
    dtype, rows = get_scalar_dtype(state), np.arange(len(handles))
    offsets = np.array([(dtype.names or ()).index(path) for path in paths], np.int64)
    words = np.empty((len(handles), len(paths)), np.int64)
    Kernel(_ScalarReader())(_ScalarArrays(handles, offsets, words), handles, RowGroups(rows, rows, rows + 1))
    return words.ravel().view([(path, dtype[path]) for path in paths])
