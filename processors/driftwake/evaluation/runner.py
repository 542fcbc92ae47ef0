"""Runs sources through a pipeline, and reports rejected records and unmatched labels."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from driftwake.core.errors import InputError
from driftwake.models.events import Event
from driftwake.models.summary import summarise_model
from driftwake.pipeline import Pipeline, PipelineConfig
from driftwake.pipeline.join import JoinConfig
from driftwake.pipeline.omitted_labels import infer_omitted_labels
from driftwake.records.batch import Batch, DictionaryColumn
from driftwake.streams.playback.label_delay import LabelDelay
from driftwake.streams.prefetching_reader import PrefetchingReader

log = logging.getLogger(__name__)


class Evaluation:
    """A record with no key trains the model named after its source, as it does with `produce`."""

    def __init__(self, config: PipelineConfig) -> None:
        self._pipeline = Pipeline(config)
        self.evaluator = self._pipeline.evaluator
        self.events: list[Event] = []
        self._seconds = 0.0
        self._rejected_counts: Counter[str] = Counter()

    def process_sources(
        self,
        sources: Iterable[PrefetchingReader],
        on_progress: Callable[[int], None] = lambda _: None,
        make_label_delay: Callable[[str], LabelDelay] | None = None,
    ) -> None:
        """`on_progress` receives each batch's record count, and `make_label_delay` each source's name."""
        for source in sources:
            batches: Iterable[Batch] = source
            if self._pipeline.config.join.default_label is None:
                batches = infer_omitted_labels(source.name, batches)
            if make_label_delay:
                batches = make_label_delay(source.name).interleave_labels(batches)
            for index, batch in enumerate(batches):
                if index == 0:  # after the first read, so that an invalid file fails without waiting
                    self._pipeline.compile_kernels()
                self._process_batch(source.name, batch)
                on_progress(len(batch) - (0 if batch.label_only is None else int(batch.label_only.sum())))
            if not self.evaluator.models:
                raise InputError(f"{source.name} has no records")
        self._check_totals()

    def _process_batch(self, source_name: str, batch: Batch) -> None:
        join_config = self._pipeline.config.join
        needs_times = join_config.label_timeout_ms > 0 and (
            join_config.default_label or join_config.label_timeout_ms != JoinConfig.label_timeout_ms
        )
        if needs_times and batch.times is None and batch.ids and batch.ids.is_nonempty.any():
            raise InputError(
                f"{source_name} has no record times, so the label timeout can never expire. Pass "
                "--time-field, or --label-wait 0s if no label arrives after its record"
            )
        keys = batch.keys or DictionaryColumn(np.zeros(len(batch), np.int32), [source_name])
        batch = replace(batch, keys=keys)
        start_time = time.perf_counter()
        for joined in self._pipeline.process_batch(batch):
            self.events += [event for _, event in joined.result.events]
            for reason, rows in joined.result.find_rejected_rows().items():
                self._rejected_counts[reason] += len(rows)
        self._seconds += time.perf_counter() - start_time

    def _check_totals(self) -> None:
        models, join = self.evaluator.models.values(), self._pipeline.get_status().join
        unlabelled_count = sum(int(model.baselines["unlabelled_count"]) for model in models)
        classes = {name for model in models for name in model.classes}
        if len(classes) == 1 and unlabelled_count and self._pipeline.config.join.default_label is None:
            raise InputError(
                f"every label is {classes.pop()!r}, and {unlabelled_count:,} records have none, so there is "
                "nothing to learn. If only positives are labelled, name the other class with --unlabelled-as"
            )
        if join and (label_count := join.early + join.unmatched):
            log.warning("%s labels matched no record.", f"{label_count:,}")
        for reason, count in self._rejected_counts.items():
            log.warning("%s records were rejected: %s.", f"{count:,}", reason.replace("_", " "))

    def build_summaries(self) -> list[dict[str, Any]]:
        """`seconds` is a learner's own time plus the shared time, split among models by record count."""
        rows = [row for key, model in self.evaluator.models.items() for row in summarise_model(key, model)]
        shared_seconds = self._seconds - sum(self.evaluator.seconds.values())
        record_count = sum(row["records"] for row in rows) / len(self.evaluator.learners) or 1
        join = self._pipeline.get_status().join
        for row in rows:
            seconds = shared_seconds + self.evaluator.seconds[row["learner"]]
            row.update(join=join._asdict() if join else None, seconds=seconds * row["records"] / record_count)
        return rows
