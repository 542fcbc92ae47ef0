"""Detects label messages with extra fields, which a custom layout decodes as labelled records."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from driftwake.core.errors import InputError
from driftwake.records.batch import MISSING, Batch
from driftwake.records.layout import Layout
from driftwake.records.rejections import MAX_FIELDS
from driftwake.serialization.schema_report import SCHEMA_SAMPLE_SIZE, format_names

Mask = NDArray[np.bool_]


class _DetectorState(msgspec.Struct):
    required_features: list[str] | None = None  # present in every record with an id; None before the first
    record_features: set[str] = set()  # present in any such record
    record_count: int = 0
    unlabelled_count: int = 0
    label_count: int = 0  # labelled rows that were classified as labels


class LabelRowDetector:
    """Classifies a labelled row with an id as label-only if it has an extra field and lacks most features.

    An extra field is one that no record has had. The features that count are those that every record has had.
    The rule applies only after an unlabelled record, and to at most `SCHEMA_SAMPLE_SIZE` more rows than there
    have been unlabelled records, so that renaming the features of a labelled stream cannot stop its learning.
    """

    def __init__(self) -> None:
        self._state = _DetectorState()
        self._is_changed = False

    def find_labels(self, batch: Batch) -> Mask:
        """Return `batch.label_only`, with the labels that have extra fields added."""
        state, is_labelled = self._state, batch.labels.codes != MISSING
        labels = np.zeros(len(batch), bool) if batch.label_only is None else batch.label_only.copy()
        rows = np.flatnonzero(batch.ids.is_nonempty & ~labels if batch.ids else [])
        while len(rows) and state.required_features != []:
            self._is_changed = True
            if state.required_features is None:
                state.required_features = _list_features(batch, rows[0])
                continue
            required_count = len(state.required_features)
            masks = [_find_present_rows(batch, name) for name in state.required_features]
            present_counts = np.sum(masks, axis=0)[rows]
            unlabelled_counts = state.unlabelled_count + np.cumsum(~is_labelled[rows])
            is_label = is_labelled[rows] & (2 * present_counts < required_count) & (unlabelled_counts > 0)
            new_features = {
                name: _find_present_rows(batch, name)[rows]
                for name in {*batch.numeric, *batch.nominal} - state.record_features
            }
            has_extra_field = np.zeros(len(rows), bool)
            for is_present in new_features.values():
                has_extra_field |= is_present & ~np.logical_or.accumulate(is_present & ~is_label)
            is_label &= has_extra_field
            is_label &= state.label_count + np.cumsum(is_label) <= unlabelled_counts + SCHEMA_SAMPLE_SIZE
            # The first record that lacks a required feature changes the rule for the rows after it.
            incomplete_indexes = np.flatnonzero(~is_label & (present_counts < required_count))
            end = int(incomplete_indexes[0]) if len(incomplete_indexes) else len(rows)
            labels[rows[:end]] = is_label[:end]
            label_count = int(is_label[:end].sum())
            state.label_count += label_count
            state.record_count += end - label_count
            state.unlabelled_count += int((~is_labelled[rows[:end]]).sum())
            is_record = ~is_label[: end + 1]
            state.record_features.update(
                name for name, is_present in new_features.items() if is_present[: end + 1][is_record].any()
            )
            if len(state.record_features) > MAX_FIELDS:  # the field names keep changing, so none is extra
                state.required_features, state.record_features = [], set()
            elif len(rows := rows[end:]):
                self._narrow_required_features(_list_features(batch, rows[0]), is_labelled[rows[0]])
        return labels

    def _narrow_required_features(self, features: list[str], is_labelled: bool) -> None:
        state = self._state
        previous_features = state.required_features or []
        state.required_features = sorted(set(previous_features).intersection(features))
        is_first_unlabelled = (
            not is_labelled and not state.unlabelled_count and state.record_count < SCHEMA_SAMPLE_SIZE
        )
        if is_first_unlabelled and not state.required_features:
            raise InputError(
                f"the first messages have a label and the fields {format_names(previous_features)}, none of "
                "which the first unlabelled record has. If they are labels that came before their records, "
                "name those fields in --exclude (and give a worker a new --group)"
            )

    def restore_entries(self, entries: Mapping[str, bytes]) -> None:
        if entries:
            self._state = msgspec.msgpack.decode(entries["state"], type=_DetectorState)

    def drain_changes(self) -> dict[str, bytes | None]:
        is_changed, self._is_changed = self._is_changed, False
        return {"state": msgspec.msgpack.encode(self._state, order="deterministic")} if is_changed else {}


def mark_label_rows(batches: Iterable[Batch], layout: Layout | None) -> Iterator[Batch]:
    """Apply a `LabelRowDetector` to a file that is read without a pipeline."""
    detector, needs_detector = LabelRowDetector(), layout and layout.id and not layout.is_native
    for batch in batches:
        yield replace(batch, label_only=detector.find_labels(batch)) if needs_detector else batch


def _find_present_rows(batch: Batch, name: str) -> Mask:
    is_present = ~np.isnan(batch.numeric[name]) if name in batch.numeric else np.zeros(len(batch), bool)
    return is_present | (batch.nominal[name].codes != MISSING) if name in batch.nominal else is_present


def _list_features(batch: Batch, row: int) -> list[str]:
    return sorted(batch[row : row + 1].to_feature_dicts()[0])
