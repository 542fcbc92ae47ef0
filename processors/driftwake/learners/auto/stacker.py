"""Combines the experts' votes by online stacking."""

from typing import ClassVar

from driftwake.kernels import State, declare_float, declare_float_array, declare_simd_array
from driftwake.kernels.simd import (
    WIDTH,
    Vector,
    add,
    arange,
    full,
    load,
    log,
    maximum,
    minimum,
    store,
    sum_lanes,
    where,
)
from driftwake.learners.auto.arithmetic import MIN_EXPONENT, apply_softmax, approximate_exp, build_vector
from driftwake.learners.auto.fixed_share import FixedShareWeights

# The experts, in the order in which they vote.
TRANSITIONS, FAST_LINEAR, CONCEPT_LINEAR, NETWORK, FOREST, NEAREST, RECENT_NEAREST, RECENT_LABELS = range(8)
EXPERT_COUNT = WIDTH

VOTE_SMOOTHING = (0.02, 0.002, 0.002, 0.002, 0.02, 1.0, 0.2, 0.02)  # per expert, divided among the classes
_INITIAL_VARIANCE = 0.2  # of a weight; process noise is added only below it
_PROCESS_NOISE = (1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2)  # per blend: the variance added at each update
_MAX_PROCESS_NOISE = 0.01  # divided by 1 + delay^2, because delayed labels cannot track fast changes
_PASSTHROUGH_LANE = len(_PROCESS_NOISE)
_FIXED_SHARE = 1e-4
_MIN_CURVATURE_PROBABILITY = 0.35
MAX_UPDATE_PROBABILITY = 0.995  # a label predicted with a higher probability causes no update
_MAX_OPTIONAL_WEIGHT = 0.2  # an expert with a higher weight is required
_LOG_ODDS_PER_WEIGHT = 3.0  # a typical upper bound on an expert's effect on the log odds, per unit of weight
_FOREST_MARGIN = 1.0  # further log odds required once the forest has voted, because it is often overconfident


class Stacker(State, frozen=True):
    """A Fixed Share mixture of blends, one per lane.

    A blend is a logarithmic opinion pool: P(class) = softmax(sum over experts of weight * log(vote)).
    Correlated experts therefore share one weight, and a consistently wrong expert gets a negative one. An
    extended Kalman filter tracks each blend's weights, and the blends differ in their process noise.
    _PASSTHROUGH_LANE repeats CONCEPT_LINEAR's vote, so that a recurring concept needs no new weights.
    """

    stored_names: ClassVar = {"mixture": "majority", "squared_delay": "lateness"}

    mixture = FixedShareWeights()

    squared_delay = declare_float()  # at the latest update
    weights = declare_simd_array(EXPERT_COUNT, WIDTH)
    covariance = declare_simd_array(EXPERT_COUNT, EXPERT_COUNT, WIDTH)
    votes = declare_simd_array("classes", EXPERT_COUNT, scratch=True)
    log_votes = declare_simd_array("classes", EXPERT_COUNT, scratch=True)
    blend_probabilities = declare_simd_array("classes", WIDTH, scratch=True)
    margins = declare_simd_array(EXPERT_COUNT, WIDTH, scratch=True)
    gains = declare_simd_array(EXPERT_COUNT, WIDTH, scratch=True)
    probabilities = declare_float_array("classes", scratch=True)

    def get_blend_weights(self) -> Vector:
        fixed_share = _FIXED_SHARE / (1 + self.squared_delay)
        return self.mixture.get_weights(where(arange(0) <= _PASSTHROUGH_LANE, fixed_share, 0))

    def combine_votes(self, class_count: int) -> None:
        """Compute `probabilities` from `votes`. An expert whose votes are all zero has no effect."""
        smoothing = build_vector(VOTE_SMOOTHING) / class_count
        for label in range(class_count):
            store(self.log_votes, (label, 0), log(load(self.votes, (label, 0)) + smoothing))
            score = full(0)
            for expert in range(EXPERT_COUNT):
                score += load(self.weights, (expert, 0)) * self.log_votes[label, expert]
            store(self.blend_probabilities, (label, 0), score)
        apply_softmax(self.blend_probabilities, class_count)
        blend_weights = self.get_blend_weights()
        for label in range(class_count):
            self.probabilities[label] = sum_lanes(load(self.blend_probabilities, (label, 0)) * blend_weights)

    def get_expert_weight(self, expert: int, blend_weights: Vector) -> float:
        return abs(sum_lanes(load(self.weights, (expert, 0)) * blend_weights))

    def requires_expert(self, expert: int) -> bool:
        return self.get_expert_weight(expert, self.get_blend_weights()) > _MAX_OPTIONAL_WEIGHT

    def can_exit_early(self, class_count: int, vote_count: int) -> bool:
        """Return whether the best class's lead exceeds what the experts from index `vote_count` can add."""
        best, second_best = 0.0, 0.0
        for probability in self.probabilities[:class_count]:
            best, second_best = max(best, probability), max(second_best, min(best, probability))
        blend_weights, required_log_odds = self.get_blend_weights(), _FOREST_MARGIN * (vote_count > FOREST)
        for expert in range(vote_count, EXPERT_COUNT):
            required_log_odds += _LOG_ODDS_PER_WEIGHT * self.get_expert_weight(expert, blend_weights)
        return best * approximate_exp(max(-required_log_odds, MIN_EXPONENT)) > second_best

    def initialize_weights(self) -> None:
        is_blend = arange(0) < _PASSTHROUGH_LANE
        for expert in range(EXPERT_COUNT):
            passthrough_weight = 1.0 * (expert == CONCEPT_LINEAR)
            store(self.weights, (expert, 0), where(is_blend, 1 / EXPERT_COUNT, passthrough_weight))
            store(self.covariance, (expert, expert, 0), where(is_blend, _INITIAL_VARIANCE, 0))

    def update_weights(self, label: int, class_count: int, delay: int) -> None:
        """Run one Kalman step on the observation `label` against the rest. Call after `combine_votes`.

        With p = P(label), covariance C, and margins m = log vote for `label` - mean log vote for the rest:
            gains g = C m,  curvature h = p (1 - p),  damping d = 1 / (1 + h m'g)
            weights += (1 - p) d g,  C -= h d g g'
        """
        if self.probabilities[label] > MAX_UPDATE_PROBABILITY:
            return
        blends, covariance = self.blend_probabilities, self.covariance
        self.mixture.update_posterior(self.get_blend_weights(), blends, label)
        self.squared_delay = float(delay) ** 2
        label_probability, error = load(blends, (label, 0)), full(0)
        store(blends, (label, 0), 0)  # so that the sums over classes exclude `label`
        for class_index in range(class_count):
            error += load(blends, (class_index, 0))
        normalizer = 1 / error
        process_noise = minimum(build_vector(_PROCESS_NOISE), _MAX_PROCESS_NOISE / (1 + self.squared_delay))
        for expert in range(EXPERT_COUNT):
            rest_log_vote = full(0)
            for class_index in range(class_count):
                rest_log_vote += load(blends, (class_index, 0)) * self.log_votes[class_index, expert]
            store(self.margins, (expert, 0), self.log_votes[label, expert] - rest_log_vote * normalizer)
            is_below_limit = load(covariance, (expert, expert, 0)) < _INITIAL_VARIANCE
            add(covariance, (expert, expert, 0), where(is_below_limit, process_noise, 0))
        variance = full(0)
        for expert in range(EXPERT_COUNT):
            gain = full(0)
            for column in range(EXPERT_COUNT):
                gain += load(covariance, (expert, column, 0)) * load(self.margins, (column, 0))
            store(self.gains, (expert, 0), gain)
            variance += gain * load(self.margins, (expert, 0))
        # The exact curvature vanishes at a confident error, where the step would overshoot.
        curvature = error * maximum(label_probability, _MIN_CURVATURE_PROBABILITY)
        damping = 1 / (1 + curvature * variance)
        weight_step, covariance_step = error * damping, (0 - curvature) * damping
        for expert in range(EXPERT_COUNT):
            gain = load(self.gains, (expert, 0))
            add(self.weights, (expert, 0), gain * weight_step)
            for column in range(EXPERT_COUNT):
                add(covariance, (expert, column, 0), gain * load(self.gains, (column, 0)) * covariance_step)
