"""Statistics across trials. Trials are the first axis, and NaN marks a trial with no value."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from driftwake.kernels import Floats

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    """A mean and its confidence interval, which is NaN for a single trial. Fields are column names."""

    trials: Any
    mean: Any
    low: Any
    high: Any


def divide_or_nan(numerator: Any, denominator: Any) -> Floats:
    return np.divide(numerator, np.where(denominator == 0, np.nan, denominator))


def compute_mean(values: Any, axis: int = 0) -> Floats:
    """Like `np.nanmean`, but without a warning where all values are NaN."""
    return divide_or_nan(np.nansum(values, axis), np.sum(~np.isnan(values), axis))


def estimate_mean(values: Any) -> Estimate:
    """Return the mean and Student's t interval."""
    count, mean = np.sum(~np.isnan(values), axis=0), compute_mean(values)
    variance = divide_or_nan(np.nansum((values - mean) ** 2, axis=0), np.maximum(count - 1, 0))
    # Scaled here, because SciPy returns NaN for scale=0.
    half_width = stats.t.interval(CONFIDENCE, count - 1)[1] * np.sqrt(divide_or_nan(variance, count))
    return Estimate(count, mean, mean - half_width, mean + half_width)


def estimate_proportion(outcomes: Any) -> Estimate:
    """Return Wilson's interval, whose width is not 0 even if `outcomes` are all true or all false."""
    test = stats.binomtest(int(np.sum(outcomes)), len(outcomes))
    return Estimate(test.n, test.statistic, *test.proportion_ci(CONFIDENCE, "wilson"))


class Comparisons(NamedTuple):
    pairs: list[tuple[int, int]]
    difference: Estimate
    p: Floats
    p_holm: Floats


def compare_pairs(values: Floats) -> Comparisons:
    """Run a paired t-test on each pair of columns, with Holm's correction for multiple comparisons."""
    pairs = list(combinations(range(values.shape[1]), 2))
    first, second = np.transpose(pairs)
    differences = values[:, first] - values[:, second]
    p = np.where(differences[0] == 0, 1.0, 0.0)  # for pairs whose difference is the same in every trial
    has_variance = np.ptp(differences, axis=0) > 1e-12
    if has_variance.any():
        p[has_variance] = stats.ttest_1samp(differences[:, has_variance], 0).pvalue
    order, p_holm = np.argsort(p), np.empty_like(p)
    p_holm[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return Comparisons(pairs, estimate_mean(differences), p, p_holm)


class Ranking(NamedTuple):
    block_count: int
    ranks: Floats  # 1 is best
    p: float  # of Friedman's test; NaN with fewer than three learners
    critical_difference: float  # of Nemenyi's test


def rank_learners(values: Floats) -> Ranking:
    """Demšar, "Statistical Comparisons of Classifiers over Multiple Data Sets", JMLR 7 (2006)."""
    block_count, learner_count = values.shape
    p = np.nan
    if learner_count > 2:
        p = stats.friedmanchisquare(*values.T).pvalue if np.ptp(values, axis=1).any() else 1.0
    quantile = stats.studentized_range.ppf(CONFIDENCE, learner_count, np.inf)
    critical_difference = quantile * np.sqrt(learner_count * (learner_count + 1) / (12 * block_count))
    ranks = stats.rankdata(-values, axis=1).mean(axis=0)
    return Ranking(block_count, ranks, float(p), float(critical_difference))
