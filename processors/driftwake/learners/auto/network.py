"""A neural network with one hidden layer. It suits curved boundaries and correlated features."""

import math
from typing import ClassVar

from driftwake.kernels import Floats, State, declare_float_array, declare_int, declare_simd_array
from driftwake.kernels.simd import WIDTH, add, full, load, maximum, store, sum_lanes, where
from driftwake.learners.auto.arithmetic import (
    MIN_EXPONENT,
    NEGLIGIBLE_ERROR,
    RandomGenerator,
    approximate_exp,
    estimate_label_reliability,
)
from driftwake.learners.auto.example import Example

_UNIT_COUNT = 4 * WIDTH
_HIDDEN_RATE, _OUTPUT_RATE = 0.15, 0.05
_WARM_UP_BOOST, _WARM_UP_RECORDS = 6.0, 300  # rates are scaled by 1 + boost / sqrt(1 + age / records)
_LABEL_NOISE = 0.05


class Network(State, frozen=True):
    """ReLU units and a softmax output. Each layer's SGD rate is divided by the squared norm of its input."""

    stored_names: ClassVar = {
        "input_count": "started_inputs",
        "hidden_weights": "inner",
        "output_weights": "outer",
    }

    random = RandomGenerator()

    input_count = declare_int(at_most="inputs")  # inputs whose weights have been initialized
    hidden_weights = declare_simd_array("inputs", _UNIT_COUNT)
    output_weights = declare_simd_array("classes", _UNIT_COUNT)
    biases = declare_float_array("classes")
    activation_sums = declare_simd_array(_UNIT_COUNT, scratch=True)
    activations = declare_simd_array(_UNIT_COUNT, scratch=True)
    hidden_gradient = declare_simd_array(_UNIT_COUNT, scratch=True)  # of the log-likelihood
    probabilities = declare_float_array("classes", scratch=True)

    def initialize_new_inputs(self, input_count: int, column_count: int) -> None:
        for input_index in range(self.input_count, input_count):
            for unit in range(_UNIT_COUNT):
                self.initialize_weight(input_index, unit, column_count)
        self.input_count = input_count

    def initialize_weight(self, input_index: int, unit: int, column_count: int) -> None:
        """Draw it uniformly with variance 1 / `column_count`, or from [-1, 1) for the bias."""
        bound = math.sqrt(3 / max(column_count, 1)) if input_index else 1.0
        self.hidden_weights[input_index, unit] = bound * (2 * self.random.draw_uniform() - 1)

    def accumulate_activations(self) -> None:
        for start in range(0, _UNIT_COUNT, WIDTH):
            add(self.activation_sums, start, load(self.activations, start))

    def reset_weakest_unit(self, column_count: int) -> None:
        """Reinitialize the unit with the lowest product of `activation_sums` and absolute output weights.

        A dead ReLU receives no gradient, and on a long, noisy stream nearly all units would die.
        """
        weakest_unit, min_contribution = 0, math.inf
        for unit in range(_UNIT_COUNT):
            contribution = 0.0
            for label in range(len(self.output_weights)):
                contribution += abs(self.output_weights[label, unit]) * self.activation_sums[unit]
            if contribution < min_contribution:
                weakest_unit, min_contribution = unit, contribution
            self.activation_sums[unit] = 0.0
        for label in range(len(self.output_weights)):
            self.output_weights[label, weakest_unit] = 0.0
        for input_index in range(self.input_count):
            self.initialize_weight(input_index, weakest_unit, column_count)

    def compute_scores(self, example: Example, class_count: int) -> None:
        sum_0 = sum_1 = sum_2 = sum_3 = full(0)  # independent accumulators, whose additions the CPU overlaps
        for term in range(example.term_count):
            input_index, value = example.term_inputs[term], example.term_values[term]
            sum_0 += load(self.hidden_weights, (input_index, 0)) * value
            sum_1 += load(self.hidden_weights, (input_index, WIDTH)) * value
            sum_2 += load(self.hidden_weights, (input_index, 2 * WIDTH)) * value
            sum_3 += load(self.hidden_weights, (input_index, 3 * WIDTH)) * value
        for vector_index, sums in enumerate((sum_0, sum_1, sum_2, sum_3)):
            store(self.activations, vector_index * WIDTH, maximum(sums, 0))
        probabilities, max_score, exp_sum = self.probabilities, -math.inf, 0.0
        for label in range(class_count):
            score = full(0)
            for start in range(0, _UNIT_COUNT, WIDTH):
                score += load(self.output_weights, (label, start)) * load(self.activations, start)
            probabilities[label] = self.biases[label] + sum_lanes(score)
            max_score = max(max_score, probabilities[label])
        for label in range(class_count):
            probabilities[label] = approximate_exp(max(probabilities[label] - max_score, MIN_EXPONENT))
            exp_sum += probabilities[label]
        for label in range(class_count):
            probabilities[label] *= 1 / exp_sum

    def write_votes(self, class_count: int, votes: Floats) -> None:
        for label in range(class_count):
            votes[label] = self.probabilities[label]

    def update_weights(self, example: Example, label: int, class_count: int, age: int) -> None:
        """Call after `compute_scores` on `example`. `age` is the number of records learned before it."""
        if self.probabilities[label] > 1 - NEGLIGIBLE_ERROR:
            return
        rate_scale = 1 + _WARM_UP_BOOST / math.sqrt(1 + age / _WARM_UP_RECORDS)
        rate_scale *= estimate_label_reliability(self.probabilities[label], _LABEL_NOISE / class_count)
        activations, gradient, squares = self.activations, self.hidden_gradient, full(0)
        for start in range(0, _UNIT_COUNT, WIDTH):
            squares += load(activations, start) * load(activations, start)
            store(gradient, start, 0)
        rate = rate_scale * _OUTPUT_RATE * math.sqrt(class_count) / (1 + sum_lanes(squares))
        for class_index in range(class_count):
            error = 1.0 * (class_index == label) - self.probabilities[class_index]
            if abs(error) > NEGLIGIBLE_ERROR / class_count:
                self.biases[class_index] += rate * error
                for start in range(0, _UNIT_COUNT, WIDTH):
                    add(gradient, start, load(self.output_weights, (class_index, start)) * error)
                    add(self.output_weights, (class_index, start), load(activations, start) * (rate * error))
        rate = rate_scale * _HIDDEN_RATE / example.squared_norm
        for start in range(0, _UNIT_COUNT, WIDTH):
            store(gradient, start, where(load(activations, start) > 0, load(gradient, start) * rate, 0))
        for term in range(example.term_count):
            input_index, value = example.term_inputs[term], example.term_values[term]
            for start in range(0, _UNIT_COUNT, WIDTH):
                add(self.hidden_weights, (input_index, start), load(gradient, start) * value)
