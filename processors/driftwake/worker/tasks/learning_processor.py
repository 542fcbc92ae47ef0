"""The `Processor` that trains models: it connects the decoder, the pipeline and the sinks."""

from collections.abc import Iterator, Mapping

import numpy as np

from driftwake.models.snapshots.snapshot import SnapshotError
from driftwake.pipeline import Pipeline
from driftwake.pipeline.evaluator import UnknownLearnersError
from driftwake.pipeline.join import JoinResult
from driftwake.pipeline.stores import StateStore, drain_stores, restore_stores
from driftwake.records.messages import Messages
from driftwake.records.rejections import Reason, Rejection
from driftwake.worker import topic_names
from driftwake.worker.checkpoints import checkpoint_errors
from driftwake.worker.checkpoints.group_options import OPTIONS_KEY, ModelScopeStore, OptionStore
from driftwake.worker.checkpoints.stores import SOURCE_OFFSETS_KEY, SourceOffsetStore
from driftwake.worker.config import WorkerConfig
from driftwake.worker.errors import UnreadableCheckpointError
from driftwake.worker.listener import ProcessorListener
from driftwake.worker.processor import OutputBatch
from driftwake.worker.repartition.message_format import decode_repartition_message
from driftwake.worker.repartition.source_batch import SourceBatch, SourceOffsets, concatenate_batches
from driftwake.worker.sinks.dead_letters import DeadLetterSink
from driftwake.worker.sinks.events import build_event_output
from driftwake.worker.sinks.predictions import PredictionSink
from driftwake.worker.status import JoinStatus, ProcessorStatus
from driftwake.worker.tasks.source_decoder import DecodedChunk, DecodedFetch, SourceDecoder

_LIMIT_DETAILS: dict[str, str] = {
    Reason.TOO_MANY_KEYS: "the key is new, and the partition has as many models as --max-models allows",
    Reason.TOO_MANY_CLASSES: "the label is new, and the model has the maximum number of classes",
}
_UNJOINED_OUTCOMES = ("expired", "evicted", "unmatched", "duplicate", "without_id")  # of JoinCounters


class LearningProcessor:
    def __init__(
        self, config: WorkerConfig, listener: ProcessorListener, prediction_partition_count: int = 1
    ) -> None:
        self._config, self._listener = config, listener
        self._pipeline = Pipeline(config.pipeline)
        self.evaluator = self._pipeline.evaluator
        self._predictions = PredictionSink(config, prediction_partition_count)
        self._dead_letters = DeadLetterSink(topic_names.get_dead_letter_topic(config.group), listener)
        self._options = OptionStore(config, self._pipeline)
        self._source_offsets = SourceOffsetStore(config.group, config.topic)
        # By checkpoint key prefix, in restore order. Each worker store has one entry, whose name is empty.
        self._stores: Mapping[str, StateStore] = {
            OPTIONS_KEY: self._options,
            **self._pipeline.stores,
            "model-per": ModelScopeStore(config, self._options),
            SOURCE_OFFSETS_KEY: self._source_offsets,
            "held-letters": self._dead_letters,
        }

    @property
    def join_status(self) -> JoinStatus | None:
        counters, max_pending = self._pipeline.get_status().join, self._config.pipeline.join.max_pending
        return JoinStatus(counters.pending, counters.early, max_pending) if counters else None

    def get_status(self) -> ProcessorStatus:
        return ProcessorStatus(self.evaluator, self.join_status, dict(self._source_offsets.offsets))

    def restore_entries(self, entries: Mapping[str, bytes]) -> None:
        try:
            restore_stores(self._stores, entries)
        except UnknownLearnersError as error:
            raise checkpoint_errors.build_learner_error(self._config.group, error.names) from None
        except SnapshotError as error:
            raise UnreadableCheckpointError(str(error)) from None
        classes = {name for model in self.evaluator.models.values() for name in model.classes}
        self._pipeline.omitted_labels.add_classes(classes)
        self._decoder = SourceDecoder(self._config, self.evaluator.reading_version, bool(classes))
        self._decoded_offsets = dict(self._source_offsets.offsets)  # decoding runs ahead of the store
        self._listener.on_restored(self.evaluator)

    def decode_messages(self, messages: Messages) -> tuple[DecodedFetch, SourceOffsets]:
        if not self._config.is_repartitioned:
            return self._decoder.decode_fetch(SourceBatch.from_messages(messages)), {}
        topic, offsets = self._config.topic, self._decoded_offsets
        batches = [decode_repartition_message(topic, value, offsets) for value in messages.values]
        return self._decoder.decode_fetch(concatenate_batches(batches)), dict(offsets)

    def process_decoded(self, decoded: tuple[DecodedFetch, SourceOffsets]) -> list[OutputBatch]:
        (source_batch, chunks, rejections), self._source_offsets.offsets = decoded
        previous_counters = self._pipeline.get_status().join
        outputs: list[OutputBatch] = []
        for chunk in chunks:
            for join_result in self._pipeline.process_batch(chunk.batch):
                outputs += self._build_outputs(source_batch, chunk, join_result, rejections)
        self._pipeline.omitted_labels.raise_if_omitted()
        counters = self._pipeline.get_status().join
        for outcome in _UNJOINED_OUTCOMES if counters else ():
            if outcome != "without_id" or self._config.pipeline.expects_late_labels:
                increase = getattr(counters, outcome) - getattr(previous_counters, outcome, 0)
                self._listener.on_unjoined(outcome, increase)
        self._dead_letters.add_rejections(source_batch, sorted(set(rejections)))
        return outputs + self._dead_letters.pop_outputs(self._decoder.has_only_rejections)

    def drain_changes(self) -> dict[str, bytes | None]:
        return drain_stores(self._stores)

    def _build_outputs(
        self, source_batch: SourceBatch, chunk: DecodedChunk, joined: JoinResult, rejections: list[Rejection]
    ) -> Iterator[OutputBatch]:
        """Yield the events and predictions of `joined`, and append its rejected rows to `rejections`."""
        results, rows = joined.result, chunk.source_rows[joined.input_rows]
        publish_times = source_batch.messages.times[rows]
        self._listener.on_batch_scored(self.evaluator, results.batch, results, publish_times)
        self._options.select_reference_model(results.keys)
        if events := [(source_batch.get_location(rows[row]), event) for row, event in results.events]:
            yield build_event_output(topic_names.get_events_topic(self._config.group), events)
        for reason, rejected_rows in results.find_rejected_rows().items():
            detail = _LIMIT_DETAILS[reason]
            rejections += [Rejection(row, Reason(reason), detail) for row in rows[rejected_rows].tolist()]
        if self._config.predictions_topic:
            is_predicted = np.ones(len(rows), bool) if joined.is_late is None else ~joined.is_late
            is_predicted[results.rows_over_key_limit] = False
            if len(result_rows := np.flatnonzero(is_predicted)):
                assert chunk.batch.ids is not None
                ids, rows = chunk.batch.ids[joined.input_rows[result_rows]], rows[result_rows]
                yield from self._predictions.build_outputs(results, result_rows, ids, source_batch, rows)
