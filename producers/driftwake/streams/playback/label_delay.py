"""Simulates labels that arrive late, in separate messages, or never."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftwake.core.errors import InputError
from driftwake.records.batch import MISSING, Batch, DictionaryColumn
from driftwake.records.binary_columns import StringColumn
from driftwake.records.interleave import interleave_batches
from driftwake.streams.generators.random_block import RandomBlock


class DelayedLabel(NamedTuple):
    preceding_index: int  # of the record after which the label is sent
    id: str
    label: str
    key: str | None


class ReleasedLabels(NamedTuple):
    batch: Batch  # label-only rows
    preceding_rows: NDArray[np.int64]  # for each label, the row that it follows in the batch of records


def select_unlabelled(seed: int, record_indexes: NDArray[np.int64], fraction: float) -> NDArray[np.bool_]:
    return RandomBlock(np.random.SeedSequence(seed), record_indexes, 1).draw_lane(1)[:, 0] < fraction


class LabelDelay:
    """Drops `missing_fraction` of the labels, and delays the rest by `delay` records unless it is None."""

    def __init__(self, delay: int | None, missing_fraction: float, seed: int, stream_name: str) -> None:
        self._delay, self._missing_fraction, self._seed = delay, missing_fraction, seed
        self._id_prefix = f"{stream_name}:{seed}:"
        self._pending: deque[DelayedLabel] = deque()
        self._record_count = 0
        self._last_time: NDArray[np.int64] | None = None

    def delay_labels(self, batch: Batch) -> tuple[Batch, ReleasedLabels]:
        """Return `batch` without its delayed and dropped labels, and the labels to send among its rows."""
        if batch.label_only is not None and batch.label_only.any():
            raise InputError("--label-delay and --missing-labels need records that carry their own labels")
        start = self._record_count
        self._record_count += len(batch)
        indexes = np.arange(start, self._record_count)
        is_dropped = select_unlabelled(self._seed, indexes, self._missing_fraction)
        codes = np.where(is_dropped, MISSING, batch.labels.codes)
        batch = replace(batch, labels=DictionaryColumn(codes, batch.labels.names))
        if self._delay is not None:
            source_ids = [None] * len(batch) if batch.ids is None else batch.ids.tolist()
            ids = [id or f"{self._id_prefix}{index}" for index, id in enumerate(source_ids, start)]
            keys = batch.keys.tolist() if batch.keys else [None] * len(batch)
            rows = zip((indexes + self._delay).tolist(), ids, batch.labels.tolist(), keys, strict=True)
            self._pending += (DelayedLabel(index, id, label, key) for index, id, label, key in rows if label)
            missing_labels = DictionaryColumn(np.full_like(codes, MISSING), ())
            batch = replace(batch, ids=StringColumn.from_values(ids), labels=missing_labels)
        released = []
        while self._pending and self._pending[0].preceding_index < self._record_count:
            released.append(self._pending.popleft())
        preceding_rows = np.array([label.preceding_index - start for label in released], np.int64)
        self._last_time = None if batch.times is None else batch.times[-1:]
        times = None if batch.times is None else batch.times[preceding_rows]
        return batch, ReleasedLabels(_build_label_batch(released, times), preceding_rows)

    def flush_labels(self) -> Batch:
        """Return the labels that are still pending at the end of the stream."""
        times = None if self._last_time is None else self._last_time.repeat(len(self._pending))
        return _build_label_batch(self._pending, times)

    def interleave_labels(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Yield records and label-only rows in the order that they would have on one topic."""
        for records, (labels, preceding_rows) in map(self.delay_labels, batches):
            label_rows = preceding_rows + 1 + np.arange(len(labels))
            record_rows = np.delete(np.arange(len(records) + len(labels)), label_rows)
            yield interleave_batches([(record_rows, records), (label_rows, labels)])
        if remaining_labels := self.flush_labels():
            yield remaining_labels


def _build_label_batch(rows: Sequence[DelayedLabel], times: NDArray[np.int64] | None) -> Batch:
    keys = DictionaryColumn.from_values(row.key for row in rows)
    ids = StringColumn.from_values(row.id for row in rows)
    labels = DictionaryColumn.from_values(row.label for row in rows)
    batch = Batch({}, {}, labels, times=times, ids=ids, label_only=np.ones(len(rows), bool))
    return replace(batch, keys=keys) if keys.names else batch
