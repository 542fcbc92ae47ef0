"""Records this process's counters. None is restored, so each starts at 0 and never decreases."""

import time
from collections import Counter
from collections.abc import Mapping
from itertools import repeat
from weakref import WeakKeyDictionary

import numpy as np

from driftwake.evaluation.trial import Trial
from driftwake.kernels import Buffer, Ints, Kernel
from driftwake.learners import NONE, Learner
from driftwake.models.events import DriftAlert, Event
from driftwake.pipeline.batch_result import BatchResult
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.records.batch import MISSING, Batch, DictionaryColumn
from driftwake.records.rejections import Reason
from driftwake.worker.listener import ProcessorListener
from driftwake.worker.telemetry.counters import CounterArrays, CounterKernel, ProcessCounters
from driftwake.worker.telemetry.readers import EvaluatorState
from driftwake.worker.telemetry.series import SeriesIndex
from driftwake.worker.telemetry.trials import TrialMetrics

_COUNTER_KERNEL = CounterKernel()


class MetricsRecorder(ProcessorListener):
    """Counts in a kernel, and runs Python for a model only when the model or one of its classes is new."""

    def __init__(self, learners: Mapping[str, Learner], max_streams: int) -> None:
        self.learners = list(learners)
        self.series = SeriesIndex(max_streams)
        self.counters = ProcessCounters.create_zeroed(*self.series.capacities, len(learners))
        self.rejections = Counter(dict.fromkeys(map(str, Reason), 0))
        self.unjoined = Counter({"expired": 0, "evicted": 0})
        self.trials = TrialMetrics()
        self._states: WeakKeyDictionary[PrequentialEvaluator, EvaluatorState] = WeakKeyDictionary()
        self._kernel = Kernel(_COUNTER_KERNEL)

    def compile_kernels(self, evaluator: PrequentialEvaluator) -> None:
        """Compile or load the kernels of `evaluator` and of this recorder."""
        batch = Batch({}, {}, DictionaryColumn.from_values([]))
        self.on_batch_scored(evaluator, batch, evaluator.process_batch(batch))
        self.get_state(evaluator).read_totals()

    def on_restored(self, evaluator: PrequentialEvaluator) -> None:
        for key, model in evaluator.models.items():
            buffer = self._add_model(evaluator, key)
            if model.baselines["has_concept"]:
                buffer["concept"][()] = model.baselines["concept"]
            self._add_classes(evaluator, key)

    def on_batch_scored(
        self,
        evaluator: PrequentialEvaluator,
        batch: Batch,
        results: BatchResult,
        publish_times: Ints | None = None,
    ) -> None:
        keys, state = results.keys, self.get_state(evaluator)
        handles = np.fromiter(map(state.counter_handles.get, keys, repeat(0)), np.int64, len(keys))
        for index in np.flatnonzero(handles == 0).tolist():
            handles[index] = self._add_model(evaluator, keys[index]).handle
        concepts = np.full(len(batch), MISSING) if batch.concepts is None else np.array(batch.concepts)
        outcomes = results.previous, results.majority, results.predictions, results.changes
        io = CounterArrays(results.labels, concepts, *outcomes, self.counters)
        self._kernel(io, handles, results.groups, lambda index, _: self._add_classes(evaluator, keys[index]))
        times, now = batch.times if publish_times is None else publish_times, int(time.time() * 1000)

        def get_publish_time(row: int) -> int:
            """Return `now` if the row's timestamp is missing or in the future."""
            return int(times[row]) if times is not None and 0 <= times[row] < now else now

        for row, event in results.events:
            stream_index = int(state.counter_buffers[event.key]["stream_index"])
            self._count_event(event, stream_index, get_publish_time(row))
        if len(batch):
            state.latency_seconds = (now - get_publish_time(-1)) / 1000

    def on_rejected(self, reason: str, count: int) -> None:
        self.rejections[str(reason)] += count

    def on_unjoined(self, outcome: str, count: int) -> None:
        self.unjoined[str(outcome)] += count

    def on_trial_ended(self, partition: int, trial: Trial | None) -> None:
        self.trials.count_trial(partition, trial)

    def _count_event(self, event: Event, stream_index: int, publish_time: int) -> None:
        index: tuple[int, ...] = (stream_index,)
        counts, times = self.counters.shifts, self.counters.shift_time
        if isinstance(event, DriftAlert):
            index += (self.learners.index(event.learner),)
            counts, times = self.counters.alerts, self.counters.alert_time
        counts[index] += 1
        times[index] = max(times[index], publish_time)

    def get_state(self, evaluator: PrequentialEvaluator) -> EvaluatorState:
        if evaluator not in self._states:
            self._states[evaluator] = EvaluatorState(self.learners)
        return self._states[evaluator]

    def _add_model(self, evaluator: PrequentialEvaluator, key: str) -> Buffer:
        stream_index = self.series.streams[self.series.add_stream(key)]
        buffer = Buffer(_COUNTER_KERNEL, (("classes", 2),))
        buffer["stream_index"][()], buffer["concept"][()] = stream_index, NONE
        self.get_state(evaluator).add_model(key, evaluator.models[key], stream_index, buffer)
        return buffer

    def _add_classes(self, evaluator: PrequentialEvaluator, key: str) -> None:
        buffer, classes = self.get_state(evaluator).counter_buffers[key], evaluator.models[key].classes
        stream = self.series.add_stream(key)
        buffer.ensure_capacity((("classes", max(len(classes), 2)),))
        buffer["class_series"][: len(classes)] = [self.series.add_class(stream, name) for name in classes]
        buffer["class_count"][()] = len(classes)
