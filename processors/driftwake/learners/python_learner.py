"""The adapter for Python classifiers that have River's interface."""

import ast
import copy
import pkgutil
from typing import Any, Never, cast

import numpy as np

from driftwake.core.errors import DriftwakeError, InputError
from driftwake.core.parameters import split_spec
from driftwake.kernels import Buffer
from driftwake.kernels.layout import Sizes
from driftwake.learners.base import NONE
from driftwake.learners.batch_learner import BufferReader, CompiledLearner, StateGroups, create_batch_learner
from driftwake.learners.external_predictions import ExternalPredictions
from driftwake.learners.prequential import LearnerArrays, Prequential
from driftwake.records.batch import Batch

_REQUIRED_METHODS = ("learn_one", "predict_one", "predict_proba_one")


class PythonLearner(ExternalPredictions, frozen=True):
    """An import path of a class, function or instance: `river.tree.HoeffdingTreeClassifier:tau=0.1`."""

    spec: str

    def create_classifier(self) -> Any:
        path = self.spec.partition(":")[0].strip()
        parameters = {name: _parse_literal(value) for name, value in split_spec(self.spec)[1].items()}
        try:
            target = pkgutil.resolve_name(path)
            is_instance = hasattr(target, "learn_one") and not isinstance(target, type)
            classifier = copy.deepcopy(target) if is_instance else target(**parameters)
        except Exception as error:  # third-party code may raise any type
            raise InputError(f"cannot make the learner {self.spec}: {_format_error(error)}") from None
        if is_instance and parameters:
            raise InputError(f"{path} is an instance, so it takes no parameters; got {', '.join(parameters)}")
        if not all(hasattr(classifier, method) for method in _REQUIRED_METHODS):
            raise InputError(f"{path} is not a classifier with learn_one, predict_one and predict_proba_one")
        return classifier


class _ClassifierState(Buffer):
    __slots__ = ("classifier",)
    classifier: Any


class RiverAdapter:
    """The `BatchLearner` of a `PythonLearner`. It has no digest and cannot be saved.

    The classifier receives feature dictionaries, and class indexes as labels (booleans if it is binary).
    Its predictions pass through the `ExternalPredictions` kernel, so the predicted class has probability 1.
    """

    def __init__(self, learner: PythonLearner) -> None:
        self._learner, self._output_writer = learner, CompiledLearner(learner)

    def create_state(self, sizes: Sizes) -> Buffer:
        state = _ClassifierState(Prequential(self._learner), sizes)
        state.classifier = self._learner.create_classifier()
        return state

    def serialize_state(self, state: Buffer) -> Never:
        raise DriftwakeError(f"{self._learner.spec}: a learner named by import path cannot be saved")

    def deserialize_state(self, data: bytes, sizes: Sizes, read_buffer: BufferReader) -> Never:
        raise ValueError(f"{self._learner.spec}: a learner named by import path cannot be loaded")

    def compute_digest(self, state: Buffer, prefix: bytes) -> None:
        return None

    def predict_and_learn(self, batch: Batch, arrays: LearnerArrays, states: StateGroups) -> None:
        spec, records, labels = self._learner.spec, batch.to_feature_dicts(), arrays.labels.tolist()
        predictions, (order, starts, ends) = np.full(len(records), NONE, np.int32), states.rows
        for model_index, (start, end) in enumerate(zip(starts, ends, strict=True)):
            state = cast(_ClassifierState, states.get_state(model_index))
            classifier, class_count = state.classifier, dict(state.sizes)["classes"]
            label_type = int if getattr(classifier, "_multiclass", True) else bool
            if label_type is bool and class_count > 2:
                raise DriftwakeError(f"{spec} takes two classes, and the stream has {class_count}")
            try:
                for row in order[start:end].tolist():
                    prediction = classifier.predict_one(records[row])
                    # A binary classifier may predict a class that has not occurred, which has no index yet.
                    is_known = prediction is not None and 0 <= int(prediction) < class_count
                    predictions[row] = int(prediction) if is_known else NONE
                    if labels[row] >= 0:
                        classifier.learn_one(records[row], label_type(labels[row]))
            except Exception as error:  # third-party code may raise any type
                raise DriftwakeError(f"{spec} failed on {records[row]}: {_format_error(error)}") from None
        self._output_writer.predict_and_learn(
            batch, arrays._replace(external_predictions=predictions), states
        )


create_batch_learner.register(PythonLearner, RiverAdapter)


def _format_error(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def _parse_literal(text: str) -> Any:
    try:
        return ast.literal_eval(text.title() if text.lower() in ("true", "false", "none") else text)
    except ValueError, SyntaxError:
        return text
