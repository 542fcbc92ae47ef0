"""Naive Bayes for a model that predicts many records per learned record, as in holdout evaluation."""

import math

import msgspec

from driftwake.kernels import declare_int, declare_simd_array
from driftwake.kernels.simd import WIDTH, Vector, full, load, log, maximum, store, where
from driftwake.learners.base import EncodedRow, Learner
from driftwake.learners.bayes import formulas
from driftwake.learners.bayes.vectorized import VectorizedNaiveBayes

MEAN, PRECISION, LOG = range(3)


class CachedNaiveBayes(VectorizedNaiveBayes, frozen=True):
    """Caches divisions and logs until the next training. Scores and saved state equal the base class's."""

    gaussians = declare_simd_array("classes", "numeric", 3, "experts", scratch=True)
    final_logs = declare_simd_array("classes", "experts", scratch=True)
    is_cache_valid = declare_int(scratch=True)  # these three stay valid until the next `train_experts`

    train_uncached = VectorizedNaiveBayes.train_experts

    def train_experts(self, row: EncodedRow, label: int, expert_count: int) -> None:
        self.is_cache_valid = 0
        self.train_uncached(row, label, expert_count)

    def compute_votes(self, row: EncodedRow, expert_count: int) -> None:
        self.split_row(row)
        is_complete = len(self.feature_counts) == 0
        for feature in range(len(self.moments)):
            is_complete &= not math.isnan(self.continuous_values[feature])
        for offset in range(0, expert_count, WIDTH):
            if not is_complete:
                self.compute_vector_votes(row, offset)
                continue
            if not self.is_cache_valid:
                self.fill_cache(offset)
            for label in range(len(self.class_counts)):
                store(self.scores, (label, offset), self.compute_cached_score(label, offset))
            self.select_classes(offset)
        self.is_cache_valid |= is_complete

    def fill_cache(self, offset: int) -> None:
        moments = self.moments
        for label in range(len(self.class_counts)):
            class_count = load(self.class_counts, (label, offset))
            product, factors = maximum(class_count * class_count, 1), 1
            for feature in range(len(self.moments)):
                variance = formulas.compute_overall_variance(moments, feature, offset)
                mean, precision, scale = formulas.compute_gaussian(moments, feature, variance, label, offset)
                product, log_sum, factors = formulas.accumulate_log(product * scale, full(0), factors + 1)
                store(self.gaussians, (label, feature, MEAN, offset), mean)
                store(self.gaussians, (label, feature, PRECISION, offset), precision)
                store(self.gaussians, (label, feature, LOG, offset), log_sum)
            store(self.final_logs, (label, offset), where(class_count > 0, log(product), -math.inf))

    def compute_cached_score(self, label: int, offset: int) -> Vector:
        """Add the same terms as `compute_score`, in the same order, so that the result is identical."""
        gaussians, log_sum = self.gaussians, full(0)
        for feature in range(len(self.moments)):
            mean = load(gaussians, (label, feature, MEAN, offset))
            precision = load(gaussians, (label, feature, PRECISION, offset))
            log_sum -= formulas.compute_distance(mean, precision, self.continuous_values[feature])
            log_sum += load(gaussians, (label, feature, LOG, offset))
        return 0.5 * (log_sum + load(self.final_logs, (label, offset)))


def use_cached_bayes(learner: Learner) -> Learner:
    """Return `learner` with a VectorizedNaiveBayes base replaced by CachedNaiveBayes."""
    is_vectorized = type(getattr(learner, "base", None)) is VectorizedNaiveBayes
    return msgspec.structs.replace(learner, base=CachedNaiveBayes()) if is_vectorized else learner
