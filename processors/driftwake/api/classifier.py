"""One learner, with River's single-record interface and a batch interface."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftwake.api.conversions import argsort_classes, attach_labels, format_spec, parse_label
from driftwake.api.feature_types import FeatureConverter
from driftwake.api.features import build_feature_batch, convert_records, warn_of_unknown_records
from driftwake.core.errors import InputError
from driftwake.core.parameters import get_choice
from driftwake.learners import NONE, parse_learners
from driftwake.models.model import Model
from driftwake.models.snapshots import snapshot
from driftwake.models.snapshots.model_file import load_model, save_model
from driftwake.models.summary import summarise_model
from driftwake.pipeline.batch_result import BatchResult
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.pipeline.single_record import SingleRecordRunner
from driftwake.records.batch import Batch
from driftwake.records.values import split_features_by_type


class Classifier:
    """A learner by name, such as `Classifier("dwm", period=1)` or `Classifier("dwm:period=1")`.

    Numbers are numeric features; strings and booleans are nominal; None and NaN are missing.

    >>> model = Classifier("nb")
    >>> model.learn_one({"size": 1.0, "color": "red"}, "cherry")
    >>> model.learn_one({"size": 9.0, "color": "green"}, "melon")
    >>> model.predict_one({"size": 8.0})
    'melon'
    >>> model.predict_many([{"size": 0.5}, {"color": "green"}]).tolist()
    ['cherry', 'melon']
    """

    # Required by River's evaluation functions.
    _supervised = _multiclass = True

    def __init__(self, learner: str = "dwm", **parameters: Any) -> None:
        self._initialize_model(format_spec(learner, parameters), None)

    def _initialize_model(self, learner: str, model: Model | None) -> None:
        self.learner = learner
        self._evaluator = PrequentialEvaluator(parse_learners([learner]))
        self._evaluator.add_model("", model)
        self._model = self._evaluator.models[""]
        self._reading_version = self._model.reading_version
        self._original_labels: dict[str, Any] = {}  # by class name, the label as first passed
        self._rebuild_runner()

    def __repr__(self) -> str:
        return f"Classifier({self.learner!r})"

    def __getstate__(self) -> tuple[str, bytes, dict[str, Any]]:
        """Kernels hold raw addresses, so the model is copied as a snapshot."""
        self._runner.flush_rows()
        return self.learner, snapshot.dump_snapshot(self._model), self._original_labels.copy()

    def __setstate__(self, state: tuple[str, bytes, dict[str, Any]]) -> None:
        self._initialize_model(state[0], snapshot.load_snapshot(state[1]))
        self._original_labels = state[2]
        self._rebuild_runner()

    @property
    def classes(self) -> list[Any]:
        """The labels as first passed, sorted as in scikit-learn, with numbers before strings."""
        return self._sorted_classes.copy()

    def predict_one(self, x: Mapping[Any, Any]) -> Any:
        """Return the most probable class, or None if the model is untrained."""
        predict = self._runner.predict  # faster than a direct call, which tries a method lookup first
        class_index = predict(x)
        if class_index < NONE or not x:
            class_index = self._runner.write_with_retry(predict, self._select_known_features(x))
            if class_index < NONE:
                class_index = self._predict_batch(self._convert_record(x)).predictions[0, 0]
        return self._labels_by_index[class_index]

    def predict_proba_one(self, x: Mapping[Any, Any]) -> dict[Any, float]:
        probabilities = self._runner.predict_probabilities(x)
        if probabilities is None or not x:
            probabilities = self._runner.predict_probabilities(self._select_known_features(x))
        if probabilities is None:
            result = self._predict_batch(self._convert_record(x), probabilities=True)
            probabilities = result.probabilities[0, 0]
        return dict(zip(self._sorted_classes, probabilities[self._class_order].tolist(), strict=True))

    def learn_one(self, x: Mapping[Any, Any], y: Any) -> None:
        learn = self._runner.learn
        if learn(x, y) < NONE:
            numeric, nominal = self._split_features(x)
            if self._runner.write_with_retry(learn, numeric | nominal, y) < NONE:
                result = self._learn_batch(self._convert_record(x), [y])
                if (class_index := int(result.labels[0])) >= 0:
                    self._runner.register_label(y, class_index)

    def predict_many(self, X: Any) -> NDArray[Any]:
        """`X` is a data frame, a 2-D array whose columns are named x0, x1, ..., or a list of dictionaries."""
        return self._decode_predictions(self._predict_batch(self._build_batch(X, is_prediction=True)))

    def predict_proba_many(self, X: Any) -> NDArray[np.float64]:
        """Return one column for each element of `classes`."""
        result = self._predict_batch(self._build_batch(X, is_prediction=True), probabilities=True)
        return result.probabilities[0][:, self._class_order]

    def learn_many(self, X: Any, y: Iterable[Any]) -> NDArray[Any]:
        """Learn the records in order, as `learn_one` would, and return the prediction made before each."""
        return self._decode_predictions(self._learn_batch(self._build_batch(X), y))

    def summary(self) -> dict[str, Any]:
        """Return accuracy, drifts, experts and the digest, as in `driftwake evaluate --json`."""
        self._runner.flush_rows()
        return summarise_model("", self._model)[0]

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model file for `load` or `driftwake worker --model`."""
        self._runner.flush_rows()
        save_model(self._model, Path(path))

    def _build_batch(self, X: Any, is_prediction: bool = False) -> Batch:
        return build_feature_batch(X, self._converter.feature_names, self._reading_version, is_prediction)

    def _convert_record(self, x: Mapping[Any, Any]) -> Batch:
        return convert_records([x], self._reading_version)

    def _split_features(self, x: Mapping[Any, Any]) -> tuple[dict[str, float], dict[str, str]]:
        return self._converter.convert_record(*split_features_by_type(x, self._reading_version))

    def _select_known_features(self, x: Mapping[Any, Any]) -> dict[str, float | str]:
        features = self._runner.select_known_features(*self._split_features(x))
        if not features:
            warn_of_unknown_records([x], self._converter.feature_names)
        return features

    def _predict_batch(self, batch: Batch, probabilities: bool = False) -> BatchResult:
        """Predict without scoring, so that the summary does not change."""
        self._runner.train_pending_rows()
        return self._evaluator.learn_batch(self._converter.convert_batch(batch), probabilities=probabilities)

    def _learn_batch(self, batch: Batch, labels: Iterable[Any]) -> BatchResult:
        self._runner.flush_rows()
        batch, original_labels = attach_labels(batch, labels, self._reading_version)
        try:
            result = self._evaluator.process_batch(self._converter.convert_batch(batch))
        finally:  # the model may have new classes even after Ctrl-C
            new_names = (original_labels.keys() - self._original_labels.keys()) & set(self._model.classes)
            self._original_labels |= {name: original_labels[name] for name in new_names}
            if new_names or not self._runner.is_current:
                self._rebuild_runner()
        if result.find_rejected_rows():
            raise InputError(f"records of new classes were rejected: the limit is {len(self._classes):,}")
        return result

    def _rebuild_runner(self) -> None:
        self._runner = SingleRecordRunner(self._evaluator)
        self._converter = FeatureConverter(self._model.vocabulary.names)
        self._classes = [self._original_labels.get(name, parse_label(name)) for name in self._model.classes]
        self._class_order = argsort_classes(self._classes)
        self._sorted_classes = [self._classes[index] for index in self._class_order]
        self._labels_by_index = [*self._classes, None]  # NONE is -1, so it indexes the last element
        for class_index, label in enumerate(self._classes):
            self._runner.register_label(label, class_index)

    def _decode_predictions(self, result: BatchResult) -> NDArray[Any]:
        class_indexes = result.predictions[0]
        has_one_type = len(set(map(type, self._classes))) == 1 and not (class_indexes == NONE).any()
        labels = np.array(self._classes) if has_one_type else np.array(self._labels_by_index, object)
        return labels[class_indexes]


def load(path: str | PathLike[str], learner: str | None = None) -> Classifier:
    """Load a file from `Classifier.save`, `evaluate --save` or `export`. `learner` selects one of several."""
    model = load_model(Path(path))
    entries = model.learner_entries
    if learner is None:
        if len(entries) != 1:
            raise InputError(f"{path} has several learners; name one of: {', '.join(entries)}")
        (learner,) = entries
    model.learner_entries = {learner: get_choice(learner, entries, "learner")}
    classifier = Classifier.__new__(Classifier)
    classifier._initialize_model(learner, model)
    return classifier


with suppress(ImportError):
    from river.base import Classifier as RiverClassifier

    RiverClassifier.register(Classifier)
