"""The processing path from a decoded batch to predictions, learning and scores."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from driftwake.pipeline.config import PipelineConfig
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.pipeline.join import JoinCounters, JoinResult, LabelJoin
from driftwake.pipeline.omitted_labels import OmittedLabelCheck, fill_classes
from driftwake.pipeline.stores import MODEL_PREFIX, StateStore
from driftwake.records.batch import MISSING, Batch
from driftwake.records.labels import get_class_key
from driftwake.serialization.row_kinds import LabelRowDetector, Mask


class PipelineStatus(NamedTuple):
    model_count: int
    join: JoinCounters | None  # None while the join is inactive


class Pipeline:
    """Joins, encodes, predicts, learns and scores. No result depends on batch boundaries. Not thread-safe."""

    def __init__(self, config: PipelineConfig) -> None:
        self.config = config
        self.evaluator = PrequentialEvaluator(
            config.learners,
            max_models=config.max_models,
            alert_config=config.alerts,
            initial_model=config.initial_model,
        )
        self._join = LabelJoin(self.evaluator, config.join, is_active=config.expects_late_labels)
        self._label_detector = LabelRowDetector()
        self.omitted_labels = OmittedLabelCheck()
        self.stores: Mapping[str, StateStore] = {
            MODEL_PREFIX: self.evaluator,
            "join/": self._join,
            "row-kinds/": self._label_detector,
        }

    def compile_kernels(self) -> None:
        """Compile the kernels that the configuration always needs, or load them from the cache."""
        (self._join if self._join.is_active else self.evaluator).compile_kernels()

    def get_status(self) -> PipelineStatus:
        counters = self._join.counters if self._join.is_active else None
        return PipelineStatus(len(self.evaluator.models), counters)

    def process_batch(self, batch: Batch) -> Iterator[JoinResult]:
        """Yield the results for `batch`: usually one, and none if it holds only early labels."""
        config, row_count = self.config, len(batch)
        has_id = batch.ids.is_nonempty if batch.ids else np.zeros(row_count, bool)
        label_only = np.zeros(row_count, bool) if batch.label_only is None else batch.label_only
        if not config.layout.is_native and config.join.label_timeout_ms > 0:
            label_only = self._label_detector.find_labels(batch)
        batch = self._apply_default_label(replace(batch, label_only=label_only), has_id, label_only)
        if not config.expects_late_labels:
            needs_join = has_id & (label_only | (batch.labels.codes == MISSING))
            if batch.ids is None or not needs_join.any():
                result = self.evaluator.process_batch(batch, probabilities=config.computes_probabilities)
                yield JoinResult(result, np.arange(row_count), None)
                return
            batch = replace(batch, ids=batch.ids.mask_rows(needs_join))
        yield from self._join.process_batch(batch, probabilities=config.computes_probabilities)

    def _apply_default_label(self, batch: Batch, has_id: Mask, label_only: Mask) -> Batch:
        """Label the records that expect no later label. Without a default, check that none is needed."""
        config, label = self.config, self.config.join.default_label
        if label is None:
            self.omitted_labels.count_rows(batch)
            if config.expects_late_labels:  # a label is missing only once its timeout has expired
                self.omitted_labels.labels.missing_count = self._join.counters.expired
            return batch
        expects_no_label = ~has_id & (config.layout.id is None and not config.has_label_source)
        labels = fill_classes(batch.labels, expects_no_label | (config.join.label_timeout_ms == 0), label)
        predictions = batch.predictions
        if predictions is not None and get_class_key(label) == get_class_key("false"):
            predictions = fill_classes(predictions, ~label_only, label)
        return replace(batch, labels=labels, predictions=predictions)
