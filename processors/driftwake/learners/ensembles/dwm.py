"""Dynamic Weighted Majority.

Kolter and Maloof, "Dynamic Weighted Majority: An Ensemble Method for Drifting Concepts", JMLR 8 (2007).
"""

from typing import Annotated, ClassVar

from msgspec import Meta

from driftwake.detectors import STABLE
from driftwake.kernels import declare_capacity, declare_int
from driftwake.kernels.simd import WIDTH
from driftwake.learners.base import BaseLearner, EncodedRow, LearnResult
from driftwake.learners.bayes.vectorized import VectorizedNaiveBayes
from driftwake.learners.ensembles.weighted_vote import WeightedVote


class Dwm(WeightedVote, frozen=True):
    """Adds an untrained expert when the ensemble is wrong, and removes experts whose weight is low."""

    period: Annotated[int, Meta(ge=1, le=10**9, description="Records between weight updates")] = 50
    max_experts: Annotated[int, Meta(ge=2, le=4096, description="Maximum size of the ensemble")] = 256
    base: BaseLearner = VectorizedNaiveBayes()

    stored_names: ClassVar = {"record_count": "records"}

    experts = declare_capacity(WIDTH)
    record_count = declare_int()

    def check_capacity(self) -> bool:
        if self.expert_count == len(self.weights) < self.max_experts:
            self.experts = self.expert_count + WIDTH * (1 + self.expert_count // 32)
            return False
        return self.base.check_capacity()

    def predict_row(self, row: EncodedRow) -> int:
        # The probabilities are fractions of the vote, so the experts need not compute their own.
        row = EncodedRow(row.numeric_values, row.nominal_indexes, row.external_prediction, row.delay, False)
        self.base.compute_votes(row, self.expert_count)
        return self.sum_votes(self.base.votes)

    def requires_prediction(self) -> bool:
        return (self.record_count + 1) % self.period == 0 or self.base.requires_votes()

    def learn_row(self, row: EncodedRow, label: int) -> LearnResult:
        self.record_count += 1
        old_count, added_count = self.expert_count, int(self.expert_count == 0)
        if self.record_count % self.period == 0 and self.expert_count:
            self.penalise_experts(self.base.votes, label)
            added_count = int(self.sum_votes(self.base.votes) != label)
            self.rescale_weights()
            expert = self.find_expert_to_remove(self.expert_count, added_count)
            while expert >= 0:
                self.base.move_expert(self.remove_weight(expert), expert)
                expert = self.find_expert_to_remove(expert, added_count)
        if added_count:
            self.append_weight()
        self.base.train_experts(row, label, self.expert_count)
        return LearnResult(STABLE, added_count, old_count + added_count - self.expert_count)

    def find_expert_to_remove(self, end: int, added_count: int) -> int:
        """Return a prunable expert, else the lowest-weight one if over `max_experts`, else -1."""
        expert = self.find_prunable_expert(end)
        if expert < 0 and self.expert_count + added_count > self.max_experts:
            expert = 0
            for candidate in range(self.expert_count):
                if self.weights[candidate] < self.weights[expert]:
                    expert = candidate
        return expert
