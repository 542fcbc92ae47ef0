"""Decodes the records and labels of a fetch, and validates and logs the schema of the first messages."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from driftwake.core.errors import InputError
from driftwake.kernels import Ints
from driftwake.records.batch import Batch
from driftwake.records.interleave import interleave_batches
from driftwake.records.layout import NO_LABEL, Layout, Role
from driftwake.records.messages import Messages
from driftwake.records.rejections import Rejection
from driftwake.serialization.decoder import Decoder, DecodeResult
from driftwake.serialization.schema_report import SchemaReport, format_names
from driftwake.worker.config import KAFKA_TIME, WorkerConfig
from driftwake.worker.repartition.source_batch import SourceBatch

log = logging.getLogger(__name__)

_MIN_LABEL_SAMPLE = 3  # so that one label without a time does not stop the worker
_NO_LABEL_LINE = "there is no label field"  # a prefix in `SchemaReport.format_lines`


class DecodedChunk(NamedTuple):
    batch: Batch
    source_rows: Ints  # each row's index in the SourceBatch


class DecodedFetch(NamedTuple):
    source_batch: SourceBatch
    chunks: list[DecodedChunk]
    rejections: list[Rejection]


class SourceDecoder:
    """With `is_layout_confirmed` (models have learned from the layout), a schema problem is not an error."""

    def __init__(self, config: WorkerConfig, reading_version: int, is_layout_confirmed: bool = False) -> None:
        self._config, self._is_layout_confirmed = config, is_layout_confirmed
        self._is_label_time_checked = False
        layouts = config.layouts.items()
        self._reports = {topic: SchemaReport(layout, reading_version) for topic, layout in layouts}
        self._record_decoder, self._label_decoder = (
            Decoder(layout, ids=True, times=True, reading_version=reading_version)
            for layout in (config.layout, config.labels_layout)
        )

    def decode_fetch(self, source_batch: SourceBatch) -> DecodedFetch:
        """Raise InputError if the first messages of a topic do not match its layout."""
        labels_topic = self._config.labels_topic
        is_label_source = [source.topic == labels_topic for source in source_batch.sources]
        if not (labels_topic and any(is_label_source)):
            results = self._decode_records(source_batch)
            chunks = [DecodedChunk(batch, rows) for batch, rows, _ in results if len(rows)]
            rejections = [rejection for result in results for rejection in result.rejections]
            return DecodedFetch(source_batch, chunks, rejections)
        is_label = np.array(is_label_source)[source_batch.source_indexes]
        record_rows, label_rows = np.flatnonzero(~is_label), np.flatnonzero(is_label)
        record_results = self._decode_records(source_batch.select_rows(record_rows))
        label_messages = source_batch.messages[label_rows]
        self._check_schema(labels_topic, label_messages)
        self._check_label_time_field()
        label_results = list(self._label_decoder.decode_chunks(label_messages))
        rejections = [
            rejection._replace(index=int(rows[rejection.index]))
            for rows, results in ((record_rows, record_results), (label_rows, label_results))
            for result in results
            for rejection in result.rejections
        ]
        chunks = [DecodedChunk(batch, record_rows[rows]) for batch, rows, _ in record_results]
        chunks += [
            DecodedChunk(replace(batch, keys=None, label_only=np.ones(len(batch), bool)), label_rows[rows])
            for batch, rows, _ in label_results
        ]
        return DecodedFetch(source_batch, list(_interleave_chunks(chunks, len(is_label))), rejections)

    def has_only_rejections(self, topic: str) -> bool:
        """Return whether `topic` has had no valid message, which suggests that it has another format."""
        return not self._is_layout_confirmed and not self._reports[topic].valid_count

    def _check_label_time_field(self) -> None:
        """Raise if records have event times and labels only Kafka timestamps, which are not comparable."""
        config, (records, labels) = self._config, self._reports.values()
        record_field, label_field = config.layout.role_fields.get(Role.TIME), labels.layout.time
        if self._is_label_time_checked or labels.valid_count < _MIN_LABEL_SAMPLE or not records.valid_count:
            return
        self._is_label_time_checked = True
        is_required = record_field in records.fields or config.label_time_field
        if is_required and label_field and label_field not in labels.fields:
            raise InputError(
                f"the first {labels.record_count:,} messages of topic {config.labels_topic} have no time "
                f"field {label_field!r}; their fields are {format_names(labels.fields)}. Set "
                f"--label-time-field to their time field, or to {KAFKA_TIME} if their Kafka timestamps are "
                "comparable with the records' times"
            )

    def _decode_records(self, source_batch: SourceBatch) -> list[DecodeResult]:
        # A model key that contains a partition index must use the source's, not the repartition topic's.
        partitions = source_batch.get_partitions() if self._config.is_repartitioned else None
        results = list(self._record_decoder.decode_chunks(source_batch.messages, partitions))
        report = self._reports[topic := self._config.topic]
        # Late labels may begin only after the report's sample is complete.
        for batch, _, _ in results if report.is_complete and not self._is_layout_confirmed else ():
            if report.class_sample.add_batch(batch) and (problem := report.class_sample.find_problem()):
                raise InputError(f"cannot learn from topic {topic}: {problem}")
        self._check_schema(topic, source_batch.messages)
        return results

    def _check_schema(self, topic: str, messages: Messages) -> None:
        """Add `messages` to the topic's schema report, check it, and log its new lines."""
        report, config, pipeline = self._reports[topic], self._config, self._config.pipeline
        if report.is_complete or not messages:
            return
        logged_lines = report.format_lines() if report.valid_count else []
        report.add_messages(messages)
        layout, has_records = report.layout, topic == config.topic
        is_unlabelled = has_records and bool(config.labels_topic or layout.label == NO_LABEL)
        may_omit_labels = pipeline.expects_late_labels or pipeline.join.default_label is not None
        awaits_labels = has_records and bool(may_omit_labels or pipeline.initial_model or layout.prediction)
        required_roles = {
            Role.LABEL: not (is_unlabelled or awaits_labels),
            Role.ID: pipeline.has_label_source or (pipeline.expects_late_labels and layout.id),
            Role.TIME: has_records and layout.time,
            Role.PREDICTION: True,
        }
        problem = report.find_problem(
            [role for role, is_required in required_roles.items() if is_required],
            awaits_labels=awaits_labels and not is_unlabelled,
        )
        if problem and not self._is_layout_confirmed:
            raise InputError(f"cannot learn from topic {topic}: {problem}")
        if problem and report.is_complete:
            log.warning("Topic %s: %s", topic, problem)
        is_default_layout = config.layout == Layout()  # whose schema is fixed
        for line in report.format_lines() if report.valid_count and not is_default_layout else ():
            if line not in logged_lines and not (is_unlabelled and line.startswith(_NO_LABEL_LINE)):
                log.info("Topic %s, %s", topic, line)


def _interleave_chunks(chunks: list[DecodedChunk], row_count: int) -> Iterator[DecodedChunk]:
    """Restore the source order. Split where a chunk ends, so that none is wider than the decoder allows."""
    start = 0
    chunk_ends = {int(rows[-1]) + 1 for _, rows in chunks if len(rows)}
    for stop in sorted(chunk_ends) if len(chunks) > 2 else [row_count]:
        spans = [(batch, rows, slice(*rows.searchsorted([start, stop]))) for batch, rows in chunks]
        is_selected = np.zeros(row_count, bool)
        for _, rows, span in spans:
            is_selected[rows[span]] = True
        indexes, start = is_selected.cumsum() - 1, stop
        if is_selected.any():
            batch = interleave_batches([(indexes[rows[span]], batch[span]) for batch, rows, span in spans])
            yield DecodedChunk(batch, np.flatnonzero(is_selected))
