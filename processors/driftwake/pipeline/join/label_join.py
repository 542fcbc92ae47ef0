"""Learns from labels that arrive separately from their records."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from driftwake.kernels import Ints, read_scalars
from driftwake.learners.base import Codes
from driftwake.models.model import BASELINES
from driftwake.models.model_store import BASELINE_HANDLES
from driftwake.pipeline.batch_result import BatchResult
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.pipeline.join.id_index import JoinConfig, JoinCounters, JoinIndex, translate_decode_errors
from driftwake.pipeline.join.matching import EVENT, IS_LATE, LABEL, SEQUENCE
from driftwake.pipeline.join.pending_store import PendingRecordStore
from driftwake.pipeline.join.reporting import EvictionLog
from driftwake.pipeline.join.ring import NONE
from driftwake.records.batch import Batch, DictionaryColumn
from driftwake.records.binary_columns import StringColumn
from driftwake.records.interleave import interleave_batches
from driftwake.serialization.row_kinds import Mask

# The metadata of a pending record: the number of labels that its model had learned, the baselines'
# predictions, and then each learner's prediction. The names are stored in checkpoints.
_METADATA_NAMES = ":learned", ":previous", ":majority"
_LEARNED, _PREVIOUS, _MAJORITY, _FIRST_LEARNER = range(4)


class JoinResult(NamedTuple):
    result: BatchResult  # has a row when a record is received, and another when its late label is learned
    input_rows: Ints  # for each of those rows, the input row that caused it
    is_late: Mask | None  # selects the rows of late labels


class _OperationRows(NamedTuple):
    """Indexes into an array of operations."""

    new: Ints  # received records
    matched_in_batch: Ints  # labels whose record is in the same array, and so is never stored
    matched_in_store: Ints  # labels whose record is in the `PendingRecordStore`
    still_pending: Ints  # the new records that have no label by the end
    origins: Ints  # by operation: NONE if new, its record's index if matched in batch, otherwise its own


class LabelJoin:
    """Predicts a record on receipt. Scores that prediction and learns when its label arrives, once per id.

    No result depends on batch boundaries. Only records with an id advance the event clock; without
    timestamps, nothing expires. As a `StateStore`, the join has no entries until `is_active`, which
    processing a batch or restoring entries sets.
    """

    def __init__(
        self, evaluator: PrequentialEvaluator, config: JoinConfig | None = None, *, is_active: bool = False
    ) -> None:
        self.evaluator, self.is_active = evaluator, is_active
        self._config = config or JoinConfig()
        self._index = JoinIndex(self._config)
        self._eviction_log = EvictionLog()
        self._store = PendingRecordStore([*_METADATA_NAMES, *evaluator.learners])

    @property
    def counters(self) -> JoinCounters:
        return self._index.counters

    def compile_kernels(self) -> None:
        """Compile every kernel, or load it from the cache."""
        self.evaluator.compile_kernels()
        batch = Batch({}, {}, DictionaryColumn.from_values(["label"]), label_only=np.ones(1, bool))
        list(LabelJoin(self.evaluator).process_batch(batch))

    def process_batch(self, batch: Batch, *, probabilities: bool = False) -> Iterator[JoinResult]:
        """Yield usually one result, or none. Every row outside `batch.label_only` is a record."""
        self.is_active, row_count = True, len(batch)
        is_record = np.ones(row_count, bool) if batch.label_only is None else ~batch.label_only
        ids = batch.ids or StringColumn.create_nulls(row_count)
        times = np.zeros(row_count, np.int64) if batch.times is None else batch.times
        keys = batch.keys or DictionaryColumn(np.zeros(row_count, np.int32), [self.evaluator.default_key])
        batch = replace(batch, keys=keys, ids=None, label_only=None)
        for operations in self._index.match_rows(ids, is_record, batch.labels, times, batch.lacks_time):
            yield from self._apply_operations(operations, batch, probabilities)
            self._store.drop_segments_before(self._index.min_sequence)
        self._store.compact_segments(self._config.max_pending, self._index.list_pending_sequences)
        self._eviction_log.log_evictions(self.counters.evicted)

    def drain_changes(self) -> dict[str, bytes | None]:
        return self._index.drain_changes() | self._store.drain_changes() if self.is_active else {}

    def restore_entries(self, entries: Mapping[str, bytes]) -> None:
        if not entries:
            return
        with translate_decode_errors():
            self._index.restore_entries(entries)
            self._store.restore_segments(entries, self._index.list_pending_sequences())
        self.is_active, self._eviction_log.logged_count = True, self.counters.evicted

    def _apply_operations(self, operations: Ints, source: Batch, probabilities: bool) -> Iterator[JoinResult]:
        if not len(operations):
            return
        rows = _classify_operations(operations)
        sequences = operations[rows.matched_in_store, SEQUENCE]
        if (stored := self._store.read_records(sequences)) is None:
            for half in np.array_split(operations, 2):
                yield from self._apply_operations(half, source, probabilities)
            return
        stored_records, stored_metadata = stored
        events = operations[:, EVENT]
        features = Batch(source.numeric, source.nominal, source.labels, source.keys)
        batches = [
            (rows.new, source[events[rows.new]]),
            (rows.matched_in_batch, features[events[rows.origins[rows.matched_in_batch]]]),
            (rows.matched_in_store, stored_records),
        ]
        labels = DictionaryColumn(operations[:, LABEL].astype(np.int32), list(self._index.classes))
        times = None if source.times is None else source.times[events]
        batch = replace(interleave_batches(batches), labels=labels, times=times)
        result, metadata = self._evaluate_rows(batch, rows, stored_metadata, probabilities)
        self._store.release_records(sequences)
        pending = rows.still_pending
        self._store.add_records(operations[pending, SEQUENCE], features[events[pending]], metadata)
        yield JoinResult(result, events, rows.origins != NONE)

    def _evaluate_rows(
        self, batch: Batch, rows: _OperationRows, metadata: Ints, probabilities: bool
    ) -> tuple[BatchResult, Ints]:
        """Take the `metadata` of `rows.matched_in_store`, and return that of `rows.still_pending`."""
        in_batch, in_store = rows.matched_in_batch, rows.matched_in_store
        origins = rows.origins[in_batch]
        result = self.evaluator.encode_batch(batch, probabilities=probabilities)
        totals = read_scalars(BASELINES, result.handles[BASELINE_HANDLES], ["previous.record_count"])
        learned_counts = result.compute_prefix_sums(result.labels >= 0, totals["previous.record_count"])
        delays = np.zeros(len(batch), np.int32)
        delays[in_batch] = learned_counts[in_batch] - learned_counts[origins]
        # A count that format 1 stored may be too high.
        delays[in_store] = np.maximum(learned_counts[in_store] - metadata[:, _LEARNED], 0)
        self.evaluator.predict_and_learn(result, delays, learn_only_rows=np.append(in_batch, in_store))

        for predictions, saved in zip(result.predictions, metadata[:, _FIRST_LEARNER:].T, strict=True):
            predictions[in_batch], predictions[in_store] = predictions[origins], saved
        result.previous[in_store], result.majority[in_store] = metadata[:, _PREVIOUS], metadata[:, _MAJORITY]
        self.evaluator.score_batch(result, rows.origins != NONE, rows.origins)

        columns: list[Ints | Codes] = [learned_counts, result.previous, result.majority, *result.predictions]
        return result, np.column_stack([column[rows.still_pending] for column in columns])


def _classify_operations(operations: Ints) -> _OperationRows:
    sequences, is_late = operations[:, SEQUENCE], operations[:, IS_LATE] != 0
    new, late = np.flatnonzero(~is_late), np.flatnonzero(is_late)
    pending = new[sequences[new] != NONE]
    first_sequence = sequences[pending[0]] if len(pending) else np.iinfo(np.int64).max
    is_in_batch = sequences[late] >= first_sequence
    in_batch, in_store = late[is_in_batch], late[~is_in_batch]
    origins = np.full(len(operations), NONE)
    matched_indexes = sequences[pending].searchsorted(sequences[in_batch])
    origins[in_batch], origins[in_store] = pending[matched_indexes], in_store
    return _OperationRows(new, in_batch, in_store, np.delete(pending, matched_indexes), origins)
