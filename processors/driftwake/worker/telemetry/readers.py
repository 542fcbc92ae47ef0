"""Tracks an evaluator's models, and copies the scalars that gauges report from all of them at once."""

from array import array
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftwake.kernels import Buffer, Ints, read_scalars
from driftwake.models.model import BASELINES, SCORE, Model
from driftwake.scoring.shift.state import HISTOGRAMS

BASELINE_NAMES = ("previous", "majority")

_ACCURACY_FIELDS = ("recent_mean", "record_count")
_SCORE_PATHS = [f"accuracy.{field}" for field in _ACCURACY_FIELDS]
_SCORE_PATHS += ["added_expert_count", "removed_expert_count", "drift_time"]
_BASELINE_PATHS = [f"{name}.{field}" for name in BASELINE_NAMES for field in _ACCURACY_FIELDS]
_BASELINE_PATHS += ["true_drift_time"]
_SHIFT_PATHS = ["max_feature_score", "shifted_feature_count"]


class ModelTotals(NamedTuple):
    """Scalars of Baselines, Score and ColumnHistograms, as record arrays with one row per model."""

    keys: list[str]
    stream_indexes: Ints
    baselines: NDArray[np.void]
    scores: NDArray[np.void]  # models x learners
    shifts: NDArray[np.void]


class EvaluatorState:
    """Holds a reference to each added model, so that its buffer handles stay valid."""

    def __init__(self, learners: list[str]) -> None:
        self._learners = learners
        self._models: dict[str, Model] = {}
        self._handles, self._stream_indexes = array("q"), array("q")
        self.counter_buffers: dict[str, Buffer] = {}  # of CounterKernel, by model key
        self.counter_handles: dict[str, int] = {}
        self.latency_seconds = 0.0  # from publishing to scoring the latest record, including repartitioning

    def add_model(self, key: str, model: Model, stream_index: int, counters: Buffer) -> None:
        self._stream_indexes.append(stream_index)
        self._models[key], self.counter_buffers[key] = model, counters
        self.counter_handles[key] = counters.handle
        scores = (model.learner_entries[name].score for name in self._learners)
        self._handles.extend(buffer.handle for buffer in (model.baselines, model.shift.buffer, *scores))

    def read_totals(self) -> ModelTotals:
        handles = np.array(self._handles).reshape(-1, 2 + len(self._learners))
        return ModelTotals(
            list(self._models),
            np.array(self._stream_indexes),
            read_scalars(BASELINES, handles[:, 0].copy(), _BASELINE_PATHS),
            read_scalars(SCORE, handles[:, 2:].flatten(), _SCORE_PATHS).reshape(-1, len(self._learners)),
            read_scalars(HISTOGRAMS, handles[:, 1].copy(), _SHIFT_PATHS),
        )
