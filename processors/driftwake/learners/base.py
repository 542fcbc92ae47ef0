"""The learner and base learner interfaces.

A model indexes its features, values and classes in order of first occurrence. Arrays are dimensioned by
`numeric` and `nominal` (the features of each type), `values` (of all nominal features) and `classes`. These
sizes may cover later records of the batch, so an index that has not been learned must have no effect.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftwake.kernels import Floats, State, declare_simd_array, inline_helper

Codes = NDArray[np.int32]

MAX_FEATURES = 4_096  # per model
REJECTED = -3  # a class, feature or value that exceeds a limit of the model
NONE = -1  # no class, or a missing value
TIE_TOLERANCE = 1e-9  # scores this close differ only by rounding; the lower class index wins


class EncodedRow(NamedTuple):
    """One record. Its arrays may be longer than the model's sizes."""

    numeric_values: Floats  # finite with magnitude below 1e103, or NaN if missing
    nominal_indexes: NDArray[np.int32]  # for each nominal feature, an index into all values, or NONE
    external_prediction: int  # an external model's predicted class, read from the record, or NONE
    delay: int  # the number of labels learned since this record was first predicted
    needs_probabilities: bool


class LearnResult(NamedTuple):
    """The drift signal, and the experts added and removed, from learning one record."""

    signal: int  # WARNING at the start of a warning, DRIFT at a drift, else STABLE
    added_count: int
    removed_count: int


class Learner(State, frozen=True):
    def check_capacity(self) -> bool:
        """Return whether one more record fits. Before returning False, request a larger capacity."""
        return True

    def predict_row(self, row: EncodedRow) -> int:
        """Return a class index, or NONE if untrained. Must write only to scratch."""
        raise NotImplementedError

    def add_probabilities(self, probabilities: Floats) -> None:
        """Add unnormalised class weights to zeroed `probabilities`, after a prediction other than NONE."""
        raise NotImplementedError

    def learn_row(self, row: EncodedRow, label: int) -> LearnResult:
        """Called after a prediction on the same `row`, whose scratch it may use."""
        raise NotImplementedError

    def requires_prediction(self) -> bool:
        """Return False if the next row can be learned without predicting it first."""
        return True


class ExpertSet(State, frozen=True):
    """Experts of one type, with the enclosing learner's `experts` as their capacity.

    Each method processes the first `expert_count` experts in one call. The others stay empty.
    """

    votes = declare_simd_array("experts", scratch=True)

    def compute_votes(self, row: EncodedRow, expert_count: int) -> None:
        """Set each expert's entry in `votes` to its predicted class, or NONE if it is untrained."""
        raise NotImplementedError

    def train_experts(self, row: EncodedRow, label: int, expert_count: int) -> None:
        """Experts may have been moved or reset since `compute_votes`."""
        raise NotImplementedError

    def move_expert(self, source: int, target: int) -> None:
        """Overwrite `target` with `source`, then clear `source`. Equal indexes reset that expert."""
        raise NotImplementedError


class BaseLearner(ExpertSet, frozen=True):
    """An ExpertSet whose experts are independent, complete classifiers."""

    def check_capacity(self) -> bool:
        return True

    def requires_votes(self) -> bool:
        """Return False if `train_experts` uses no scratch that `compute_votes` writes."""
        return True

    def add_probabilities(self, expert: int, probabilities: Floats) -> None:
        """Add the unnormalised class weights of `expert`. Called after `compute_votes`."""
        raise NotImplementedError


@inline_helper
def find_best_class(class_weights: Floats) -> int:
    """Return the class with the largest weight, or NONE if all weights are zero."""
    best_label, max_weight = NONE, 0.0
    for label in range(len(class_weights)):
        weight = class_weights[label]
        is_better = weight > max_weight * (1 + TIE_TOLERANCE)
        best_label, max_weight = label if is_better else best_label, weight if is_better else max_weight
    return best_label


@inline_helper
def move_lane(array: Floats, source: int, target: int) -> None:
    """Implement `move_expert` for an `array` that has experts along its last axis."""
    flat = array.flat
    for start in range(0, array.size, array.shape[-1]):
        flat[start + target] = flat[start + source]
        flat[start + source] = 0.0


@inline_helper
def move_block(array: Floats, source: int, target: int) -> None:
    """Implement `move_expert` for an `array` that has experts along its first axis."""
    flat, size = array.flat, array.size // len(array)
    for index in range(size):
        flat[target * size + index] = flat[source * size + index]
        flat[source * size + index] = 0.0
