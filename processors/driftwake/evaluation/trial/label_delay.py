"""Drops a fraction of a trial's labels, and delays the rest by a fixed number of records.

`LabelDelay` followed by the label join gives the same results, and a test checks that. With a fixed delay, a
label's record is found by subtraction instead of by id, which is several times faster. The join also predicts
and scores in one call, whereas a trial must insert holdouts between rows and know each row's record index.
"""

from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from driftwake.evaluation.trial.config import TrialConfig
from driftwake.kernels import Ints
from driftwake.learners.base import Codes
from driftwake.records.batch import MISSING, Batch, DictionaryColumn
from driftwake.records.interleave import drop_unused_names, interleave_batches
from driftwake.streams.playback.label_delay import select_unlabelled


class DelayedBatch(NamedTuple):
    """Rows in processing order. A late label's row is a copy of its record that has the label."""

    batch: Batch
    record_indexes: Ints
    positions: Ints  # the index of the latest record at each row; past the end for the stream's last labels
    is_original: NDArray[np.bool_]  # False for a late label's row

    def slice_rows(self, rows: slice) -> DelayedBatch:
        batch, record_indexes, positions, is_original = self
        return DelayedBatch(batch[rows], record_indexes[rows], positions[rows], is_original[rows])


class FixedLabelDelay:
    """The label of record `i` arrives just after record `i + config.label_delay` has been predicted."""

    def __init__(self, config: TrialConfig) -> None:
        self._config, self._delay = config, config.label_delay
        self._pending = Batch({}, {}, DictionaryColumn.from_values([]))  # the last `label_delay` records
        self._pending_values: dict[str, Codes] = {}  # their columns from `copy_original_values`

    def delay_labels(self, batch: Batch, start: int) -> DelayedBatch:
        """`start` is the index in the stream of the first record of `batch`."""
        config, stop = self._config, start + len(batch)
        indexes = np.arange(start, stop)
        if config.missing_labels:
            batch = _drop_labels(batch, select_unlabelled(config.seed, indexes, config.missing_labels))
        if not self._delay:
            return DelayedBatch(batch, indexes, indexes, np.ones(len(batch), bool))
        offset = start - len(self._pending)
        records = interleave_batches([(np.arange(start - offset), self._pending), (indexes - offset, batch)])
        pending = records[-self._delay :]
        nominal = {name: drop_unused_names(column) for name, column in pending.nominal.items()}
        self._pending = replace(pending, nominal=nominal)
        label_indexes = offset + np.flatnonzero(records.labels.codes != MISSING)
        if stop < config.length:
            label_indexes = label_indexes[label_indexes + self._delay < stop]
        positions = np.append(indexes, label_indexes + self._delay)
        order = np.argsort(positions, kind="stable")
        record_indexes, is_original = np.append(indexes, label_indexes)[order], order < len(indexes)
        batch = _drop_labels(records[record_indexes - offset], is_original)
        return DelayedBatch(batch, record_indexes, positions[order], is_original)

    def compute_delays(self, delayed: DelayedBatch, learned_count: int) -> Codes | None:
        """Count the labels learned since each row's original, given the `learned_count` before `delayed`."""
        if not self._delay:
            return None
        is_label = ~delayed.is_original
        counts = (learned_count + is_label.cumsum() - is_label).astype(np.int32)
        original_counts = counts.copy()
        self.copy_original_values("learned", original_counts, delayed, np.arange(len(counts)))
        return counts - original_counts

    def copy_original_values(self, name: str, values: Codes, delayed: DelayedBatch, rows: Ints) -> None:
        """Along the last axis of `values`, copy each original row's value to the row of its late label.

        `delayed` is at `rows` of `values`. For each `name`, pass every delayed row exactly once, in order.
        """
        if self._delay:
            pending = self._pending_values.get(name, values[..., :0])
            originals = np.concatenate([pending, values[..., rows[delayed.is_original]]], axis=-1)
            offset = delayed.record_indexes[0] - pending.shape[-1]
            values[..., rows] = originals[..., delayed.record_indexes - offset]
            self._pending_values[name] = originals[..., -self._delay :]

    def dump_state(self) -> bytes:
        numeric = {name: column.astype("<f8").tobytes() for name, column in self._pending.numeric.items()}
        nominal = {name: column.tolist() for name, column in self._pending.nominal.items()}
        values = {name: column.tolist() for name, column in self._pending_values.items()}
        return msgspec.msgpack.encode([numeric, nominal, self._pending.labels.tolist(), values])

    def restore_state(self, data: bytes) -> None:
        numeric, nominal, labels, values = msgspec.msgpack.decode(data)
        self._pending_values = {name: np.array(column, np.int32) for name, column in values.items()}
        self._pending = Batch(
            {name: np.frombuffer(column, "<f8") for name, column in numeric.items()},
            {name: DictionaryColumn.from_values(column) for name, column in nominal.items()},
            DictionaryColumn.from_values(labels),
        )


def _drop_labels(batch: Batch, is_dropped: NDArray[np.bool_]) -> Batch:
    codes = np.where(is_dropped, MISSING, batch.labels.codes)
    return replace(batch, labels=DictionaryColumn(codes, batch.labels.names))
