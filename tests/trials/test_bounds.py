"""The paper's theorems, as properties of the kernels on random records."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwake.learners import parse_learners
from driftwake.learners.ensembles.dwm import Dwm
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.records.batch import Batch, DictionaryColumn
from driftwake.trials.paper import bounds

few_examples = settings(max_examples=25, deadline=None, derandomize=True)
betas, thetas = st.floats(0.05, 0.8), st.floats(0.005, 0.5)


@st.composite
def generate_batches(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    x = random.random((draw(st.integers(1, 5)), 60))
    labels = (x[0] > 0.5) ^ (random.random(60) < draw(st.floats(0, 0.5)))
    return Batch(
        {f"x{index}": column for index, column in enumerate(x)},
        {},
        DictionaryColumn.from_values(map(str, labels)),
    )


def make_unique_class_batch(count):
    """Every record has a new class, so every expert is always wrong."""
    return Batch(
        {"x": np.zeros(count), "y": np.zeros(count)}, {}, DictionaryColumn.from_values(map(str, range(count)))
    )


@few_examples
@given(generate_batches(), betas)
def test_remaining_weight_is_bounded_by_theorems_1_and_3(batch, beta):
    expert_count, remaining = bounds.observe_weight_fractions(batch, beta)
    mistake_counts = np.arange(len(remaining))
    assert len(remaining) > 1
    assert (remaining >= bounds.compute_min_weight_fraction(beta, mistake_counts) * (1 - 1e-9)).all()
    assert (
        remaining <= bounds.compute_max_weight_fraction(beta, mistake_counts, expert_count) * (1 + 1e-9)
    ).all()


def test_theorem_1_is_reached_when_every_expert_errs():
    assert bounds.observe_weight_fractions(make_unique_class_batch(9), 0.5).remaining == pytest.approx(
        bounds.compute_min_weight_fraction(0.5, np.arange(9))
    )


@few_examples
@given(generate_batches(), betas, thetas)
def test_wm_prunes_no_sooner_than_theorem_2(batch, beta, theta):
    removed = (
        PrequentialEvaluator(parse_learners([f"wm:beta={beta},theta={theta}"]))
        .learn_batch(batch)
        .changes[0, :, 2]
    )
    assert not removed[
        : bounds.count_penalties_to_removal(beta, theta)
    ].any()  # the first record has no penalty


@few_examples
@given(generate_batches(), betas, thetas, st.integers(1, 3))
def test_dwm_expert_lifetime_is_bounded_by_theorem_2(batch, beta, theta, period):
    for weights, removed in bounds.observe_expert_lifetimes(
        batch, Dwm(beta=beta, theta=theta, period=period)
    ):
        assert (
            weights >= bounds.compute_min_weight_fraction(beta, np.arange(len(weights))) * (1 - 1e-9)
        ).all()
        assert not removed or len(weights) >= bounds.count_penalties_to_removal(beta, theta)


def test_theorem_2_is_reached_by_dwm():
    # One misprediction adds an expert, which then errs on every class that the others have learned.
    values = DictionaryColumn.from_values("abcdefgh" * 20 + "?" + "abcdefgh")
    lifetimes = bounds.observe_expert_lifetimes(Batch({}, {"x": values}, values), Dwm(period=1))
    assert (
        min(len(weights) for weights, removed in lifetimes if removed)
        == bounds.count_penalties_to_removal(0.5, 0.01)
        == 7
    )


@given(betas, thetas, st.floats(0.001, 1))
@few_examples
def test_theorem_2_counts_the_penalties_exactly(beta, theta, weight):
    count = bounds.count_penalties_to_removal(beta, theta, weight)
    assert weight * beta**count < theta
    assert count == 0 or weight * beta ** (count - 1) >= theta
    assert bounds.count_penalties_to_removal(0.5, 0.125) == 4  # a weight equal to theta is not pruned
