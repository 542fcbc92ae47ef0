"""The weighted vote and multiplicative weight updates that `Wm` and `Dwm` share."""

from typing import Annotated, ClassVar

from msgspec import Meta

from driftwake.kernels import Floats, declare_float_array, declare_int, declare_simd_array
from driftwake.kernels.simd import WIDTH, full, load, store, sum_lanes, where
from driftwake.learners.base import Learner, find_best_class


class WeightedVote(Learner, frozen=True):
    """Only the first `expert_count` weights are nonzero."""

    beta: Annotated[float, Meta(gt=0, lt=1, description="Weight multiplier for a wrong expert")] = 0.5
    theta: Annotated[float, Meta(ge=0, lt=1, description="Prune below this relative weight")] = 0.01

    stored_names: ClassVar = {"expert_count": "alive"}

    expert_count = declare_int(at_most="experts")
    weights = declare_simd_array("experts")
    class_weights = declare_float_array("classes", scratch=True)

    def sum_votes(self, votes: Floats) -> int:
        for label in range(len(self.class_weights)):
            weight_sums = full(0)
            for offset in range(0, self.expert_count, WIDTH):
                weight_sums += where(load(votes, offset) == label, load(self.weights, offset), 0)
            self.class_weights[label] = sum_lanes(weight_sums)
        return find_best_class(self.class_weights)

    def add_probabilities(self, probabilities: Floats) -> None:
        for label in range(len(self.class_weights)):
            probabilities[label] += self.class_weights[label]

    def penalise_experts(self, votes: Floats, label: int) -> None:
        for offset in range(0, self.expert_count, WIDTH):
            weights = load(self.weights, offset)
            store(self.weights, offset, where(load(votes, offset) == label, weights, weights * self.beta))

    def rescale_weights(self) -> None:
        """Scale the weights so that the maximum is 1."""
        max_weight = 0.0
        for expert in range(self.expert_count):
            max_weight = max(max_weight, self.weights[expert])
        if max_weight != 1:
            for offset in range(0, self.expert_count, WIDTH):
                store(self.weights, offset, load(self.weights, offset) / max_weight)

    def find_prunable_expert(self, end: int) -> int:
        """Return the last expert before `end` whose weight is below `theta`, or -1."""
        expert = end - 1
        while expert >= 0 and self.weights[expert] >= self.theta:
            expert -= 1
        return expert

    def append_weight(self) -> int:
        """Add an expert with weight 1, and return its index."""
        self.weights[self.expert_count] = 1.0
        self.expert_count += 1
        return self.expert_count - 1

    def remove_weight(self, expert: int) -> int:
        """Overwrite the weight of `expert` with the last one. Return the last index, for `move_expert`."""
        self.expert_count -= 1
        self.weights[expert] = self.weights[self.expert_count]
        self.weights[self.expert_count] = 0.0
        return self.expert_count
