"""Converts Python labels and keyword arguments to and from the pipeline's text forms."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from os import PathLike, fspath
from reprlib import repr as short_repr
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftwake.core.errors import InputError
from driftwake.records.batch import Batch, DictionaryColumn
from driftwake.records.columns import find_distinct_values
from driftwake.records.labels import format_class_name
from driftwake.records.reading_rules import READING_RULES


def format_spec(name: str, parameters: Mapping[str, Any]) -> str:
    """Append `parameters` to `name` in the `name:parameter=value` syntax.

    >>> format_spec("sea:noise=0.2", {"thresholds": (8, 9)})
    'sea:noise=0.2,thresholds=8/9'
    """
    if not isinstance(name, str):
        raise InputError(f"expected a name of type str, not {short_repr(name)}")
    for parameter, value in parameters.items():
        text = "/".join(map(str, value)) if isinstance(value, tuple | list) else value
        name += f"{',' if ':' in name else ':'}{parameter}={text}"
    return name


def get_source_text(source: str | PathLike[str]) -> str:
    if not isinstance(source, str | PathLike):
        raise InputError(
            f"source must be a generator's name or a path, not a {type(source).__name__}; "
            "for records in memory, use Classifier.learn_many"
        )
    return fspath(source)


def parse_label(name: str) -> Any:
    """Return the Python value of a class `name` whose original label is unknown.

    >>> [parse_label(name) for name in ("1", "true", "007", "UP")]
    [1, True, '007', 'UP']
    """
    if name in ("true", "false"):
        return name == "true"
    return int(name) if name.removeprefix("-").isdecimal() and str(int(name)) == name else name


def argsort_classes(classes: Sequence[Any]) -> NDArray[np.intp]:
    """Return the indexes that sort `classes`: numbers and booleans by value, then the others as text.

    >>> argsort_classes(["b", 10, "a", 9]).tolist()
    [3, 1, 2, 0]
    """
    keys = [(0, label) if isinstance(label, Real | Decimal) else (1, str(label)) for label in classes]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.intp)


def attach_labels(batch: Batch, labels: Iterable[Any], reading_version: int) -> tuple[Batch, dict[str, Any]]:
    """Return `batch` with `labels`, and the first of `labels` for each class name."""
    try:
        label_list = list(labels.tolist() if hasattr(labels, "tolist") else labels)
        if len(set(map(type, label_list))) > 1:  # True equals 1 in Python, but is a different class name
            codes, typed_labels = find_distinct_values(zip(map(type, label_list), label_list, strict=True))
            values: Sequence[Any] = [label for _, label in typed_labels]
        else:
            codes, values = find_distinct_values(label_list)
    except TypeError:
        raise InputError(
            f"expected one number, string or boolean for each label, not {short_repr(labels)}"
        ) from None
    if len(codes) != len(batch):
        raise InputError(f"X and y differ in length: {len(batch):,} records and {len(codes):,} labels")
    rules = READING_RULES[reading_version]
    classes = DictionaryColumn.from_values(format_class_name(label, rules) for label in values)
    original_labels: dict[str, Any] = {}
    for name, label in zip(classes.tolist(), values, strict=True):
        if name is not None:
            original_labels.setdefault(name, label)
    return replace(batch, labels=classes[codes]), original_labels
