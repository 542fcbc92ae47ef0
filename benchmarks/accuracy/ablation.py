"""Variants of `auto` with one part disabled. Each variant is compiled separately."""

import math

from driftwake.kernels.simd import load, sum_lanes
from driftwake.learners.auto import Auto
from driftwake.learners.auto.forest import Forest
from driftwake.learners.auto.label_transitions import LabelTransitionModel
from driftwake.learners.auto.linear import FAST_LANE, Linear
from driftwake.learners.auto.neighbours import Neighbours
from driftwake.learners.auto.network import Network
from driftwake.learners.auto.stacker import Stacker


class NoFastLinear(Linear, frozen=True):
    def write_votes(self, class_count, fast_votes, concept_votes):
        for label in range(class_count):
            concept_votes[label] = sum_lanes(
                load(self.probabilities, (label, 0)) * self.get_concept_weights()
            )


class NoConceptLinear(Linear, frozen=True):
    def write_votes(self, class_count, fast_votes, concept_votes):
        for label in range(class_count):
            fast_votes[label] = self.probabilities[label, FAST_LANE]


class NoNetwork(Network, frozen=True):
    def compute_scores(self, example, class_count): ...
    def update_weights(self, example, label, class_count, age): ...


class NoForest(Forest, frozen=True):
    """The neighbours still need column weights, so the sampling slots are allocated evenly."""

    def compute_scores(self, example, class_count): ...
    def update_leaves(self, window_index, label, class_count): ...

    def has_negligible_error(self, window_index):
        return False

    def rebuild_oldest_tree(self, window, column_inputs, start, end):
        if end < 128 or end % 128 == 0:
            self.builder.importance.allocate_slots(len(column_inputs), 0.5)


class NoNearestVotes(Neighbours, frozen=True):
    def vote_nearest(self, window, delay, votes): ...


class NoRecentVotes(Neighbours, frozen=True):
    def vote_recent(self, window, delay, nearest_votes, label_votes): ...


class NoTransitions(LabelTransitionModel, frozen=True):
    def write_votes(self, window, delay, votes): ...
    def update_probabilities(self, window, record, delay): ...


class EqualWeights(Stacker, frozen=True):
    def update_weights(self, label, class_count, delay): ...


class NoEarlyExit(Stacker, frozen=True):
    def can_exit_early(self, class_count, vote_count):
        return False


class NoUnitReset(Network, frozen=True):
    def reset_weakest_unit(self, column_count): ...


class NoWeightDecay(Linear, frozen=True):
    max_update_count, weight_decay = math.inf, 1.0


def _replace_parts(**parts: object) -> Auto:
    return type("AblatedAuto", (Auto,), {"__module__": __name__, **parts})()


ABLATIONS = {
    "Fast linear": _replace_parts(linear=NoFastLinear()),
    "Concept linear": _replace_parts(linear=NoConceptLinear()),
    "Network": _replace_parts(network=NoNetwork()),
    "Forest": _replace_parts(forest=NoForest()),
    "Nearest": _replace_parts(neighbours=NoNearestVotes()),
    "Recent nearest and recent labels": _replace_parts(neighbours=NoRecentVotes()),
    "Transitions": _replace_parts(transitions=NoTransitions()),
    "Learned weights": _replace_parts(stacker=EqualWeights()),
    "Early exit": _replace_parts(stacker=NoEarlyExit()),
}

# These affect only a model that has learned many records.
AGEING_ABLATIONS = {
    "Unit reset": _replace_parts(network=NoUnitReset()),
    "Weight decay": _replace_parts(linear=NoWeightDecay()),
}
