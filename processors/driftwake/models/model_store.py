"""Models by key, with the buffer handles that let one kernel call process many models."""

from collections.abc import Callable, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from driftwake.kernels import Ints, RowGroups
from driftwake.models.model import Model
from driftwake.records.batch import MISSING, Batch, DictionaryColumn

# Rows of `ModelGroups.handles`. Each learner has a state row and a score row, and the last row is for shift.
SYMBOL_HANDLES, BASELINE_HANDLES, STATE_HANDLES, SCORE_HANDLES = 0, 1, slice(2, -1, 2), slice(3, -1, 2)


class ModelGroups(NamedTuple):
    """The models that have rows in one batch."""

    keys: Sequence[str]
    models: Sequence[Model]
    handles: Ints  # buffers x models
    groups: RowGroups
    rejected_rows: Ints  # rows with a new key that would exceed `max_models`


class ModelStore:
    def __init__(self, learner_count: int, max_models: int) -> None:
        self.models: dict[str, Model] = {}
        self._max_models = max_models
        self._slots: dict[str, int] = {}
        self._free_slots: list[int] = []
        self._keys = np.empty(1, object)
        self._models = np.empty(1, object)
        self._is_changed = np.zeros(1, bool)
        self._handles = np.zeros((3 + 2 * learner_count, 1), np.int64)

    def add_model(self, key: str, model: Model) -> None:
        if key not in self._slots:
            self._slots[key] = self._free_slots.pop() if self._free_slots else len(self._slots)
        slot = self._slots[key]
        if slot == len(self._keys):
            self._keys, self._models, self._is_changed, self._handles = (
                np.concatenate([array, np.zeros_like(array)], axis=-1)
                for array in (self._keys, self._models, self._is_changed, self._handles)
            )
        self._keys[slot] = key
        self._models[slot] = self.models[key] = model
        buffers = (model.vocabulary.symbol_table, *model.iterate_buffers(), model.shift.buffer)
        self._handles[:, slot] = [buffer.handle for buffer in buffers]

    def remove_model(self, key: str) -> Model:
        slot = self._slots.pop(key)
        self._free_slots.append(slot)
        self._models[slot], self._is_changed[slot] = None, False
        return self.models.pop(key)

    def drain_changed_keys(self) -> list[str]:
        """Return the keys that have had rows since the last call."""
        keys = self._keys[self._is_changed].tolist()
        self._is_changed[:] = False
        return keys

    def group_rows(self, batch: Batch, default_key: str, create_model: Callable[[str], None]) -> ModelGroups:
        """Group rows stably by key. Models for new keys are created in row order, up to `max_models`."""
        names = batch.keys.names if batch.keys else [default_key]
        if len(names) > 1 or not len(batch) or (slot := self._slots.get(names[0])) is None:
            keys = batch.keys or DictionaryColumn(np.zeros(len(batch), np.int32), names)
            return self._sort_rows(keys, create_model)
        # Fast path: all rows belong to one existing model.
        self._is_changed[slot] = True
        order, bounds = np.arange(len(batch)), np.array([0, len(batch)])
        handles, groups = self._handles[:, slot : slot + 1].copy(), RowGroups(order, bounds[:1], bounds[1:])
        return ModelGroups([names[0]], [self._models[slot]], handles, groups, order[:0])

    def _sort_rows(self, keys: DictionaryColumn, create_model: Callable[[str], None]) -> ModelGroups:
        row_counts = np.bincount(keys.codes, minlength=len(keys.names))
        # NumPy's stable sort is a radix sort for 16-bit integers.
        narrow_codes = keys.codes.astype(np.uint16 if len(row_counts) < 2**16 else np.int32)
        order = np.argsort(narrow_codes, kind="stable") if len(row_counts) > 1 else np.arange(len(keys))
        slots = np.fromiter(map(self._slots.get, keys.names, repeat(MISSING)), np.int64, len(row_counts))
        new_codes = np.flatnonzero((slots == MISSING) & (row_counts > 0))
        rejected_rows = order[:0]
        if len(new_codes):
            first_rows = order[(np.cumsum(row_counts) - row_counts)[new_codes]]
            free_count = max(self._max_models - len(self.models), 0)
            for code in new_codes[np.argsort(first_rows)][:free_count].tolist():
                create_model(keys.names[code])
                slots[code] = self._slots[keys.names[code]]
            has_model = slots[keys.codes] != MISSING
            order, rejected_rows = order[has_model[order]], np.flatnonzero(~has_model)
        is_present = (slots != MISSING) & (row_counts > 0)
        slots, row_counts = slots[is_present], row_counts[is_present]
        ends = np.cumsum(row_counts)
        self._is_changed[slots] = True
        handles, groups = self._handles.take(slots, axis=1), RowGroups(order, ends - row_counts, ends)
        models = self._models[slots].tolist()
        return ModelGroups(self._keys[slots].tolist(), models, handles, groups, rejected_rows)
