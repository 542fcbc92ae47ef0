"""A base learner used without an ensemble."""

from driftwake.detectors import STABLE
from driftwake.kernels import Floats, declare_int
from driftwake.learners.base import BaseLearner, EncodedRow, Learner, LearnResult
from driftwake.learners.bayes.naive_bayes import NaiveBayes


class SingleExpert(Learner, frozen=True):
    """One expert that is never reset."""

    base: BaseLearner = NaiveBayes()

    experts = 1
    started = declare_int()

    def check_capacity(self) -> bool:
        return self.base.check_capacity()

    def predict_row(self, row: EncodedRow) -> int:
        self.base.compute_votes(row, 1)
        return int(self.base.votes[0])

    def add_probabilities(self, probabilities: Floats) -> None:
        self.base.add_probabilities(0, probabilities)

    def learn_row(self, row: EncodedRow, label: int) -> LearnResult:
        self.base.train_experts(row, label, 1)
        return LearnResult(STABLE, self.count_first_expert(), 0)

    def count_first_expert(self) -> int:
        """Return 1 on the first call, then 0: the expert counts as added with its first record."""
        added_count, self.started = 1 - self.started, 1
        return added_count
