"""Runs one trial, a batch at a time."""

from bisect import bisect
from collections.abc import Iterator
from dataclasses import replace
from itertools import batched, pairwise, starmap
from typing import Self

import numpy as np

from driftwake.core.errors import InputError
from driftwake.evaluation.trial.alarms import match_timer_alarms
from driftwake.evaluation.trial.config import TrialConfig
from driftwake.evaluation.trial.counters import create_counters
from driftwake.evaluation.trial.counting import ScoredRows, count_scored_rows
from driftwake.evaluation.trial.holdout import HoldoutBatch
from driftwake.evaluation.trial.label_delay import DelayedBatch, FixedLabelDelay
from driftwake.kernels import Buffer, Ints, RowGroups
from driftwake.learners import parse_learners
from driftwake.learners.bayes.cached import use_cached_bayes
from driftwake.learners.prequential import Prequential
from driftwake.models.model import LearnerEntry, Model
from driftwake.models.snapshots import snapshot
from driftwake.pipeline.batch_result import BatchResult
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.records.batch import Batch

_CHUNK_CELLS = 1 << 19  # values per evaluator call, including holdout examples, so they fit in the CPU cache
_CHUNKS_PER_GROUP = 10
_MIN_ROWS_FOR_CACHED_BAYES = 4  # predictions per record
_KEY = ""

# Freeing a block this large raises glibc's mmap threshold, so it reuses each chunk's arrays instead of
# mapping new pages, which took a fifth of a trial's time.
np.empty(30 << 20, np.uint8)


class Trial:
    """Processes `config.length` records. Only the `seconds` counter depends on batch boundaries."""

    def __init__(self, config: TrialConfig, *, allow_import_paths: bool = False) -> None:
        self.config = config
        self.counters = create_counters(config)
        learners = parse_learners(config.learners, allow_import_paths=allow_import_paths)
        if config.rows_per_record >= _MIN_ROWS_FOR_CACHED_BAYES:
            learners = {name: use_cached_bayes(learner) for name, learner in learners.items()}
        self._evaluator = PrequentialEvaluator(learners, default_key=_KEY)
        self._evaluator.add_model(_KEY)
        self._label_delay = FixedLabelDelay(config)

    @property
    def record_count(self) -> int:
        return int(self.counters["records"])

    @property
    def is_done(self) -> bool:
        return self.record_count == self.config.length

    @property
    def model(self) -> Model:
        return self._evaluator.models[_KEY]

    def compile_kernels(self) -> None:
        self._evaluator.compile_kernels()

    def dump_state(self) -> tuple[bytes, ...]:
        return self.counters.tobytes(), snapshot.dump_snapshot(self.model), self._label_delay.dump_state()

    @classmethod
    def from_state(cls, config: TrialConfig, parts: tuple[bytes, ...]) -> Self:
        trial, model = cls(config), snapshot.load_snapshot(parts[1])
        trial.counters[()] = np.frombuffer(parts[0], trial.counters.dtype)[0]
        for name, learner in trial._evaluator.learners.items():  # a snapshot loads the uncached learner
            _, state, score = model.learner_entries[name]
            state = Buffer.from_bytes(Prequential(learner), state.sizes, state.to_bytes())
            model.learner_entries[name] = LearnerEntry(learner, state, score)
        trial._evaluator.add_model(_KEY, model)
        trial._label_delay.restore_state(parts[2])
        return trial

    def process_batch(self, batch: Batch) -> None:
        config, start, stop = self.config, self.record_count, self.record_count + len(batch)
        if stop > config.length:
            raise InputError(f"the stream has more than the {config.length:,} records of the trial's length")
        column_count = len(batch.numeric) + len(batch.nominal) + len(config.learners)
        max_chunk_size = max(1, int(_CHUNK_CELLS / column_count / config.rows_per_record))
        batch = replace(batch, keys=None, concepts=None, times=None, ids=None)
        for ends in batched(self._iterate_chunk_ends(stop, max_chunk_size), _CHUNKS_PER_GROUP, strict=False):
            self._process_chunks(batch[self.record_count - start : ends[-1] - start], ends)
        if len(batch) and self.is_done:
            phase = np.random.default_rng(config.seed).random()
            for series, alarm_count in np.ndenumerate(self.counters["alarms"]["count"]):
                match_timer_alarms(self.counters["timers"][series], int(alarm_count), phase, config)

    def _iterate_chunk_ends(self, stop: int, max_size: int) -> Iterator[int]:
        """Split the records up to each measurement point into equal chunks of at most `max_size`."""
        end, points = self.record_count, self.config.measurement_points.tolist()
        while end < stop:
            remaining_count = points[bisect(points, end)] - end
            chunk_count = -(-remaining_count // max_size)
            end = min(end - (-remaining_count // chunk_count), stop)
            yield end

    def _process_chunks(self, records: Batch, ends: tuple[int, ...]) -> None:
        """Generate holdouts and update the counters once for several chunks, since both hold the GIL."""
        config, delayed = self.config, self._label_delay.delay_labels(records, self.record_count)
        delays = self._label_delay.compute_delays(delayed, int(self.counters["scored"].sum()))
        points = slice(*np.searchsorted(config.holdout_points, (self.record_count, ends[-1]), side="right"))
        batch, rows, holdout = delayed.batch, np.arange(len(delayed.batch)), None
        if config.feed and len(positions := config.holdout_points[points] - 1):
            after_rows = delayed.positions.searchsorted(positions, "right") - 1
            holdout = HoldoutBatch(batch, after_rows, config.feed.generate_holdout(positions, config.holdout))
            batch, rows = holdout.batch, holdout.record_rows
            delays = None if delays is None else holdout.merge_arrays(delays, np.int32(0))
        # A chunk is a slice of `delayed`; its span is the slice of `batch` that also has its holdouts.
        starts = np.searchsorted(delayed.positions, [0, *ends[:-1]]).tolist()
        chunks = starmap(slice, pairwise([*starts, len(rows)]))
        spans = starmap(slice, pairwise([*rows[starts].tolist(), len(batch)]))
        predictions, scored = [], []
        for end, chunk, span in zip(ends, chunks, spans, strict=True):
            result = self._evaluator.learn_batch(batch[span], delays=None if delays is None else delays[span])
            predictions.append(result.predictions)
            scored.append(self._score_chunk(result, delayed.slice_rows(chunk), rows[chunk] - span.start))
            self._record_costs(int(config.measurement_points.searchsorted(end)))
        if holdout:
            correct_counts = holdout.count_correct(np.hstack(predictions), self.model.classes)
            self.counters["holdout"][:, points] = correct_counts
        count_scored_rows(self.counters, config, self.model, scored, delayed)
        self.counters["records"] += len(records)

    def _score_chunk(self, result: BatchResult, delayed: DelayedBatch, rows: Ints) -> ScoredRows:
        """Score only `rows` of `result`, which hold `delayed`. The other rows are holdout examples."""
        if any(result.find_rejected_rows()):
            raise InputError("the stream has too many classes; check that the label is the right column")
        self._label_delay.copy_original_values("predictions", result.predictions, delayed, rows)
        result.groups = RowGroups(rows, np.array([0]), np.array([len(rows)]))
        self._evaluator.score_batch(result, shift=False)  # trials do not measure shift
        self._label_delay.copy_original_values("previous", result.previous, delayed, rows)
        self._label_delay.copy_original_values("majority", result.majority, delayed, rows)
        return ScoredRows.from_result(result, rows)

    def _record_costs(self, point: int) -> None:
        states = [entry.state for entry in self.model.learner_entries.values()]
        self.counters["state_bytes"][:, point] = [8 * state.layout.saved_word_count for state in states]
        self.counters["seconds"][:, point] += list(self._evaluator.seconds.values())
        self._evaluator.seconds = dict.fromkeys(self._evaluator.seconds, 0.0)
