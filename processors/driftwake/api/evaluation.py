"""`driftwake evaluate` as a function."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

from driftwake.api.conversions import format_spec, get_source_text
from driftwake.api.streams import Stream
from driftwake.core.errors import InputError
from driftwake.evaluation import Evaluation
from driftwake.learners import parse_learners
from driftwake.pipeline import PipelineConfig
from driftwake.pipeline.config import build_join_config, get_default_learners
from driftwake.pipeline.join import JoinConfig
from driftwake.records.layout import Layout
from driftwake.streams import DataFile, open_sources
from driftwake.streams.prefetching_reader import PrefetchingReader


def evaluate(
    source: str | PathLike[str] | Stream,
    learners: str | Iterable[str] | None = None,
    *,
    seed: int = 0,
    count: int | None = None,
    layout: Layout | None = None,
    label_wait: str | None = None,
    unlabelled_as: Any = None,
    max_pending: int = JoinConfig.max_pending,
) -> list[dict[str, Any]]:
    """Predict each record, then train on it. Return what `driftwake evaluate --json` prints.

    >>> [(result["learner"], result["records"]) for result in evaluate("stagger", ["nb", "dwm:period=1"])]
    [('nb', 120), ('dwm:period=1', 120)]
    """
    if not isinstance(source, Stream):
        sources = open_sources(get_source_text(source), seed=seed, count=count, layout=layout)
    elif seed or count is not None or layout:
        raise InputError("source is a Stream: pass seed, count and layout to stream() instead")
    else:
        sources = [source.source]
    layout = (sources[0].layout if isinstance(sources[0], DataFile) else None) or Layout()
    learners = get_default_learners(layout) if learners is None else learners
    specs = [format_spec(name, {}) for name in ([learners] if isinstance(learners, str) else learners)]
    if not specs:
        raise InputError("learners must name at least one learner")
    config = PipelineConfig(
        parse_learners(specs, allow_import_paths=True),
        layout,
        join=build_join_config(label_wait, unlabelled_as, max_pending, layout),
        has_label_source=label_wait is not None,
    )
    evaluation = Evaluation(config)
    evaluation.process_sources(map(PrefetchingReader, sources))
    return evaluation.build_summaries()
