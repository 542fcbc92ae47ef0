"""Mostly constant features, outliers and rare features must not lower the accuracy of a learner."""

import numpy as np
import pytest

from driftwake.records.batch import Batch, DictionaryColumn
from tests.support.learning import make_evaluator

ROW_COUNT = 6000
ROWS = np.arange(ROW_COUNT)

BAYES_SPECS = ["nb", "wm", "dwm", "eddm", "tree"]
# With pruning, `wm-blum` loses the pair expert of a linear stream for 4 in 10 seeds, even without outliers.
SPECS = [*BAYES_SPECS, "wm-blum:theta=0"]


def find_correct_rows(spec, labels, numeric, nominal=None):
    nominal = {
        name: DictionaryColumn.from_values(map(str, column)) for name, column in (nominal or {}).items()
    }
    numeric = {name: column.astype(float) for name, column in numeric.items()}
    results = make_evaluator(spec).learn_batch(
        Batch(numeric, nominal, DictionaryColumn.from_values(map(str, labels)))
    )
    return results.predictions[0] == results.labels


def compute_accuracy(*arguments):
    """Return the accuracy over the second half of the stream."""
    return find_correct_rows(*arguments)[ROW_COUNT // 2 :].mean()


def generate_linear_stream(seed=0):
    a, b = np.random.default_rng(seed).uniform(0, 10, (2, ROW_COUNT))
    return a + b > 10, a, b


def generate_classes(rng):
    labels = rng.integers(4, size=ROW_COUNT)
    return labels, {"x": rng.normal(2 * labels, 1)}


@pytest.mark.parametrize(("column_count", "off", "on"), [(4, 0, 1), (30, 0, 1), (30, 1, -1), (100, 0, 1)])
@pytest.mark.parametrize("spec", SPECS)
def test_one_hot_numbers_score_as_booleans(spec, column_count, off, on):
    losses = []
    for seed in range(3):  # which experts `wm` prunes first depends on the seed
        rng = np.random.default_rng(seed)
        labels, numeric = generate_classes(rng)
        zones = rng.integers(column_count, size=ROW_COUNT)
        zones = np.where(rng.random(ROW_COUNT) < 0.3, labels * (column_count // 4), zones)
        zones[(labels == 0) & (zones >= 2 * column_count // 3)] = 0
        flags = {f"zone_{zone}": zones == zone for zone in range(column_count)}
        numbers = {name: np.where(flag, on, off) for name, flag in flags.items()}
        expected = compute_accuracy(spec, labels, numeric, flags)
        losses.append(expected - compute_accuracy(spec, labels, numeric | numbers))
    assert np.mean(losses) < 0.02


@pytest.mark.parametrize("kind", ["counts", "refunds"])
@pytest.mark.parametrize("spec", SPECS)
def test_mostly_constant_columns_do_not_lower_accuracy(spec, kind):
    rng = np.random.default_rng(0)
    labels, numeric = generate_classes(rng)
    counts = [rng.poisson(0.02 * (1 + 2 * (labels == index % 4))) for index in range(10)]
    columns = {
        f"column_{index}": 1 + count if kind == "counts" else count * rng.lognormal(3, 1, ROW_COUNT)
        for index, count in enumerate(counts)
    }
    assert compute_accuracy(spec, labels, numeric | columns) > compute_accuracy(spec, labels, numeric) - 0.015


@pytest.mark.parametrize("outlier", [300, -1e4, 1772359200, 1e300])
@pytest.mark.parametrize("rows", [[0], [1], [7], [9], [2000], [0, 1, 2], [0, 12, 25], ROWS[3::200]], ids=str)
@pytest.mark.parametrize("spec", SPECS)
def test_accuracy_recovers_after_outliers(spec, rows, outlier):
    for seed in range(3):
        labels, a, b = generate_linear_stream(seed)
        expected = compute_accuracy(spec, labels, {"a": a, "b": b})
        a[rows] = outlier
        assert compute_accuracy(spec, labels, {"a": a, "b": b}) > expected - 0.02


@pytest.mark.parametrize("outlier", [-99999, 1e9])
@pytest.mark.parametrize("row", [0, 9, 500])
def test_wm_blum_with_pruning_recovers_after_an_outlier(row, outlier):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=ROW_COUNT)
    numeric = {name: rng.normal(shift * labels) for name, shift in {"a": 2.5, "b": 1, "c": 0}.items()}
    expected = compute_accuracy("wm-blum", labels, numeric)
    numeric["a"][row] = outlier
    assert compute_accuracy("wm-blum", labels, numeric) > expected - 0.02


@pytest.mark.parametrize("row", [0, 2000])
@pytest.mark.parametrize("spec", SPECS)
def test_an_outlier_does_not_disable_a_flag(spec, row):
    rng = np.random.default_rng(0)
    labels = rng.random(ROW_COUNT) < 0.1
    flag = np.where(row == ROWS, 9999, labels)
    assert compute_accuracy(spec, labels, {"flag": flag, "noise": rng.random(ROW_COUNT)}) > 0.99


@pytest.mark.parametrize("occurrence", [0, 20])
@pytest.mark.parametrize("outlier_label", [False, True])
@pytest.mark.parametrize("spec", BAYES_SPECS)
def test_outlier_preserves_recall_of_rare_class(spec, outlier_label, occurrence):
    rng = np.random.default_rng(0)
    labels = rng.random(ROW_COUNT) < 0.02
    amounts = rng.normal(50 + 50 * labels, 10)
    amounts[ROWS[labels == outlier_label][occurrence]] = 1e9
    is_correct = find_correct_rows(spec, labels, {"amount": amounts})
    assert is_correct[labels & (ROWS > ROW_COUNT // 2)].mean() > 0.9


@pytest.mark.parametrize("spec", BAYES_SPECS)
def test_rare_classes_outside_the_bounds_are_distinguished(spec):
    rng = np.random.default_rng(0)
    labels = np.where(ROWS < 200, 0, rng.choice(3, ROW_COUNT, p=[0.96, 0.02, 0.02]))
    amounts = rng.normal(1, 0.05, ROW_COUNT) * np.array([10, 1e3, 1e5])[labels]
    is_correct = find_correct_rows(spec, labels, {"amount": amounts})
    assert is_correct[(labels > 0) & (ROWS > ROW_COUNT // 2)].mean() > 0.95


def test_wm_is_as_accurate_when_classes_arrive_in_runs():
    """The first window of the numeric filter then contains only one class."""
    losses = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        labels = np.repeat(rng.integers(20, size=ROW_COUNT // 10), 10)
        columns = rng.normal(rng.normal(size=(10, 20))[:, labels] * np.geomspace(0.3, 10, 10)[:, None])
        shuffled, in_runs = (
            compute_accuracy("wm", labels[order], dict(zip("abcdefghij", columns[:, order], strict=True)))
            for order in (rng.permutation(ROWS), ROWS)
        )
        losses.append(shuffled - in_runs)
    assert np.mean(losses) < 0.02


@pytest.mark.parametrize("scale", [30, 1e3, 1e9])
@pytest.mark.parametrize("spec", SPECS)
def test_permanent_change_of_scale_is_learned(spec, scale):
    _, a, _ = generate_linear_stream()
    assert compute_accuracy(spec, a > 5, {"a": np.where(ROWS < 200, a, a * scale)}) > 0.95


@pytest.mark.parametrize("occurrence_count", [1, 2, 40])
@pytest.mark.parametrize("spec", SPECS)
def test_rare_features_do_not_lower_accuracy(spec, occurrence_count):
    labels, a, b = generate_linear_stream()
    feature_indexes = np.where(ROWS % 20 == 0, ROWS // (20 * occurrence_count), -1)
    rare = {
        f"rare_{index}": np.where(feature_indexes == index, ROWS % 7, np.nan)
        for index in range(feature_indexes.max() + 1)
    }
    expected = compute_accuracy(spec, labels, {"a": a, "b": b})
    assert compute_accuracy(spec, labels, {"a": a, "b": b} | rare) > expected - 0.01


@pytest.mark.parametrize("spec", SPECS)
def test_an_informative_feature_that_appears_late_is_learned(spec):
    labels, a, b = generate_linear_stream()
    assert compute_accuracy(spec, labels, {"a": a, "b": np.where(ROWS < 300, np.nan, b)}) > 0.9
