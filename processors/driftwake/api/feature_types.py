"""Converts a feature to the type that the model learned it in.

Python libraries change types implicitly: a row of a categorical column holds an `int`, and `to_numpy` turns
booleans into floats. The first labelled number, or text form of a number, sets a feature's type.
"""

import math
from dataclasses import replace

import numpy as np

from driftwake.models.encoding.usage import NOMINAL, NUMERIC, VALUES
from driftwake.models.encoding.vocabulary import VocabularyData
from driftwake.records.amounts import parse_unformatted_number
from driftwake.records.batch import MISSING, Batch, DictionaryColumn
from driftwake.records.labels import format_class_name

_BOOLEANS = {"false": 0.0, "true": 1.0}


class FeatureType:
    """The type of one feature. One that is both numeric and nominal, as in a worker, is not converted."""

    def __init__(self, is_numeric: bool, nominal_values: list[str]) -> None:
        self._is_numeric = is_numeric
        self._codes: dict[float, str] = {}  # the nominal values that represent numbers
        for value in nominal_values:
            self.register_value(value)

    def register_value(self, value: float | str) -> None:
        if not isinstance(value, str):
            self._is_numeric = True
        elif (number := _parse_number(value)) is not None:
            self._codes.setdefault(number, value)

    def convert_value(self, value: float | str) -> float | str:
        if self._is_numeric == bool(self._codes):
            return value
        if isinstance(value, str):
            number = _parse_number(value) if self._is_numeric else None
            return value if number is None else number
        return value if self._is_numeric else self._codes.get(value) or self._format_code(value)

    def _format_code(self, number: float) -> str:
        is_boolean = number in (0, 1) and self._codes.get(1 - number) in _BOOLEANS
        return str(format_class_name(bool(number) if is_boolean else number))


class FeatureConverter:
    """Converts the features of one model. Valid until its vocabulary, `names`, changes."""

    def __init__(self, names: VocabularyData) -> None:
        self._names = names
        numeric, nominal = ([name for _, name in names.iterate_active(kind)] for kind in (NUMERIC, NOMINAL))
        self._numeric, self._nominal = set(numeric), set(nominal)
        self._types: dict[str, FeatureType] = {}
        self.feature_names = dict.fromkeys(numeric + nominal)

    def convert_record(
        self, numeric: dict[str, float], nominal: dict[str, str]
    ) -> tuple[dict[str, float], dict[str, str]]:
        if self._nominal.isdisjoint(numeric) and self._numeric.isdisjoint(nominal):
            return numeric, nominal
        record: dict[str, float | str] = {**numeric, **nominal}
        for name in (numeric.keys() & self._nominal) | (nominal.keys() & self._numeric):
            if name not in self._types:
                self._types[name] = self._build_type(name)
            record[name] = self._types[name].convert_value(record[name])
        return (
            {name: value for name, value in record.items() if not isinstance(value, str)},
            {name: value for name, value in record.items() if isinstance(value, str)},
        )

    def convert_batch(self, batch: Batch) -> Batch:
        """Equivalent to converting and learning each row in turn, so batch boundaries have no effect."""
        numeric, nominal = dict(batch.numeric), dict(batch.nominal)
        names = (numeric.keys() & self._nominal) | (nominal.keys() & (self._numeric | numeric.keys()))
        for name in sorted(names):
            numbers = numeric[name].tolist() if name in numeric else [math.nan] * len(batch)
            texts: list[str | None] = nominal[name].tolist() if name in nominal else [None] * len(batch)
            feature_type = self._build_type(name)
            for row, is_labelled in enumerate((batch.labels.codes != MISSING).tolist()):
                if (text := texts[row]) is not None or math.isfinite(numbers[row]):
                    value = feature_type.convert_value(numbers[row] if text is None else text)
                    numbers[row], texts[row] = (math.nan, value) if isinstance(value, str) else (value, None)
                    if is_labelled:
                        feature_type.register_value(value)
            numeric[name], nominal[name] = np.array(numbers, np.float64), DictionaryColumn.from_values(texts)
        return replace(batch, numeric=numeric, nominal=nominal) if names else batch

    def _build_type(self, name: str) -> FeatureType:
        values = [value for _, (feature, value) in self._names.iterate_active(VALUES) if feature == name]
        return FeatureType(name in self._numeric, values)


def _parse_number(text: str) -> float | None:
    return _BOOLEANS[text] if text in _BOOLEANS else parse_unformatted_number(text)
