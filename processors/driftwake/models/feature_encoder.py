"""Encodes a batch's columns as rows for the learner kernels, and adds new names to each model."""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from driftwake.kernels import Ints, Kernel, RowGroups
from driftwake.learners import NONE
from driftwake.learners.batch_learner import ScheduledEviction
from driftwake.learners.eviction import Eviction
from driftwake.models.encoding.symbol_table import (
    EXTERNAL_PREDICTIONS,
    FIRST_NOMINAL,
    LABELS,
    EncodedBatch,
    SymbolTable,
    compute_symbols,
)
from driftwake.models.encoding.usage import compute_fingerprints
from driftwake.models.model import Model
from driftwake.models.model_store import SYMBOL_HANDLES, ModelGroups
from driftwake.records.batch import MISSING, Batch
from driftwake.records.labels import get_class_key, log_merged_classes, match_boolean_style


class VocabularyEncoder:
    def __init__(self) -> None:
        self._kernel = Kernel(SymbolTable())
        self._widths = (0, 0)  # the maximum numeric and nominal feature counts of any model
        self._needs_fingerprints = False

    def reserve_capacity(self, model: Model) -> None:
        """Make the encoded rows of later batches wide enough for `model`."""
        names = model.vocabulary.names
        self._widths = max(self._widths[0], len(names.numeric)), max(self._widths[1], len(names.nominal))
        self._needs_fingerprints |= names.is_limited

    def encode_batch(
        self, batch: Batch, grouped: ModelGroups, new_classes: Ints
    ) -> tuple[EncodedBatch, list[ScheduledEviction]]:
        """Return the encoded rows and the evictions. `new_classes` receives each row's new class count."""
        models, groups, handles = grouped.models, grouped.groups, grouped.handles[SYMBOL_HANDLES]
        if models and models[0].vocabulary.merges_classes:
            log_merged_classes(batch.labels.names)
        # The first model will probably learn all of the first batch's features.
        widths = self._widths if any(self._widths) else (len(batch.numeric), len(batch.nominal))
        arrays, grown_indexes, evictions = _create_arrays(batch, *widths), set(), []
        if self._needs_fingerprints:
            _fill_fingerprints(batch, arrays)
        # An index can be reused within the batch, so no row may be encoded twice. A model that outgrows
        # the rows is suspended, by lowering its end, and resumes from there once they have been widened.
        ends = groups.ends.copy()

        def add_names(model_index: int, row: int) -> None:
            model = models[model_index]
            grown_indexes.add(model_index)
            class_count = len(model.classes)
            if eviction := _register_row(model, batch, arrays, row):
                end = _find_order_index(groups, model_index, row) + 1
                evictions.append(ScheduledEviction(model_index, end, eviction))
            new_classes[row] += len(model.classes) - class_count
            names = model.vocabulary.names
            if names.is_limited and not self._needs_fingerprints:
                self._needs_fingerprints = True
                _fill_fingerprints(batch, arrays)
            numeric_width, nominal_width = arrays.numeric_values.shape[1], arrays.nominal_indexes.shape[1]
            if len(names.numeric) > numeric_width or len(names.nominal) > nominal_width:
                ends[model_index] = _find_order_index(groups, model_index, row)

        try:
            self._kernel(arrays, handles, RowGroups(groups.order, groups.starts, ends), add_names)
            if grown_indexes and (ends < groups.ends).any():
                arrays = _widen_rows(arrays, len(batch.numeric), len(batch.nominal))
                self._kernel(arrays, handles, RowGroups(groups.order, ends, groups.ends), add_names)
        finally:  # also on KeyboardInterrupt, because kernels check no bounds
            for model_index in grown_indexes:
                models[model_index].resize_buffers()
                self.reserve_capacity(models[model_index])
        return arrays, evictions


def _register_row(model: Model, batch: Batch, arrays: EncodedBatch, row: int) -> Eviction | None:
    vocabulary, eviction = model.vocabulary, None
    label, prediction = arrays.codes[LABELS, row], arrays.codes[EXTERNAL_PREDICTIONS, row]
    if label != MISSING:
        if not vocabulary.register_class(batch.labels.names[label]):
            return None
        numeric_flags = zip(batch.numeric, np.isfinite(arrays.numeric[:, row]).tolist(), strict=True)
        nominal_codes = zip(batch.nominal.items(), arrays.codes[FIRST_NOMINAL:, row].tolist(), strict=True)
        eviction = vocabulary.register_features(
            [name for name, is_present in numeric_flags if is_present],
            {name: column.names[code] for (name, column), code in nominal_codes if code != MISSING},
        )
    if batch.predictions and prediction != MISSING:
        name = batch.predictions.names[prediction]
        vocabulary.register_class(
            match_boolean_style(name, model.classes) if vocabulary.merges_classes else name
        )
    return eviction


def _find_order_index(groups: RowGroups, model_index: int, row: int) -> int:
    """Return the index of `row` in `groups.order`."""
    start = groups.starts[model_index]
    return int(start + groups.order[start : groups.ends[model_index]].searchsorted(row))


def _widen_rows(arrays: EncodedBatch, numeric_count: int, nominal_count: int) -> EncodedBatch:
    """Append `numeric_count` and `nominal_count` columns of missing values."""
    return arrays._replace(
        numeric_values=np.pad(arrays.numeric_values, ((0, 0), (0, numeric_count)), constant_values=np.nan),
        nominal_indexes=np.pad(arrays.nominal_indexes, ((0, 0), (0, nominal_count)), constant_values=NONE),
    )


def _fill_fingerprints(batch: Batch, arrays: EncodedBatch) -> None:
    arrays.column_fingerprints[:] = compute_fingerprints((*batch.numeric, *batch.nominal))
    seeds, starts = arrays.column_fingerprints[len(batch.numeric) :].tolist(), arrays.starts[FIRST_NOMINAL:-1]
    for column, seed, start in zip(batch.nominal.values(), seeds, starts, strict=True):
        arrays.fingerprints[start : start + len(column.names)] = compute_fingerprints(column.names, seed)


def _create_arrays(batch: Batch, numeric_width: int, nominal_width: int) -> EncodedBatch:
    row_count, columns = len(batch), (batch.labels, batch.predictions, *batch.nominal.values())
    column_symbols = _compute_column_symbols(tuple(batch.numeric), tuple(batch.nominal))
    key_symbols, name_symbols, class_starts = _compute_class_symbols(
        tuple(batch.labels.names), () if batch.predictions is None else tuple(batch.predictions.names)
    )
    symbols, starts = [*key_symbols, 0], [*class_starts]
    for feature, values in batch.nominal.items():
        symbols += [*compute_symbols(("values", feature), values.names), 0]
        starts.append(len(symbols))
    symbols += name_symbols
    # Copying gives the kernel one array type, regardless of the columns' dtypes and strides.
    codes = np.empty((len(columns), row_count), np.int32)
    for index, column in enumerate(columns):
        codes[index] = MISSING if column is None else column.codes
    if row_count:  # the kernel checks no bounds
        limits = zip(codes.max(axis=1).tolist(), pairwise(starts), strict=True)
        if codes.min() < MISSING or any(start + code >= end - 1 for code, (start, end) in limits):
            raise ValueError("a dictionary column has a code with no name")
    classes = np.full((2, row_count), NONE, np.int32)
    return EncodedBatch(
        np.array(list(batch.numeric.values()), np.float64).reshape(len(batch.numeric), row_count),
        codes,
        column_symbols,
        np.array(symbols, np.int64),
        np.array(starts, np.int64),
        column_fingerprints=np.zeros(len(column_symbols), np.int64),
        fingerprints=np.zeros(len(symbols), np.int64),
        feature_indexes=np.zeros(len(column_symbols), np.int64),
        lookup_cache=np.zeros((len(symbols), 2), np.int64),
        visit_count=np.zeros(1, np.int64),
        rejected_fingerprints=np.zeros(len(column_symbols), np.int64),
        numeric_values=np.empty((row_count, numeric_width)),
        nominal_indexes=np.empty((row_count, nominal_width), np.int32),
        labels=classes[LABELS],
        external_predictions=classes[EXTERNAL_PREDICTIONS],
    )


@lru_cache(maxsize=16)
def _compute_class_symbols(
    labels: tuple[str, ...], predictions: tuple[str, ...]
) -> tuple[list[int], list[int], list[int]]:
    """Return the symbols of both class columns by class key and by name, and their `EncodedBatch.starts`."""
    key_symbols, name_symbols = [], []
    for names in (labels, predictions):
        key_symbols += [0, *compute_symbols(("classes",), map(get_class_key, names))]
        name_symbols += [0, *compute_symbols(("classes",), names)]
    return key_symbols, name_symbols, [1, len(labels) + 2, len(key_symbols) + 1]


@lru_cache(maxsize=16)
def _compute_column_symbols(numeric: tuple[str, ...], nominal: tuple[str, ...]) -> Ints:
    return np.array(compute_symbols(("numeric",), numeric) + compute_symbols(("nominal",), nominal), np.int64)
