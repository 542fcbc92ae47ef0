"""Detects streams whose missing labels mean something: an omitted false, or a label in another message."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, compress

import numpy as np

from driftwake.core.errors import InputError
from driftwake.records.batch import MISSING, Batch, DictionaryColumn
from driftwake.records.labels import get_class_key
from driftwake.serialization.row_kinds import Mask
from driftwake.serialization.schema_report import SCHEMA_SAMPLE_SIZE

log = logging.getLogger(__name__)

_MIN_ROW_COUNT = 300  # of rows with a value, and of rows without, before `raise_if_omitted` raises
_MIN_FEATURE_SAMPLE = 50  # of labelled rows, and of unlabelled rows, before their features are compared


def fill_classes(column: DictionaryColumn, rows: Mask, name: str) -> DictionaryColumn:
    """Return `column` with the class `name` in those of `rows` that are missing."""
    if not (is_missing := rows & (column.codes == MISSING)).any():
        return column
    table = DictionaryColumn.from_values([*column.names, name])
    codes = np.where(is_missing, table.codes[-1], np.append(table.codes[:-1], MISSING)[column.codes])
    return DictionaryColumn(codes.astype(np.int32), table.names)


@dataclass
class _TrueCounter:
    """Counts a column's true and missing values until it has another class. proto3 JSON omits false."""

    true_count: int = 0
    missing_count: int = 0
    has_other_class: bool = False

    def add_classes(self, classes: Iterable[str]) -> None:
        self.has_other_class |= any(get_class_key(name) != get_class_key("true") for name in classes)

    def count_values(self, column: DictionaryColumn | None) -> None:
        if column is not None and not self.has_other_class:
            missing_count, *counts = np.bincount(column.codes + 1, minlength=1).tolist()
            self.add_classes(compress(column.names, counts))
            self.true_count += sum(counts)
            self.missing_count += missing_count

    def omits_false(self, min_row_count: int) -> bool:
        return not self.has_other_class and min(self.true_count, self.missing_count) >= min_row_count


class OmittedLabelCheck:
    """Inspects the start of a stream that has no default label."""

    def __init__(self) -> None:
        self.labels, self.predictions = _TrueCounter(), _TrueCounter()
        self._row_counts = [0, 0]  # unlabelled and labelled rows without an id
        self._features: list[set[str]] = [set(), set()]  # of those rows

    def add_classes(self, classes: Iterable[str]) -> None:
        self.labels.add_classes(classes)

    def count_rows(self, batch: Batch) -> None:
        """Raise InputError if the labelled rows are label messages that no id joins to their records."""
        self.labels.count_values(batch.labels)
        if batch.predictions is not None:
            is_record = slice(None) if batch.label_only is None else ~batch.label_only
            self.predictions.count_values(batch.predictions[is_record])
        if batch.ids is None or not batch.ids.is_nonempty.any():
            self._compare_features(batch)

    def _compare_features(self, batch: Batch) -> None:
        for kind, row_count in enumerate(self._row_counts):
            if row_count < _MIN_FEATURE_SAMPLE:
                rows = np.flatnonzero((batch.labels.codes != MISSING) == kind)
                rows = rows[: _MIN_FEATURE_SAMPLE - row_count]
                self._features[kind].update(*batch[rows].to_feature_dicts() if len(rows) else ())
                self._row_counts[kind] += len(rows)
        unlabelled, labelled = self._features
        if min(self._row_counts) == _MIN_FEATURE_SAMPLE and unlabelled and unlabelled.isdisjoint(labelled):
            raise InputError(
                "the labelled messages have none of the features of the unlabelled ones. If they are late "
                "labels, name the field that joins them with --id-field"
            )

    def raise_if_omitted(self) -> None:
        has_labels = self.labels.true_count or self.labels.has_other_class
        for field, counter in (("label", self.labels), ("prediction", self.predictions)):
            if has_labels and counter.omits_false(_MIN_ROW_COUNT):
                raise InputError(
                    f"{counter.true_count:,} records have the {field} true, {counter.missing_count:,} have "
                    f"no {field}, and none has another. If the feed omits false, give --unlabelled-as false"
                )


def infer_omitted_labels(source_name: str, source: Iterable[Batch]) -> Iterator[Batch]:
    """Fill in false where a file's first `SCHEMA_SAMPLE_SIZE` labels or predictions are true or missing.

    A worker cannot read ahead, so it calls `raise_if_omitted` instead.
    """
    check, batches, sample, row_count, has_ids = OmittedLabelCheck(), iter(source), [], 0, False
    while row_count < SCHEMA_SAMPLE_SIZE and (batch := next(batches, None)) is not None:
        check.count_rows(batch[: SCHEMA_SAMPLE_SIZE - row_count])
        sample.append(batch)
        row_count, has_ids = row_count + len(batch), has_ids or batch.ids is not None
    # A record with an id may still get a label.
    counters = {"predictions": check.predictions} | ({} if has_ids else {"labels": check.labels})
    counters = {field: counter for field, counter in counters.items() if counter.omits_false(1)}
    for batch in chain(sample, batches):
        for field, counter in counters.items():
            _log_inference(source_name, field)
            counter.count_values(column := getattr(batch, field))
            if counter.has_other_class:
                raise InputError(
                    f"the first {SCHEMA_SAMPLE_SIZE:,} {field} of {source_name} are true or missing, and a "
                    "later one is not. Name the missing class with --unlabelled-as, or remove those records"
                )
            batch = replace(batch, **{field: fill_classes(column, np.ones(len(batch), bool), "false")})  # type: ignore[arg-type]
        yield batch


@cache  # called for each batch, and each trial reads the file again
def _log_inference(source_name: str, field: str) -> None:
    log.warning("%s has no %s but true, so missing ones are read as false.", source_name, field)
