"""Predictions, as messages with the key and the partition of their record."""

from itertools import pairwise, starmap

import numpy as np

from driftwake.kernels import Ints
from driftwake.pipeline.batch_result import BatchResult
from driftwake.records.binary_columns import StringColumn
from driftwake.worker.config import WorkerConfig
from driftwake.worker.processor import OutputBatch
from driftwake.worker.repartition.source_batch import SourceBatch
from driftwake.worker.sinks.prediction_json import PredictionRows, PredictionValues, build_fragments


class PredictionSink:
    def __init__(self, config: WorkerConfig, partition_count: int) -> None:
        self._topic, self._partition_count = config.predictions_topic or "", partition_count
        self._learner_names = list(config.pipeline.learners)

    def build_outputs(
        self,
        results: BatchResult,
        result_rows: Ints,
        ids: StringColumn,
        batch: SourceBatch,
        source_rows: Ints,
    ) -> list[OutputBatch]:
        """Return one output per source partition. `ids` and `source_rows` are parallel to `result_rows`."""
        partitions = batch.get_partitions()[source_rows]
        order = partitions.argsort(kind="stable")
        result_rows, source_rows, partitions = result_rows[order], source_rows[order], partitions[order]
        model_indexes = results.get_model_indexes()
        fragments = build_fragments([batch.messages.topic, *self._learner_names], results)
        rows = PredictionRows(
            result_rows,
            model_indexes[result_rows],
            results.count_known_classes()[result_rows],
            _count_learned_classes(results, model_indexes)[result_rows],
            partitions,
            batch.messages.offsets[source_rows],
            ids[order].kernel_arrays,
        )
        max_sizes = rows.compute_max_sizes(fragments, len(self._learner_names))
        keys = batch.messages.keys[source_rows]
        bounds = [*np.flatnonzero(np.diff(partitions, prepend=-1)).tolist(), len(partitions)]
        scores, outputs = (results.predictions, results.probabilities), []
        for span in starmap(slice, pairwise(bounds)):
            values = PredictionValues(fragments, rows.select_rows(span), max_sizes[span], *scores)
            partition = int(partitions[span.start]) % self._partition_count
            outputs.append(OutputBatch(self._topic, values, keys[span], partition))
        return outputs


def _count_learned_classes(results: BatchResult, model_indexes: Ints) -> Ints:
    """Return, for each row, the number of classes that its model had learned before that row."""
    label_counts = [model.baselines["label_counts"][: len(model.classes)] for model in results.models]
    # The classes of all models are concatenated, so that each (model, class) pair has one index.
    model_count = len(label_counts)
    class_models = np.arange(model_count).repeat([len(counts) for counts in label_counts])
    rows = np.flatnonzero(results.labels >= 0)
    classes = class_models.searchsorted(np.arange(model_count))[model_indexes[rows]] + results.labels[rows]
    batch_counts = np.bincount(classes, minlength=len(class_models))
    was_learned = np.concatenate([class_models[:0], *label_counts]) > batch_counts
    is_new, is_first = ~was_learned[classes], np.zeros(len(results.labels), np.int64)
    is_first[rows[is_new][np.unique(classes[is_new], return_index=True)[1]]] = 1
    previous_counts = np.bincount(class_models[was_learned], minlength=model_count)
    return results.compute_prefix_sums(is_first, previous_counts)
