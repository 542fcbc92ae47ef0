"""A proxy learner for a model that runs elsewhere."""

from driftwake.detectors import STABLE
from driftwake.kernels import Floats, declare_int
from driftwake.learners.base import EncodedRow, Learner, LearnResult


class ExternalPredictions(Learner, frozen=True):
    """Returns the prediction that each record carries, so that it is scored and monitored like any other."""

    external_prediction = declare_int(scratch=True)

    def predict_row(self, row: EncodedRow) -> int:
        self.external_prediction = row.external_prediction
        return self.external_prediction

    def add_probabilities(self, probabilities: Floats) -> None:
        probabilities[self.external_prediction] += 1

    def learn_row(self, row: EncodedRow, label: int) -> LearnResult:
        return LearnResult(STABLE, 0, 0)
