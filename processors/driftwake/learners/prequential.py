"""The test-then-train kernel: one learner predicts each row, then learns it if it has a label."""

from typing import NamedTuple

from driftwake.kernels import Floats, Ints, State, to_unsigned_index
from driftwake.learners.base import NONE, Codes, EncodedRow, Learner

SIGNAL, ADDED, REMOVED = range(3)
NOT_PREDICTED = -2  # in `predictions`, marks a row that is only to be learned


class LearnerArrays(NamedTuple):
    numeric_values: Floats
    nominal_indexes: Codes
    labels: Codes
    external_predictions: Codes
    delays: Codes
    # Outputs. On entry, a class in `predictions` means that this row was the learner's last prediction.
    # `probabilities` has no columns unless they are requested.
    predictions: Codes
    changes: Codes
    probabilities: Floats


class Prequential(State, frozen=True):
    learner: Learner

    def process_rows(self, io: LearnerArrays, rows: Ints) -> int:
        for completed_count in range(len(rows)):
            index = to_unsigned_index(rows[completed_count])
            if not self.learner.check_capacity():
                return completed_count
            is_requested = io.predictions[index] != NOT_PREDICTED
            needs_probabilities = is_requested and io.probabilities.shape[1] > 0
            external, delay = int(io.external_predictions[index]), int(io.delays[index])
            numeric, nominal = io.numeric_values[index], io.nominal_indexes[index]
            row = EncodedRow(numeric, nominal, external, delay, needs_probabilities)
            if io.predictions[index] == NONE or (not is_requested and self.learner.requires_prediction()):
                io.predictions[index] = self.learner.predict_row(row)
            if needs_probabilities and io.predictions[index] != NONE:
                self.write_probabilities(io.probabilities[index])
            if io.labels[index] >= 0:
                result = self.learner.learn_row(row, to_unsigned_index(io.labels[index]))
                io.changes[index, SIGNAL], io.changes[index, ADDED], io.changes[index, REMOVED] = result
        return len(rows)

    def write_probabilities(self, probabilities: Floats) -> None:
        self.learner.add_probabilities(probabilities)
        total = 0.0
        for label in range(len(probabilities)):
            total += probabilities[label]
        for label in range(len(probabilities)):
            probabilities[label] /= total
