"""A first-order Markov model of the labels. It suits labels that come in runs or cycles."""

from typing import ClassVar

from driftwake.kernels import Floats, State, declare_float_array
from driftwake.learners.auto.window import Window

_LEARNING_RATE = 0.02
_MIN_PROBABILITY = 1e-9  # a smaller one is set to zero


class LabelTransitionModel(State, frozen=True):
    """`probabilities[a, b]` is a moving average of how often label b comes `delay` + 1 records after a."""

    stored_names: ClassVar = {"probabilities": "shares"}

    probabilities = declare_float_array("classes", "classes")

    def write_votes(self, window: Window, delay: int, votes: Floats) -> None:
        previous_label = window.get_label(window.record_count - 1 - delay)
        for label in range(window.class_count):
            votes[label] = self.probabilities[previous_label, label]

    def update_probabilities(self, window: Window, record: int, delay: int) -> None:
        if record > delay:
            row = self.probabilities[window.get_label(record - 1 - delay)]
            for label in range(window.class_count):
                row[label] = row[label] * (1 - _LEARNING_RATE) if row[label] > _MIN_PROBABILITY else 0.0
            row[window.get_label(record)] += _LEARNING_RATE
