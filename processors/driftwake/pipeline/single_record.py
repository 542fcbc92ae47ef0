"""Prediction and learning for a caller that has one record at a time.

A batch has a fixed cost of tens of microseconds. This module reuses the arrays of one batch as a row buffer,
writes each record directly into the next row, runs the same learner kernel, and scores when it is full.
"""

from collections.abc import Callable, Iterable, Mapping, Sized
from dataclasses import replace
from typing import Any

import numpy as np

from driftwake.kernels import Floats, Ints, Kernel, RowGroups
from driftwake.kernels.python_objects import NULL_OBJECT
from driftwake.learners import NONE
from driftwake.learners.prequential import LearnerArrays, Prequential
from driftwake.models.encoding.usage import NOMINAL, NUMERIC, VALUES
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.pipeline.row_writer import (
    BUFFER_FULL,
    BUILTIN_TYPE_IDS,
    NEEDS_CAPACITY,
    FeatureArrays,
    RowBuffer,
    get_row_writer,
)
from driftwake.records.batch import MISSING, Batch, DictionaryColumn

_BUFFER_CELL_COUNT, _MIN_ROW_COUNT = 32_768, 64


class SingleRecordRunner:
    """Wraps an evaluator that has one model and one compiled learner.

    Call `train_pending_rows` before the evaluator predicts, and `flush_rows` before any other use of it.
    `predict(features)` and `learn(features, label)` return an error code below NONE if the record needs
    `write_with_retry`.
    """

    def __init__(self, evaluator: PrequentialEvaluator) -> None:
        self._evaluator = evaluator
        (self._model,) = evaluator.models.values()
        (self._entry,) = self._model.learner_entries.values()
        self._revision = self._model.vocabulary.revision
        names = self._model.vocabulary.names
        self._numeric = {name: index for index, name in names.iterate_active(NUMERIC)}
        self._nominal = {name: index for index, name in names.iterate_active(NOMINAL)}
        self._value_indexes: dict[str, dict[str, int]] = {name: {} for name in self._nominal}
        self._value_codes = np.full(len(names.values) + 1, MISSING, np.int32)  # index within the feature
        for value_index, (name, value) in names.iterate_active(VALUES):
            self._value_codes[value_index] = len(self._value_indexes[name])
            self._value_indexes[name][value] = value_index
        self._class_indexes: dict[type, dict[Any, int]] = {}

        width = len(names.numeric) + len(names.nominal) + len(names.classes) + 4
        row_count = max(_BUFFER_CELL_COUNT // width, _MIN_ROW_COUNT)
        labels = DictionaryColumn(np.full(row_count, MISSING, np.int32), ())
        self._result = evaluator.encode_batch(Batch({}, {}, labels))
        self._labelled_count = np.zeros(1, np.int64)
        self._probabilities = np.zeros((row_count, len(names.classes)))
        self._kernel = Kernel(Prequential(self._entry.learner))
        self._buffer = self._create_buffer()
        self.predict = self._bind_writer(self._buffer)
        self.learn = self._bind_writer(self._buffer._replace(classes=id(self._class_indexes)))
        self._predict_with_probabilities = self._bind_writer(
            self._buffer._replace(arrays=self._buffer.arrays._replace(probabilities=self._probabilities))
        )

    def _create_buffer(self) -> RowBuffer:
        result, rows, names = self._result, self._result.encoded, self._model.vocabulary.names
        delays = np.zeros_like(rows.labels)
        inputs = rows.numeric_values, rows.nominal_indexes, rows.labels, rows.external_predictions, delays
        arrays = LearnerArrays(*inputs, result.predictions[0], result.changes[0], result.probabilities[0])
        handles, order = np.array([self._entry.state.handle]), result.groups.order
        cursors, ends = np.zeros((2, 1), np.int64)
        kernel_address = self._kernel.get_address(arrays, handles, order, cursors, ends)
        value_indexes = _build_id_array(self._nominal, self._value_indexes.values(), len(names.nominal))
        return RowBuffer(
            kernel_address, arrays, handles, order, cursors, ends,
            labelled_count=self._labelled_count,
            builtin_type_ids=BUILTIN_TYPE_IDS,
            dict_iterator=np.zeros(3, np.int64),
            numeric=self._build_feature_arrays(self._numeric, names.numeric),
            nominal=self._build_feature_arrays(self._nominal, names.nominal),
            value_indexes=value_indexes,
            classes=NULL_OBJECT,
        )  # fmt: skip

    def _bind_writer(self, buffer: RowBuffer) -> Callable[..., int]:
        referenced = self._numeric, self._nominal, self._value_indexes, self._class_indexes
        return get_row_writer().bind_arguments(buffer, *referenced, self._entry)  # keeps these objects alive

    def _build_feature_arrays(self, indexes: dict[str, int], names: Sized) -> FeatureArrays:
        name_ids = _build_id_array(indexes, indexes, len(names))
        return FeatureArrays(id(indexes), name_ids, np.full(len(self._numeric) + len(self._nominal), NONE))

    @property
    def is_current(self) -> bool:
        """False once the vocabulary has changed."""
        return self._revision == self._model.vocabulary.revision

    def register_label(self, label: Any, class_index: int) -> None:
        """Map `label` to `class_index` in later records. Its type is part of the key, because 1 == True."""
        self._class_indexes.setdefault(type(label), {})[label] = class_index

    def select_known_features(
        self, numeric: Mapping[str, float], nominal: Mapping[str, str]
    ) -> dict[str, float | str]:
        """Return a record without the unknown features and values, which cannot affect its prediction."""
        return {
            **{name: value for name, value in numeric.items() if name in self._numeric},
            **{name: value for name, value in nominal.items() if value in self._value_indexes.get(name, ())},
        }

    def write_with_retry(self, writer: Callable[..., int], *record: Any) -> int:
        """Call `writer`, flushing or growing as needed. Return its prediction, or UNSUPPORTED_RECORD."""
        while (code := writer(*record)) in (BUFFER_FULL, NEEDS_CAPACITY):
            if code == BUFFER_FULL:
                self.flush_rows()
            else:
                self._entry.state.ensure_capacity()
        return code

    def predict_probabilities(self, features: Any) -> Floats | None:
        """Return the probability of each class, or None if the row writer does not support `features`."""
        self.train_pending_rows()
        if self.write_with_retry(self._predict_with_probabilities, features) < NONE:
            return None
        row = self._probabilities[self._labelled_count[0]]
        probabilities, row[:] = row.copy(), 0
        return probabilities

    def train_pending_rows(self) -> None:
        """Learn the buffered rows, and invalidate the cached prediction of the current row."""
        buffer, state, row_count = self._buffer, self._entry.state, self._labelled_count[0]
        if buffer.cursors[0] < row_count:
            groups = RowGroups(buffer.order, buffer.cursors, self._labelled_count)
            self._kernel(buffer.arrays, buffer.handles, groups, lambda *_: state.ensure_capacity())
            buffer.cursors[0] = row_count
        buffer.arrays.predictions[row_count : row_count + 1] = NONE

    def flush_rows(self) -> None:
        """Learn and score every labelled row, and clear the buffer."""
        self.train_pending_rows()
        if not (row_count := int(self._labelled_count[0])):
            return
        result, batch = self._result, self._decode_rows()
        groups = RowGroups(np.arange(row_count), np.array([0]), np.array([row_count]))
        numeric = result.encoded.numeric_values.T[[*self._numeric.values()]].copy()
        rows = result.encoded._replace(numeric=numeric)
        self._evaluator.score_batch(replace(result, batch=batch, encoded=rows, groups=groups, events=[]))
        if self._model.vocabulary.usage:  # encoding records usage; these rows add no names
            labels = DictionaryColumn(rows.labels[:row_count], self._model.classes)
            self._evaluator.encode_batch(replace(batch[:row_count], labels=labels))
        self._buffer.arrays.predictions[:row_count] = NONE
        self._labelled_count[0] = self._buffer.cursors[0] = 0

    def _decode_rows(self) -> Batch:
        """Return the buffered features as named columns, which the shift monitor needs."""
        rows, codes = self._result.encoded, self._value_codes
        numeric = {name: rows.numeric_values[:, index] for name, index in self._numeric.items()}
        nominal = {
            name: DictionaryColumn(codes[rows.nominal_indexes[:, index]], list(self._value_indexes[name]))
            for name, index in self._nominal.items()
        }
        return replace(self._result.batch, numeric=numeric, nominal=nominal)


def _build_id_array(indexes: Mapping[str, int], objects: Iterable[Any], length: int) -> Ints:
    """Return each object's `id` at its feature's index, and NULL_OBJECT at those of evicted features."""
    ids = np.full(length, NULL_OBJECT, np.int64)
    ids[list(indexes.values())] = list(map(id, objects))
    return ids
