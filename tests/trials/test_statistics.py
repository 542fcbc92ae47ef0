import numpy as np
import pytest
from scipy import stats

from driftwake.trials.analysis.statistics import (
    compare_pairs,
    estimate_mean,
    estimate_proportion,
    rank_learners,
)

VALUES = np.random.default_rng(0).normal([0, 0.1, 1], size=(14, 3))


def test_interval_is_students_t_and_ignores_nan():
    values_with_nan = np.vstack([VALUES, [np.nan, 5, np.nan]])
    actual = estimate_mean(values_with_nan)
    assert actual.trials.tolist() == [14, 15, 14]
    for column, values in enumerate(values_with_nan.T):
        expected = stats.ttest_1samp(values, 0, nan_policy="omit").confidence_interval()
        assert (actual.low[column], actual.high[column]) == pytest.approx(expected)


def test_one_trial_has_no_interval():
    actual = estimate_mean(np.array([0.7]))
    assert actual.mean == 0.7
    assert np.isnan([actual.low, actual.high]).all()


def test_zero_proportion_has_positive_upper_limit():
    assert estimate_proportion(np.zeros(1000, bool))[1:] == pytest.approx((0, 0, 0.00383), abs=1e-5)


def test_comparisons_are_paired_and_corrected():
    actual = compare_pairs(VALUES)
    expected = [stats.ttest_rel(VALUES[:, a], VALUES[:, b]).pvalue for a, b in actual.pairs]
    assert actual.p == pytest.approx(expected)
    low, middle, high = sorted(expected)
    assert sorted(actual.p_holm) == pytest.approx([3 * low, max(3 * low, 2 * middle), max(2 * middle, high)])


def test_equal_learners_do_not_differ():
    identical = VALUES[:, [0, 0, 0]]
    assert compare_pairs(identical).p_holm.tolist() == [1, 1, 1]
    assert (rank_learners(identical).ranks.tolist(), rank_learners(identical).p) == ([2, 2, 2], 1)


def test_critical_difference_matches_nemenyi_table():
    actual = rank_learners(np.arange(4) + np.zeros((14, 1)))
    assert actual.ranks.tolist() == [4, 3, 2, 1]
    assert actual.critical_difference == pytest.approx(2.569 * np.sqrt(4 * 5 / (6 * 14)), abs=1e-3)
    assert actual.p < 1e-6
