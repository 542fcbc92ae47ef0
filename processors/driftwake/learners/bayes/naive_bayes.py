"""Naive Bayes, with Gaussian numeric features and Laplace-smoothed nominal ones."""

import math
from collections.abc import Mapping
from typing import ClassVar

from driftwake.kernels import (
    Floats,
    declare_float_array,
    declare_int_array,
    declare_simd_array,
    declare_transposed,
    simd,
    to_unsigned_index,
)
from driftwake.kernels.simd import APPROXIMATE_LOG_ERROR, WIDTH, load, log, store, where
from driftwake.learners.base import NONE, TIE_TOLERANCE, BaseLearner, EncodedRow, move_block
from driftwake.learners.bayes import formulas
from driftwake.learners.bayes.formulas import ALL, accumulate_log, compute_mixed_terms, update_moments
from driftwake.learners.bayes.vectorized import VectorizedNaiveBayes
from driftwake.learners.numeric_filter import NumericFilter

_VALUE, _VARIANCE = range(2)


class NaiveBayes(BaseLearner, frozen=True):
    """Processes eight features per vector, one expert at a time. Stores counts, means and sums of squares."""

    stored_names: ClassVar = VectorizedNaiveBayes.stored_names

    numeric_filter = NumericFilter()
    class_counts = declare_transposed(VectorizedNaiveBayes.class_counts, "experts", "classes")
    moments = declare_transposed(VectorizedNaiveBayes.moments, "experts", "groups", 3, "numeric", padded=True)
    value_counts = declare_transposed(VectorizedNaiveBayes.value_counts, "experts", "values", "groups")
    feature_counts = declare_transposed(VectorizedNaiveBayes.feature_counts, "experts", "nominal", "classes")
    distinct_counts = declare_transposed(VectorizedNaiveBayes.distinct_counts, "experts", "nominal")
    inputs = declare_simd_array(2, "numeric", scratch=True)  # each feature's value and variance
    # Per vector, at its offset: whether any of its features is mostly constant.
    is_mixed = declare_int_array("numeric", scratch=True)
    scores = declare_float_array("experts", "classes", scratch=True)

    def derive_sizes(self, sizes: Mapping[str, int]) -> Mapping[str, int]:
        return {"groups": sizes["classes"] + 1}

    def compute_votes(self, row: EncodedRow, expert_count: int) -> None:
        for expert in range(expert_count):
            self.compute_vote(row, expert)

    def compute_vote(self, row: EncodedRow, expert: int) -> None:
        """Set the vote of `expert`. Exact logs take a third of the time, so only near ties use them."""
        for offset in range(0, self.inputs.shape[1], WIDTH):
            x = self.numeric_filter.clip_values(row, offset)
            variance = formulas.compute_overall_variance(self.moments, expert, offset)
            is_informative = (x == x) & (variance > formulas.MIN_VARIANCE)
            is_discrete = is_informative & self.numeric_filter.find_mostly_constant(offset)
            store(self.inputs, (_VALUE, offset), where(is_informative, x, 0))
            store(self.inputs, (_VARIANCE, offset), where(is_informative, variance, 0))
            self.is_mixed[to_unsigned_index(offset)] = simd.any_lane(is_discrete)
        is_exact = row.needs_probabilities
        while not (self.select_class(row, expert, is_exact) or is_exact):
            is_exact = True

    def select_class(self, row: EncodedRow, expert: int, is_exact: bool) -> bool:
        """Set the vote. Return whether the winning margin exceeds the error of `approximate_log`."""
        best, second, vote = -math.inf, -math.inf, NONE
        for label in range(self.class_counts.shape[1]):
            class_count = self.class_counts[expert, label]
            score = self.compute_score(row, expert, label, is_exact) if class_count else -math.inf
            self.scores[expert, label] = score
            is_better, second = score > best + TIE_TOLERANCE, max(second, min(score, best))
            best, vote = score if is_better else best, label if is_better else vote
        self.votes[expert] = vote
        return best - second > WIDTH * APPROXIMATE_LOG_ERROR + TIE_TOLERANCE * abs(best)

    def compute_score(self, row: EncodedRow, expert: int, label: int, is_exact: bool) -> float:
        """Return the log of prior times likelihood, up to a term common to all classes."""
        prior, log_sum, factors = self.class_counts[expert, label], simd.full(0), 1
        moments, is_first_lane = self.moments, simd.arange(0) == 0
        for feature in range(self.distinct_counts.shape[1]):
            prior *= self.compute_frequency(row, expert, feature, label)
            factors += 1
            if factors == formulas.FACTORS_PER_LOG:
                prior, log_sum, factors = 1.0, log_sum + log(where(is_first_lane, prior * prior, 1)), 0
        product = where(is_first_lane, prior * prior, 1)
        for offset in range(0, moments.shape[3], WIDTH):
            x, variance = load(self.inputs, (_VALUE, offset)), load(self.inputs, (_VARIANCE, offset))
            if self.is_mixed[to_unsigned_index(offset)]:
                is_discrete = self.numeric_filter.find_mostly_constant(offset)
                scale, distance = compute_mixed_terms(
                    moments, expert, variance, label, x, is_discrete, offset
                )
            else:
                mean, precision, scale = formulas.compute_gaussian(moments, expert, variance, label, offset)
                distance = formulas.compute_distance(mean, precision, x)
            product, log_sum, factors = accumulate_log(product * scale, log_sum - distance, factors + 1)
        return 0.5 * simd.sum_lanes(log_sum + (log(product) if is_exact else simd.approximate_log(product)))

    def compute_frequency(self, row: EncodedRow, expert: int, feature: int, label: int) -> float:
        value = to_unsigned_index(row.nominal_indexes[feature])
        if row.nominal_indexes[feature] == NONE or not self.value_counts[expert, value, ALL]:
            return 1.0
        value_count = self.value_counts[expert, value, label + 1]
        feature_count = self.feature_counts[expert, feature, label]
        distinct_count = self.distinct_counts[expert, feature]
        return formulas.compute_laplace_frequency(value_count, feature_count, distinct_count)

    def add_probabilities(self, expert: int, probabilities: Floats) -> None:
        best = self.scores[expert, int(self.votes[expert])]
        for label in range(self.scores.shape[1]):
            probabilities[label] += math.exp(self.scores[expert, label] - best)

    def train_experts(self, row: EncodedRow, label: int, expert_count: int) -> None:
        self.filter_row(row, label)
        for expert in range(expert_count):
            self.train_expert(row, label, expert)

    def filter_row(self, row: EncodedRow, label: int) -> bool:
        """Update `numeric_filter` and clear the moments of reset features. Return whether there are any."""
        has_reset = self.numeric_filter.learn_row(row, label)
        if has_reset:
            for feature in range(self.moments.shape[3]):
                if self.numeric_filter.is_reset(feature):
                    self.moments[:, :, :, feature] = 0.0
        return has_reset

    def train_expert(self, row: EncodedRow, label: int, expert: int) -> None:
        """Called after `filter_row`."""
        self.class_counts[expert, label] += 1
        for offset in range(0, self.moments.shape[3], WIDTH):
            x = load(self.numeric_filter.training_values, offset)
            x, weight = where(x == x, x, 0), where(x == x, 1, 0)
            update_moments(self.moments, expert, ALL, x, weight, offset)
            update_moments(self.moments, expert, label + 1, x, weight, offset)
        for feature in range(self.distinct_counts.shape[1]):
            if row.nominal_indexes[feature] != NONE:
                value = to_unsigned_index(row.nominal_indexes[feature])
                self.distinct_counts[expert, feature] += self.value_counts[expert, value, ALL] == 0
                self.feature_counts[expert, feature, label] += 1
                self.value_counts[expert, value, ALL] += 1
                self.value_counts[expert, value, label + 1] += 1

    def move_expert(self, source: int, target: int) -> None:
        move_block(self.class_counts, source, target)
        move_block(self.moments, source, target)
        move_block(self.value_counts, source, target)
        move_block(self.feature_counts, source, target)
        move_block(self.distinct_counts, source, target)
