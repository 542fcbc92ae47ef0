"""Generators, scenarios and files as Python iterables."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from typing import Any

lazy import pyarrow as pa

from driftwake.api.conversions import format_spec, get_source_text, parse_label
from driftwake.core.parameters import require_integer
from driftwake.evaluation.sources import read_complete_records
from driftwake.records.batch import Batch
from driftwake.records.layout import Layout
from driftwake.streams import Source, open_source


@dataclass(frozen=True)
class Stream:
    """Yields `(features, label)` pairs, like a River data set. Each iteration restarts from the beginning."""

    source: Source

    def __iter__(self) -> Iterator[tuple[dict[str, Any], Any]]:
        for batch in read_complete_records(self.source, 1_024):
            yield from zip(batch.to_feature_dicts(), _decode_labels(batch), strict=True)

    def batches(self, size: int = 10_000) -> Iterator[tuple[Any, list[Any]]]:
        """Yield `(X, y)` for `Classifier.learn_many`. X is an Arrow table, which has `to_pandas`."""
        for batch in read_complete_records(self.source, require_integer("size", size, minimum=1)):
            nominal = {name: column.tolist() for name, column in batch.nominal.items()}
            mixed_names = batch.numeric.keys() & nominal.keys()  # an Arrow column has one type
            features = batch.to_feature_dicts() if mixed_names else pa.table({**batch.numeric, **nominal})
            yield features, _decode_labels(batch)


def stream(
    source: str | PathLike[str],
    *,
    seed: int = 0,
    count: int | None = None,
    layout: Layout | None = None,
    **parameters: Any,
) -> Stream:
    """Open any SOURCE of the command line, with a generator's parameters as keywords.

    >>> features, label = next(iter(stream("sea", seed=1, noise=0)))
    >>> sorted(features), label == (features["x0"] + features["x1"] <= 8)
    (['x0', 'x1', 'x2'], True)
    """
    spec = format_spec(get_source_text(source), parameters)
    return Stream(open_source(spec, seed=seed, count=count, layout=layout))


def _decode_labels(batch: Batch) -> list[Any]:
    labels = [*map(parse_label, batch.labels.names), None]  # a missing label's code is -1
    return [labels[code] for code in batch.labels.codes.tolist()]
