"""Detects a label or prediction field whose values are not classes."""

import reprlib
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import groupby

import numpy as np

from driftwake.records.amounts import parse_amount_candidates
from driftwake.records.batch import MISSING, Batch, DictionaryColumn
from driftwake.records.labels import get_class_key
from driftwake.records.layout import Layout, Role, matches_any
from driftwake.records.values import ValueParser

SAMPLE_SIZE = 1_000  # values per field

# The maximum count of distinct numeric classes is half of the sample size, clipped to these bounds.
_FRACTION_BOUNDS, _INTEGER_BOUNDS = (5, 20), (20, 100)
_MAX_CLASS_INDEX = 10_000
_EXPECTED_VALUES = {Role.LABEL: "classes", Role.PREDICTION: "classes, not scores"}
_MIN_SAMPLE_SIZE = 50  # values needed to estimate a proportion


class ClassSample:
    """The first labels and predictions of a stream. `nominal` lists a file's declared nominal fields."""

    def __init__(self, layout: Layout, nominal: Collection[str] = ()) -> None:
        self._fields = {
            role: name
            for role, name in layout.role_fields.items()
            if role in (Role.LABEL, Role.PREDICTION)
            and name not in nominal
            and not matches_any(name, layout.nominal)
        }
        self._values: dict[Role, list[str]] = {Role.LABEL: [], Role.PREDICTION: []}
        self._pairs: list[tuple[str, str]] = []

    def add_batch(self, batch: Batch) -> bool:
        """Return whether the sample grew."""
        added_count = 0
        for role, column in ((Role.LABEL, batch.labels), (Role.PREDICTION, batch.predictions)):
            if column is not None and (capacity := SAMPLE_SIZE - len(self._values[role])):
                rows = np.flatnonzero(column.codes != MISSING)[:capacity]
                self._values[role] += _get_names(column[rows])
                added_count += len(rows)
        if batch.predictions is not None and (capacity := SAMPLE_SIZE - len(self._pairs)):
            is_pair = (batch.labels.codes != MISSING) & (batch.predictions.codes != MISSING)
            rows = np.flatnonzero(is_pair)[:capacity]
            self._pairs += zip(
                _get_names(batch.labels[rows]), _get_names(batch.predictions[rows]), strict=True
            )
            added_count += len(rows)
        return added_count > 0

    def find_problem(self, *, is_final: bool = False) -> str | None:
        """Describe a field that does not hold classes. Unless `is_final`, more values may follow."""
        for role, name in self._fields.items():
            values = self._values[role]
            cause = _describe_values(name, values, len(values) if is_final else SAMPLE_SIZE)
            if role == Role.PREDICTION:
                cause = cause or self._describe_predictions(is_final)
            if cause:
                return (
                    f"the {role} field {name!r} must hold {_EXPECTED_VALUES[role]}, "
                    f"but {cause} ({_format_examples(values)}). "
                    f"Name another field with --{role}-field, or declare them classes with --nominal {name}"
                )
        return None

    def _describe_predictions(self, is_final: bool) -> str | None:
        labels, predictions = self._values[Role.LABEL], self._values[Role.PREDICTION]
        if (
            (is_final or len(predictions) >= _MIN_SAMPLE_SIZE)
            and any(0 < number < 1 for number in _parse_numbers(predictions))
            and all(number.is_integer() for number in _parse_numbers(labels))
        ):
            return "it holds probabilities"
        if not is_final and len(self._pairs) < SAMPLE_SIZE:
            return None
        paired_labels = [get_class_key(label) for label, _ in self._pairs]
        classes = set(paired_labels)
        is_sorted = sum(1 for _ in groupby(paired_labels)) == len(classes)  # so more classes may follow
        if is_sorted or len(self._pairs) < _MIN_SAMPLE_SIZE:
            return None
        paired_predictions = [get_class_key(prediction) for _, prediction in self._pairs]
        unknown_fraction = np.mean(np.isin(paired_predictions, paired_labels, invert=True))
        unpredicted_fraction = np.mean(np.isin(paired_labels, paired_predictions, invert=True))
        # Both at once suggest two encodings of one class, such as 0 and -1.
        if unknown_fraction > 0.75 or min(unknown_fraction, unpredicted_fraction) >= 0.1:
            quantity = "most" if unknown_fraction > 0.5 else "many"
            return f"the labels are {_format_examples(labels)}, and {quantity} predictions equal no label"
        return None


def _describe_values(name: str, values: list[str], sample_size: int) -> str | None:
    """Return why `values` are not classes, if that holds for any completion of the sample."""
    counts = Counter(values)
    parser = ValueParser.for_field(Layout(label=name), name)  # as a feature, a date or a UUID is missing
    date_count = sum(
        count
        for value, count in counts.items()
        if any(map(str.isdigit, value))
        and parser.parse_feature(min(parse_amount_candidates(value).values(), default=value)) is None
    )
    if date_count > min(sample_size / 2, _MIN_SAMPLE_SIZE):
        return "it holds dates or ids"
    numbers = _parse_numbers(counts)
    has_fractions = not all(number.is_integer() for number in numbers)
    if len(numbers) > np.clip(sample_size / 2, *(_FRACTION_BOUNDS if has_fractions else _INTEGER_BOUNDS)):
        # Integers that fill their range are class indexes.
        max_distinct_count = len(numbers) + sample_size - len(values)
        has_gaps = max_distinct_count < 0.9 * (max(numbers) - min(numbers))
        if has_fractions or has_gaps or max(numbers) > _MAX_CLASS_INDEX:
            return f"it is continuous, with {len(numbers):,} different numbers in {len(values):,} records"
    if len(counts) > max(0.9 * sample_size, _MIN_SAMPLE_SIZE):
        return f"it has {len(counts):,} different values in {len(values):,} records"
    return None


def _format_examples(values: list[str]) -> str:
    return ", ".join(map(reprlib.repr, list(dict.fromkeys(values))[:3]))


def _get_names(column: DictionaryColumn) -> list[str]:
    return [column.names[code] for code in column.codes.tolist()]


def _parse_numbers(values: Iterable[str]) -> set[float]:
    return {next(iter(numbers.values())) for numbers in map(parse_amount_candidates, set(values)) if numbers}
