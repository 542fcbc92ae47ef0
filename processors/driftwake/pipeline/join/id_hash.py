"""A 128-bit hash of record ids. Hashes are stored in checkpoints, so the function must never change."""

from typing import Any

import numpy as np

from driftwake.core.jit import jit_helper, jit_kernel
from driftwake.kernels import Ints
from driftwake.records.binary_columns import BinaryArrays, StringColumn

_MULTIPLIERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)


def hash_ids(ids: StringColumn) -> Ints:
    """Return two 64-bit words per id.

    A hashing library would be called for each id, which costs more than the rest of the join.
    """
    hashes = np.empty((len(ids), 2), np.uint64)
    _fill_hashes(ids.kernel_arrays, hashes)
    return hashes.view(np.int64)


@jit_kernel
def _fill_hashes(ids: BinaryArrays, hashes: Any) -> None:
    for row in range(len(hashes)):
        start, size = ids.starts[row], ids.sizes[row]
        high, low = _MULTIPLIERS[1] + np.uint64(size), _MULTIPLIERS[0]
        for offset in range(start, start + size):
            byte = np.uint64(ids.data[offset])
            high, low = _mix_bits(high ^ byte, _MULTIPLIERS[0]), _mix_bits(low + byte, _MULTIPLIERS[1])
        hashes[row, 0], hashes[row, 1] = high, _mix_bits(low, _MULTIPLIERS[0])


@jit_helper
def _mix_bits(value: Any, multiplier: Any) -> Any:
    value *= multiplier
    return value ^ (value >> np.uint64(32))
