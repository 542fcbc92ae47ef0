"""Naive Bayes for an ensemble with many experts."""

import math
from collections.abc import Mapping
from typing import ClassVar

from driftwake.kernels import Floats, declare_int, declare_simd_array, simd
from driftwake.kernels.simd import APPROXIMATE_LOG_ERROR, WIDTH, Vector, add, full, load, store, where
from driftwake.learners.base import NONE, TIE_TOLERANCE, BaseLearner, EncodedRow, move_lane
from driftwake.learners.bayes import formulas
from driftwake.learners.bayes.formulas import ALL, accumulate_log, compute_gaussian, update_moments
from driftwake.learners.numeric_filter import NumericFilter


class VectorizedNaiveBayes(BaseLearner, frozen=True):
    """Processes eight experts per vector, one feature at a time. Each learns exactly as in NaiveBayes."""

    stored_names: ClassVar = {
        "class_counts": "seen",
        "feature_counts": "present",
        "distinct_counts": "distinct",
    }

    numeric_filter = NumericFilter()
    class_counts = declare_simd_array("classes", "experts")
    moments = declare_simd_array("numeric", "groups", 3, "experts")
    value_counts = declare_simd_array("values", "groups", "experts")
    feature_counts = declare_simd_array("nominal", "classes", "experts")  # records that had the feature
    distinct_counts = declare_simd_array("nominal", "experts")  # distinct values of the feature
    continuous_values = declare_simd_array("numeric", scratch=True)  # NaN if missing or mostly constant
    discrete_values = declare_simd_array("numeric", scratch=True)
    has_discrete = declare_int(scratch=True)
    variances = declare_simd_array("numeric", WIDTH, scratch=True)
    scores = declare_simd_array("classes", "experts", scratch=True)

    def derive_sizes(self, sizes: Mapping[str, int]) -> Mapping[str, int]:
        return {"groups": sizes["classes"] + 1}

    def compute_votes(self, row: EncodedRow, expert_count: int) -> None:
        self.split_row(row)
        for offset in range(0, expert_count, WIDTH):
            self.compute_vector_votes(row, offset)

    def split_row(self, row: EncodedRow) -> None:
        """Clip the row's numeric values, and separate the mostly constant features from the others."""
        has_discrete = False
        for offset in range(0, len(self.continuous_values), WIDTH):
            x = self.numeric_filter.clip_values(row, offset)
            is_discrete = self.numeric_filter.find_mostly_constant(offset)
            store(self.continuous_values, offset, where(is_discrete, math.nan, x))
            store(self.discrete_values, offset, where(is_discrete, x, math.nan))
            has_discrete |= simd.any_lane(is_discrete)
        self.has_discrete = has_discrete

    def compute_vector_votes(self, row: EncodedRow, offset: int) -> None:
        """Compute the votes of the experts from `offset`. Called after `split_row`."""
        for feature in range(len(self.moments)):
            variance = formulas.compute_overall_variance(self.moments, feature, offset)
            store(self.variances, (feature, 0), variance)
        is_exact = row.needs_probabilities
        while True:
            for label in range(len(self.class_counts)):
                is_trained, score = load(self.class_counts, (label, offset)) > 0, full(-math.inf)
                if simd.any_lane(is_trained):
                    score = where(is_trained, self.compute_score(row, label, offset, is_exact), score)
                store(self.scores, (label, offset), score)
            if self.select_classes(offset) or is_exact:
                return
            is_exact = True

    def select_classes(self, offset: int) -> bool:
        """Set `votes`. Return whether every winning margin exceeds the error of `approximate_log`."""
        best, second, vote = full(-math.inf), full(-math.inf), full(NONE)
        for label in range(len(self.class_counts)):
            score = load(self.scores, (label, offset))
            is_better, second = score > best + TIE_TOLERANCE, simd.maximum(second, simd.minimum(score, best))
            best, vote = where(is_better, score, best), where(is_better, label, vote)
        store(self.votes, offset, vote)
        min_margin = APPROXIMATE_LOG_ERROR + TIE_TOLERANCE * simd.maximum(best, 0 - best)
        return not simd.any_lane(best - second <= min_margin)

    def compute_score(self, row: EncodedRow, label: int, offset: int, is_exact: bool) -> Vector:
        """Return the log of prior times likelihood, up to a term common to all classes."""
        prior = simd.maximum(load(self.class_counts, (label, offset)), 1)
        product, log_sum, factors = prior * prior, full(0), 1
        moments = self.moments
        for feature in range(len(moments)):
            x = self.continuous_values[feature]
            if not math.isnan(x):
                variance = load(self.variances, (feature, 0))
                mean, precision, scale = compute_gaussian(moments, feature, variance, label, offset)
                distance = formulas.compute_distance(mean, precision, x)
                product, log_sum, factors = accumulate_log(product * scale, log_sum - distance, factors + 1)
        if self.has_discrete:
            for feature in range(len(moments)):
                x = self.discrete_values[feature]
                if not math.isnan(x):
                    variance = load(self.variances, (feature, 0))
                    p = formulas.compute_discrete_likelihood(moments, feature, variance, label, x, offset)
                    product, log_sum, factors = accumulate_log(product * (p * p), log_sum, factors + 1)
        for feature in range(len(self.feature_counts)):
            if row.nominal_indexes[feature] != NONE:
                p = self.compute_frequency(feature, row.nominal_indexes[feature], label, offset)
                product, log_sum, factors = accumulate_log(product * p * p, log_sum, factors + 1)
        return 0.5 * (log_sum + (simd.log(product) if is_exact else simd.approximate_log(product)))

    def compute_frequency(self, feature: int, value: int, label: int, offset: int) -> Vector:
        value_count = load(self.value_counts, (value, label + 1, offset))
        feature_count = load(self.feature_counts, (feature, label, offset))
        distinct_count = load(self.distinct_counts, (feature, offset))
        frequency = formulas.compute_laplace_frequency(value_count, feature_count, distinct_count)
        return where(load(self.value_counts, (value, ALL, offset)) > 0, frequency, 1)

    def add_probabilities(self, expert: int, probabilities: Floats) -> None:
        best = self.scores[int(self.votes[expert]), expert]
        for label in range(len(self.scores)):
            probabilities[label] += math.exp(self.scores[label, expert] - best)

    def requires_votes(self) -> bool:
        return False

    def train_experts(self, row: EncodedRow, label: int, expert_count: int) -> None:
        if self.numeric_filter.learn_row(row, label):
            for feature in range(len(self.moments)):
                if self.numeric_filter.is_reset(feature):
                    self.moments[feature] = 0.0
        for offset in range(0, expert_count, WIDTH):
            self.train_vector(row, label, where(simd.arange(offset) < expert_count, 1, 0), offset)

    def train_vector(self, row: EncodedRow, label: int, weight: Vector, offset: int) -> None:
        """Train the experts from `offset`, in the lanes where `weight` is 1."""
        add(self.class_counts, (label, offset), weight)
        for feature in range(len(self.moments)):
            x = self.numeric_filter.training_values[feature]
            if not math.isnan(x):
                update_moments(self.moments, feature, ALL, x, weight, offset)
                update_moments(self.moments, feature, label + 1, x, weight, offset)
        for feature in range(len(self.feature_counts)):
            value = int(row.nominal_indexes[feature])
            if value != NONE:
                is_new = load(self.value_counts, (value, ALL, offset)) == 0
                add(self.distinct_counts, (feature, offset), where(is_new, weight, 0))
                add(self.feature_counts, (feature, label, offset), weight)
                add(self.value_counts, (value, ALL, offset), weight)
                add(self.value_counts, (value, label + 1, offset), weight)

    def move_expert(self, source: int, target: int) -> None:
        move_lane(self.class_counts, source, target)
        move_lane(self.moments, source, target)
        move_lane(self.value_counts, source, target)
        move_lane(self.feature_counts, source, target)
        move_lane(self.distinct_counts, source, target)
