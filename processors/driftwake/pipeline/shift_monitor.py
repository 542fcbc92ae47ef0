"""Runs the shift kernel over a batch, and adds columns or emits an event whenever the kernel stops."""

import math
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from driftwake.kernels import Ints, Kernel, RowGroups
from driftwake.learners.base import REJECTED
from driftwake.models.encoding.usage import compute_fingerprints
from driftwake.models.events import build_shift_alert
from driftwake.pipeline.batch_result import BatchResult
from driftwake.scoring.shift.histograms import NOMINAL, NUMERIC, PREDICTION, ShiftArrays
from driftwake.scoring.shift.state import HISTOGRAMS, ShiftColumn, hash_column
from driftwake.serialization.row_kinds import Mask

_WINDOW_SCALE = 90  # with a window of this over threshold squared, the threshold is 6.7 standard errors

_Names = tuple[str, ...]


class ShiftMonitor:
    def __init__(self, learners: Iterable[str], threshold: float) -> None:
        self._learners, self._threshold = tuple(learners), threshold
        self._window_size = math.ceil(round(_WINDOW_SCALE / threshold**2, 6))
        self._kernel = Kernel(HISTOGRAMS)

    def __call__(self, results: BatchResult, times: Ints, repeats: Mask | None) -> None:
        """Append to `results.events`. `repeats` masks the rows whose features are already counted."""
        batch = results.batch
        columns, hashes, sources = _sort_columns(tuple(batch.numeric), tuple(batch.nominal), self._learners)
        nominal = np.empty((len(batch.nominal), len(batch)))
        for value_hashes, column in zip(nominal, batch.nominal.values(), strict=True):
            value_hashes[:] = np.array([*compute_fingerprints(column.names), np.nan]).take(column.codes)
        arrays, slots = (results.encoded.numeric, nominal, results.predictions), np.empty_like(hashes)
        io = ShiftArrays(*arrays, hashes, sources, slots, times, self._threshold, self._window_size)

        def on_kernel_stop(model_index: int, row: int) -> None:
            model = results.models[model_index]
            if model.shift.buffer["has_pending_event"]:
                results.events.append((row, build_shift_alert(results.keys[model_index], model)))
            else:
                is_missing = np.isnan(np.concatenate([array[:, row] for array in arrays]))
                model.shift.add_columns(columns[index] for index in np.flatnonzero(~is_missing))

        is_skipped = results.labels == REJECTED
        if repeats is not None:
            is_skipped |= repeats
        self._kernel(io, results.handles[-1], _exclude_rows(results.groups, is_skipped), on_kernel_stop)


@lru_cache(maxsize=16)
def _sort_columns(numeric: _Names, nominal: _Names, learners: _Names) -> tuple[list[ShiftColumn], Ints, Ints]:
    """Return the columns, their hashes in ascending order, and the index of each hash within its kind."""
    names_by_kind = {NUMERIC: numeric, NOMINAL: nominal, PREDICTION: learners}
    columns = [(kind, name) for kind, names in names_by_kind.items() for name in names]
    hashes = np.fromiter(map(hash_column, columns), np.int64)
    sources = np.array([index for names in names_by_kind.values() for index in range(len(names))], np.int64)
    order = np.argsort(hashes)
    return columns, hashes[order], sources[order]


def _exclude_rows(groups: RowGroups, is_skipped: Mask) -> RowGroups:
    if not is_skipped.any():
        return groups
    is_retained = ~is_skipped[groups.order]
    offsets = np.concatenate([[0], np.cumsum(is_retained)])
    return RowGroups(groups.order[is_retained], offsets[groups.starts], offsets[groups.ends])
