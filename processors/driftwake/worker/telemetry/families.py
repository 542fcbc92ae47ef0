"""Builds Prometheus metric families from arrays, and formats them as text."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import product
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

Labels = tuple[tuple[str, str], ...]

NO_LABELS: Sequence[Labels] = [()]


class MetricFamily(NamedTuple):
    """A counter if `name` ends in `_total`, else a gauge. NaNs, and values beyond `labels`, are omitted."""

    name: str
    help_text: str
    labels: Sequence[Labels]
    values: ArrayLike

    def format_text(self) -> str:
        header, prefixes = _build_template(self.name, self.help_text, tuple(self.labels))
        lines = zip(prefixes, np.ravel(self.values)[: len(prefixes)].astype(float).tolist(), strict=True)
        return header + "".join([f"{prefix} {value}\n" for prefix, value in lines if value == value])


def build_labels(label: str, values: Iterable[str]) -> list[Labels]:
    return [((label, value),) for value in values]


def cross_labels(rows: Sequence[Labels], columns: Sequence[Labels]) -> list[Labels]:
    """Return the labels of a two-dimensional array's elements, in row-major order."""
    return [row + column for row, column in product(rows, columns)]


def build_family(
    name: str, help_text: str, label_names: Sequence[str], values: Mapping[tuple[str, ...], float]
) -> MetricFamily:
    labels = [tuple(zip(label_names, label_values, strict=True)) for label_values in values]
    return MetricFamily(name, help_text, labels, [*values.values()])


@lru_cache(maxsize=128)  # about twice the families of a scrape
def _build_template(name: str, help_text: str, labels: tuple[Labels, ...]) -> tuple[str, list[str]]:
    """Return the header, and each line up to its value. Uncached, this is most of a scrape's time."""
    name = f"driftwake_{name}"
    metric = (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(name, help_text)
    for series_labels in labels:
        metric.add_sample(name, dict(series_labels), 0)
    text = generate_latest(SimpleNamespace(collect=lambda: [metric])).decode()
    help_line, type_line, *lines, _ = text.split("\n")
    return f"{help_line}\n{type_line}\n", [line.rpartition(" ")[0] for line in lines]
