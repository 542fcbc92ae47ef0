"""Naive Bayes on each subset of features."""

import math
from collections.abc import Mapping
from typing import ClassVar

from driftwake.kernels import (
    State,
    declare_float_array,
    declare_int,
    declare_int_array,
    declare_simd_array,
    to_unsigned_index,
)
from driftwake.kernels.simd import WIDTH, any_lane, full, get_lane, load, log, store, where
from driftwake.learners.base import NONE, TIE_TOLERANCE, EncodedRow
from driftwake.learners.bayes import formulas
from driftwake.learners.bayes.formulas import compute_mixed_terms
from driftwake.learners.bayes.naive_bayes import NaiveBayes
from driftwake.learners.ensembles.subsets import MAX_SUBSET_SIZE, SubsetExperts, get_column, is_numeric

_MEAN, _PRECISION, _LOG = range(3)


class FeatureLikelihoods(State, frozen=True):
    """The log-likelihood of each feature of one record for each class, from one shared Naive Bayes."""

    experts = 1
    bayes = NaiveBayes()
    logs = declare_simd_array("classes", 2, "feature_pairs", scratch=True)  # by class, `id & 1` and `id >> 1`
    is_computed = declare_int_array("nominal", scratch=True)
    # Per vector, at its offset: whether an expert uses any of its features.
    is_needed = declare_int_array("feature_pairs", scratch=True)
    has_reset = declare_int(scratch=True)
    # These stay valid until the next `learn_row`, which under a holdout is many records later.
    log_priors = declare_float_array("classes", scratch=True)
    has_priors = declare_int(scratch=True)
    gaussians = declare_simd_array("classes", 3, "numeric", scratch=True)
    cache_versions = declare_int_array("numeric", scratch=True)  # per vector: 1 + `record_count` when cached

    def derive_sizes(self, sizes: Mapping[str, int]) -> Mapping[str, int]:
        return {"feature_pairs": sizes["feature_ids"] // 2 + 1}

    def learn_row(self, row: EncodedRow, label: int) -> None:
        self.has_reset = self.bayes.filter_row(row, label)
        self.bayes.train_expert(row, label, 0)
        self.log_priors[label] = math.log(self.bayes.class_counts[0, label])

    def start_row(self) -> None:
        if not self.has_priors:
            for label in range(len(self.log_priors)):
                class_count = self.bayes.class_counts[0, label]
                self.log_priors[label] = math.log(class_count) if class_count > 0 else -math.inf
            self.has_priors = 1
        for index in range(len(self.is_computed)):
            self.is_computed[index] = 0

    def request_feature(self, row: EncodedRow, feature: int) -> None:
        """Compute a nominal feature's likelihoods now, or flag a numeric one for `compute_numeric`."""
        index = get_column(feature)
        if is_numeric(feature):
            self.is_needed[to_unsigned_index(index & -WIDTH)] = 1
        elif 0 <= index < len(self.is_computed) and not self.is_computed[index]:
            self.is_computed[index] = 1
            for label in range(len(self.log_priors)):
                frequency = self.bayes.compute_frequency(row, 0, index, label)
                self.logs[label, 0, feature >> 1] = get_lane(log(full(frequency)), 0)

    def compute_numeric(self, row: EncodedRow) -> None:
        for offset in range(0, self.gaussians.shape[2], WIDTH):
            if self.is_needed[to_unsigned_index(offset)]:
                self.is_needed[to_unsigned_index(offset)] = 0
                self.compute_vector(row, offset)

    def fill_cache(self, offset: int) -> None:
        moments, gaussians = self.bayes.moments, self.gaussians
        variance = formulas.compute_overall_variance(moments, 0, offset)
        for label in range(len(gaussians)):
            mean, precision, scale = formulas.compute_gaussian(moments, 0, variance, label, offset)
            store(gaussians, (label, _MEAN, offset), mean)
            store(gaussians, (label, _PRECISION, offset), precision)
            store(gaussians, (label, _LOG, offset), log(scale))

    def compute_vector(self, row: EncodedRow, offset: int) -> None:
        gaussians, moments, numeric_filter = self.gaussians, self.bayes.moments, self.bayes.numeric_filter
        x = numeric_filter.clip_values(row, offset)
        is_discrete = (x == x) & numeric_filter.find_mostly_constant(offset)
        is_mixed, version = any_lane(is_discrete), numeric_filter.record_count + 1
        if not is_mixed and self.cache_versions[to_unsigned_index(offset)] != version:
            self.cache_versions[to_unsigned_index(offset)] = version
            self.fill_cache(offset)
        variance = formulas.compute_overall_variance(moments, 0, offset) if is_mixed else full(0)
        for label in range(len(gaussians)):
            if is_mixed:
                scale, distance = compute_mixed_terms(moments, 0, variance, label, x, is_discrete, offset)
                logs = log(scale) - distance
            else:
                mean = load(gaussians, (label, _MEAN, offset))
                precision = load(gaussians, (label, _PRECISION, offset))
                logs = load(gaussians, (label, _LOG, offset)) - formulas.compute_distance(mean, precision, x)
            store(self.logs, (label, 1, offset), where(x == x, 0.5 * logs, 0))

    def get_log_likelihood(self, feature: int, label: int) -> float:
        """Return 0 for the feature id 0."""
        return self.logs[label, feature & 1, feature >> 1]


class SubsetBayes(SubsetExperts, frozen=True):
    """The experts share one set of statistics, and only the features that they use are evaluated.

    The statistics never decay, so this form of Weighted Majority adapts poorly to drift.
    """

    stored_names: ClassVar = {"likelihoods": "evidence"}

    likelihoods = FeatureLikelihoods()

    def compute_votes(self, row: EncodedRow, expert_count: int) -> None:
        likelihoods, members = self.likelihoods, self.members
        likelihoods.start_row()
        for expert in range(expert_count):
            for index in range(MAX_SUBSET_SIZE):
                likelihoods.request_feature(row, members[expert, index])
        likelihoods.compute_numeric(row)
        for expert in range(expert_count):
            best, vote = -math.inf, NONE
            for label in range(len(likelihoods.log_priors)):
                score = likelihoods.log_priors[label]
                for index in range(MAX_SUBSET_SIZE):
                    score += likelihoods.get_log_likelihood(members[expert, index], label)
                if score > best + TIE_TOLERANCE:
                    best, vote = score, label
            self.votes[expert] = vote

    def train_experts(self, row: EncodedRow, label: int, expert_count: int) -> None:
        self.likelihoods.learn_row(row, label)

    def has_reset(self) -> bool:
        return self.likelihoods.has_reset != 0

    def is_reset(self, feature: int) -> bool:
        return is_numeric(feature) and self.likelihoods.bayes.numeric_filter.is_reset(get_column(feature))
