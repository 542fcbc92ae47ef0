"""Test-then-train evaluation. The worker, `evaluate`, trials and the Python API all use it, so they agree."""

import math
import time
from collections.abc import Mapping, Sequence
from functools import partial
from operator import itemgetter

import numpy as np

from driftwake.core.errors import DriftwakeError, InputError
from driftwake.kernels import Buffer, Ints, Kernel
from driftwake.learners import NONE, Learner
from driftwake.learners.base import Codes
from driftwake.learners.batch_learner import StateGroups, create_batch_learner
from driftwake.learners.prequential import NOT_PREDICTED, LearnerArrays
from driftwake.models.events import build_drift_alert
from driftwake.models.feature_encoder import VocabularyEncoder
from driftwake.models.model import BASELINES, SCORE, Model
from driftwake.models.model_store import BASELINE_HANDLES, SCORE_HANDLES, STATE_HANDLES, ModelStore
from driftwake.models.snapshots.snapshot import dump_snapshot, load_snapshot
from driftwake.pipeline.batch_result import BatchResult
from driftwake.pipeline.shift_monitor import ShiftMonitor
from driftwake.pipeline.stores import load_snapshots
from driftwake.records.batch import MISSING, Batch, DictionaryColumn, RowSelector
from driftwake.records.layout import READING_VERSION
from driftwake.scoring.alerts.config import DEFAULT_ALERT_CONFIG, AlertConfig
from driftwake.scoring.alerts.error_rate_monitor import AlertThresholds
from driftwake.scoring.scores import BaselineArrays, ScoreArrays
from driftwake.serialization.row_kinds import Mask

MAX_MODELS = 100_000

# Freeing one large block raises glibc's mmap threshold, so that it does not map new pages for each batch.
bytes(16 << 20)


class UnknownLearnersError(DriftwakeError):
    """A model holds learners that the evaluator is not configured with, and whose state would be lost."""

    def __init__(self, key: str, names: Sequence[str]) -> None:
        super().__init__(f"the model {key!r} holds {', '.join(names)}, which is not among the learners given")
        self.names = names


class PrequentialEvaluator:
    """Runs the same learners in one model per key. No result depends on batch boundaries. Not thread-safe.

    Rows without a key go to the model `default_key`. Each new model is a copy of the snapshot
    `initial_model`, if there is one. As a `StateStore`, the evaluator has one snapshot per model.
    """

    def __init__(
        self,
        learners: Mapping[str, Learner],
        *,
        default_key: str = "",
        max_models: int = MAX_MODELS,
        alert_config: AlertConfig = DEFAULT_ALERT_CONFIG,
        initial_model: bytes | None = None,
    ) -> None:
        self.learners = dict(learners)
        self.seconds = dict.fromkeys(learners, 0.0)  # time spent in each learner
        self.default_key = default_key
        # Shared by all models, because a batch is decoded before its rows are grouped by key.
        self.reading_version = (
            load_snapshot(initial_model).reading_version if initial_model else READING_VERSION
        )
        self._initial_model = initial_model
        self._store = ModelStore(len(learners), max_models)
        self._encoder = VocabularyEncoder()
        self._batch_learners = {name: create_batch_learner(learner) for name, learner in learners.items()}
        self._score_kernel, self._baseline_kernel = Kernel(SCORE), Kernel(BASELINES)
        self._alert_thresholds = AlertThresholds(
            math.log(alert_config.false_alarm_every), float(alert_config.smallest_rise)
        )
        self._monitor_shift = ShiftMonitor(learners, float(alert_config.smallest_shift))

    @property
    def models(self) -> Mapping[str, Model]:
        return self._store.models

    def add_model(self, key: str, model: Model | None = None) -> None:
        """Add `model`, or a new model. Learners that it lacks start untrained."""
        if model is None:
            initial = self._initial_model
            model = load_snapshot(initial) if initial else Model(reading_version=self.reading_version)
        stored_entries, model.learner_entries = model.learner_entries, {}
        # Different specs, such as `dwm` and `dwm:period=50`, can denote the same learner.
        unmatched = {name: entry for name, entry in stored_entries.items() if name not in self.learners}
        for name, learner in self.learners.items():
            aliases = (alias for alias, entry in unmatched.items() if entry.learner == learner)
            if entry := stored_entries.get(name) or unmatched.pop(next(aliases, ""), None):
                model.learner_entries[name] = entry
            else:
                model.add_learner(name, learner)
        if unmatched:
            model.learner_entries = stored_entries
            raise UnknownLearnersError(key, list(unmatched))
        self._encoder.reserve_capacity(model)
        self._store.add_model(key, model)

    def remove_model(self, key: str) -> Model:
        return self._store.remove_model(key)

    def restore_entries(self, entries: Mapping[str, bytes]) -> None:
        initial_version = self.reading_version
        for key, model in load_snapshots(entries):
            if not self.models:
                self.reading_version = model.reading_version
            self.add_model(key, model)
        if self._initial_model and self.reading_version != initial_version:
            raise InputError(
                f"--model reads values by the rules of version {initial_version}, and the group's models by "
                f"those of version {self.reading_version}. Export --model from this group, or give another "
                "--group"
            )

    def drain_changes(self) -> dict[str, bytes | None]:
        return {key: dump_snapshot(self.models[key]) for key in self._store.drain_changed_keys()}

    def compile_kernels(self) -> None:
        """Compile every kernel, or load it from the cache."""
        seconds = self.seconds.copy()
        self.process_batch(Batch({}, {}, DictionaryColumn.from_values([])))
        self.seconds = seconds

    def process_batch(self, batch: Batch, *, probabilities: bool = False) -> BatchResult:
        """Encode, predict, learn and score `batch`."""
        result = self.learn_batch(batch, probabilities=probabilities)
        self.score_batch(result)
        return result

    def learn_batch(
        self, batch: Batch, *, probabilities: bool = False, delays: Codes | None = None
    ) -> BatchResult:
        """Encode, predict and learn `batch`, without scoring it."""
        result = self.encode_batch(batch, probabilities=probabilities)
        self.predict_and_learn(result, delays)
        return result

    def encode_batch(self, batch: Batch, *, probabilities: bool = False) -> BatchResult:
        """Group the rows by model, encode them, and allocate the arrays that later stages fill."""
        row_count, learner_count = len(batch), len(self.learners)
        grouped = self._store.group_rows(batch, self.default_key, self.add_model)
        keys, models, handles, groups, rejected_rows = grouped
        new_classes = np.zeros(row_count, np.int64)
        rows, evictions = self._encoder.encode_batch(batch, grouped, new_classes)
        class_count = max((len(model.classes) for model in models), default=0) if probabilities else 0
        predictions = np.full((2 + learner_count, row_count), NONE, np.int32)
        return BatchResult(
            batch, keys, models, handles, groups, rows, rejected_rows, new_classes,
            predictions=predictions[2:],
            changes=np.zeros((learner_count, row_count, 3), np.int32),
            probabilities=np.zeros((learner_count, row_count, class_count)),
            previous=predictions[0],
            majority=predictions[1],
            evictions=evictions,
        )  # fmt: skip

    def predict_and_learn(
        self, result: BatchResult, delays: Codes | None = None, learn_only_rows: RowSelector = slice(0)
    ) -> None:
        """Predict each row, then learn it if it is labelled. `delays` holds each `EncodedRow.delay`.

        The caller must fill in the predictions of `learn_only_rows`.
        """
        rows, row_count = result.encoded, len(result.batch)
        result.predictions[:, learn_only_rows] = NOT_PREDICTED
        delays = (
            np.zeros(row_count, np.int32) if delays is None else np.array(delays, np.int32).reshape(row_count)
        )
        inputs = rows.numeric_values, rows.nominal_indexes, rows.labels, rows.external_predictions, delays
        for index, (name, learner) in enumerate(self._batch_learners.items()):
            start_time, handles = time.perf_counter(), result.handles[STATE_HANDLES][index]
            outputs = result.predictions[index], result.changes[index], result.probabilities[index]
            states = StateGroups(partial(_get_state, result, name), handles, result.groups, result.evictions)
            learner.predict_and_learn(result.batch, LearnerArrays(*inputs, *outputs), states)
            self.seconds[name] += time.perf_counter() - start_time

    def score_batch(
        self,
        result: BatchResult,
        repeats: Mask | None = None,
        origins: Ints | None = None,
        *,
        shift: bool = True,
    ) -> None:
        """Score the labelled rows, monitor distributions if `shift` is true, and fill `result.events`.

        `repeats` selects the rows of late labels, which must already hold the predictions made on receipt of
        their records, and whose features the shift monitor has already counted. For each of them, `origins`
        is the row that holds the baselines' predictions of that time (possibly itself); for others, NONE.
        """
        batch, labels, groups, handles = result.batch, result.labels, result.groups, result.handles
        times = _copy_or_fill(batch.times, 0, len(batch))
        concepts = _copy_or_fill(batch.concepts, MISSING, len(batch))
        origins = _copy_or_fill(origins, NONE, len(batch))
        baseline_arrays = BaselineArrays(labels, times, concepts, origins, result.previous, result.majority)
        self._baseline_kernel(baseline_arrays, handles[BASELINE_HANDLES], groups)

        def emit_alert(learner_name: str, model_index: int, row: int) -> None:
            alert = build_drift_alert(result.keys[model_index], result.models[model_index], learner_name)
            result.events.append((row, alert))

        for index, name in enumerate(self.learners):
            predictions, changes = result.predictions[index], result.changes[index]
            arrays = ScoreArrays(labels, times, predictions, changes, self._alert_thresholds)
            self._score_kernel(arrays, handles[SCORE_HANDLES][index], groups, partial(emit_alert, name))
        if shift:
            self._monitor_shift(result, times, repeats)
        result.events.sort(key=itemgetter(0))


def _get_state(result: BatchResult, learner_name: str, model_index: int) -> Buffer:
    return result.models[model_index].learner_entries[learner_name].state


def _copy_or_fill(column: Ints | None, default: int, row_count: int) -> Ints:
    return np.full(row_count, default) if column is None else np.array(column, np.int64).reshape(row_count)
