"""Eight softmax regressions, one per lane: one with a high learning rate, and seven concept models."""

import math
from typing import ClassVar

from driftwake.kernels import Floats, State, declare_float_array, declare_simd_array
from driftwake.kernels.simd import (
    WIDTH,
    Vector,
    any_lane,
    arange,
    full,
    load,
    maximum,
    store,
    sum_lanes,
    where,
)
from driftwake.learners.auto.arithmetic import (
    NEGLIGIBLE_ERROR,
    apply_softmax,
    estimate_label_reliability,
    find_max_lane,
)
from driftwake.learners.auto.example import Example
from driftwake.learners.auto.fixed_share import FixedShareWeights

FAST_LANE, _FIRST_CONCEPT_LANE = range(2)

_FAST_RATE = 3.0
_BASE_RATE, _WARM_UP_RATE = 0.1, 14.0  # a concept model's rate is base + warm-up / sqrt(update count + 10)
_FIXED_SHARE = 4e-4
_LABEL_NOISE = 0.15


class Linear(State, frozen=True):
    """Trained by normalized SGD. Of the concept models, only the one with the highest weight is updated.

    After a drift it loses the lead within a few records, and so retains its concept. The new leader is an
    untrained model, or the one that learned the new concept before.
    """

    stored_names: ClassVar = {"mixture": "majority", "update_counts": "lessons"}

    mixture = FixedShareWeights()

    # Without these two, an old model's steps would be too small, relative to its weights, to follow a drift.
    max_update_count = 4000.0
    weight_decay = 1 - 4e-5  # the factor per update

    weights = declare_simd_array("inputs", "classes", WIDTH)
    update_counts = declare_float_array(WIDTH)
    probabilities = declare_simd_array("classes", WIDTH, scratch=True)

    def compute_scores(self, example: Example, class_count: int) -> None:
        for label in range(class_count):
            score = full(0)
            for term in range(example.term_count):
                score += load(self.weights, (example.term_inputs[term], label, 0)) * example.term_values[term]
            store(self.probabilities, (label, 0), score)
        apply_softmax(self.probabilities, class_count)

    def get_concept_weights(self) -> Vector:
        return self.mixture.get_weights(where(arange(0) >= _FIRST_CONCEPT_LANE, _FIXED_SHARE, 0))

    def write_votes(self, class_count: int, fast_votes: Floats, concept_votes: Floats) -> None:
        concept_weights = self.get_concept_weights()
        for label in range(class_count):
            fast_votes[label] = self.probabilities[label, FAST_LANE]
            concept_votes[label] = sum_lanes(load(self.probabilities, (label, 0)) * concept_weights)

    def update_weights(self, example: Example, label: int, class_count: int) -> None:
        """Call after `compute_scores` on `example`."""
        self.mixture.update_posterior(self.get_concept_weights(), self.probabilities, label)
        leader, _ = find_max_lane(self.get_concept_weights())
        self.update_counts[leader] = min(self.update_counts[leader] + 1, self.max_update_count)
        leader_rate = _BASE_RATE + _WARM_UP_RATE / math.sqrt(self.update_counts[leader] + 10)
        noise_probability = _LABEL_NOISE / class_count
        leader_rate *= estimate_label_reliability(self.probabilities[label, leader], noise_probability)
        rates = where(arange(0) == leader, leader_rate, where(arange(0) == FAST_LANE, _FAST_RATE, 0))
        rates = rates / example.squared_norm
        decay = where(arange(0) == leader, self.weight_decay, 1)
        for class_index in range(class_count):
            step = (1.0 * (class_index == label) - load(self.probabilities, (class_index, 0))) * rates
            if any_lane(maximum(step, 0 - step) > NEGLIGIBLE_ERROR * rates):
                for term in range(example.term_count):
                    index, value = (example.term_inputs[term], class_index, 0), example.term_values[term]
                    store(self.weights, index, load(self.weights, index) * decay + step * value)
