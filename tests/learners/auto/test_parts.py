"""NumPy reference implementations of the parts of `auto`, compared with the kernel's variables."""

from types import SimpleNamespace

import numpy as np
import pytest
from numba import njit

from driftwake.learners.auto import stacker
from driftwake.learners.auto.nearest_search import LANE_COUNT, find_min_rows
from tests.support.learning import make_batch, make_edge_case_records, make_evaluator

CLASS_COUNT = 2
CODES_PER_SCALE = 512


@pytest.fixture(scope="module")
def steps():
    """Per record, the kernel's variables after predicting (`before`) and after learning (`after`)."""
    records = [record for record in make_edge_case_records(3, 400) if record[1] != "late"]
    evaluator, steps = make_evaluator("auto"), []

    def copy_variables():
        state = evaluator.models[""].learner_entries["auto"].state
        return {path.removeprefix("learner."): state[path].copy() for path in state.layout.slots}

    for features, label in records:
        evaluator.process_batch(make_batch([(features, None)]))
        before = copy_variables()
        label = evaluator.process_batch(make_batch([(features, label)])).labels[0]
        if before["window.class_count"] == CLASS_COUNT:
            votes = before["stacker.votes"][:CLASS_COUNT]
            steps.append(SimpleNamespace(before=before, after=copy_variables(), label=label, votes=votes))
    assert len(steps) > 300
    return steps


def select_steps_with_vote(steps, expert):
    selected = [step for step in steps if step.before["vote_count"] > expert]
    assert len(selected) > 50
    return selected


def apply_softmax(scores):
    exponentials = (1 + np.maximum(scores - scores.max(axis=0), -32) / 64) ** 64
    return exponentials / exponentials.sum(axis=0)


def build_one_hot(variables):
    inputs = np.zeros(len(variables["linear.weights"]))
    inputs[0] = 1
    for column in range(variables["encoder.column_count"]):
        code, numeric_input = variables["example.codes"][column], variables["encoder.column_inputs"][column]
        if code:
            inputs[numeric_input or code] = code / CODES_PER_SCALE if numeric_input else 1
    return inputs


def test_linear_votes_match_reference(steps):
    for step in steps:
        probabilities = apply_softmax(
            np.tensordot(build_one_hot(step.before), step.before["linear.weights"], 1)[:CLASS_COUNT]
        )
        mixture_weights = step.before["linear.mixture.posterior"] + [0, *[4e-4] * 7]
        assert step.votes[:, stacker.FAST_LINEAR] == pytest.approx(probabilities[:, 0], abs=1e-9)
        assert step.votes[:, stacker.CONCEPT_LINEAR] == pytest.approx(
            probabilities @ mixture_weights / mixture_weights.sum(), abs=1e-9
        )


def test_at_most_one_concept_model_is_updated_per_record(steps):
    updated_counts = []
    for step in steps:
        before = step.before["linear.weights"]
        changed = (step.after["linear.weights"][: len(before)] != before).any(axis=(0, 1))
        updated_counts.append(changed[1:].sum())
    assert max(updated_counts) == np.median(updated_counts) == 1


def test_network_votes_match_reference(steps):
    for step in steps:
        hidden = np.maximum(build_one_hot(step.before) @ step.before["network.hidden_weights"], 0)
        scores = step.before["network.output_weights"] @ hidden + step.before["network.biases"]
        assert step.votes[:, stacker.NETWORK] == pytest.approx(apply_softmax(scores[:CLASS_COUNT]), abs=1e-9)


def test_forest_votes_match_reference(steps):
    for step in select_steps_with_vote(steps, stacker.FOREST)[::5]:
        leaf_probabilities = []
        for tree_index in range(min(step.before["forest.tree_count"], 16)):
            tree, node = step.before["forest.nodes"][tree_index].view(np.int16).reshape(-1, 4), 0
            while tree[node, 3] != node:
                column, low, high, child = tree[node]
                node = child + (not low <= step.before["example.codes"][column] <= high)
            leaf_probabilities.append(
                step.before["forest.leaf_probabilities"][tree_index, tree[node, 0], :CLASS_COUNT]
            )
        assert np.sum(leaf_probabilities, axis=1) == pytest.approx(1)
        assert step.votes[:, stacker.FOREST] == pytest.approx(np.mean(leaf_probabilities, axis=0), abs=1e-9)


def test_neighbour_votes_match_reference(steps):
    for step in select_steps_with_vote(steps, stacker.NEAREST):
        variables = step.before
        column_count, record_count = variables["encoder.column_count"], variables["window.record_count"]
        codes = variables["window.words"].view(np.int16)[:column_count, :record_count]
        window = codes.T[::-1].astype(int)  # newest first
        is_label = np.eye(CLASS_COUNT)[variables["window.labels"][:record_count][::-1]]
        gaps = abs(window - variables["example.codes"][:column_count])
        gaps = np.where(
            variables["encoder.column_inputs"][:column_count], np.minimum(gaps // 16, 255), 48 * (gaps > 0)
        )
        distances = gaps @ variables["forest.builder.importance.slot_counts"][:column_count] + 3

        nearest = [age + 32 * distances[age::32].argmin() for age in range(min(record_count, 32))]
        similarity = (distances.min() / distances[nearest]) ** 3
        assert step.votes[:, stacker.NEAREST] == pytest.approx(similarity @ is_label[nearest], abs=1e-9)
        age_weights = 0.9 ** np.arange(min(record_count, 32))
        similarity = (distances[:32].min() / distances[:32]) ** 4
        assert step.votes[:, stacker.RECENT_NEAREST] == pytest.approx(
            age_weights * similarity @ is_label[:32], abs=1e-9
        )
        assert step.votes[:, stacker.RECENT_LABELS] == pytest.approx(
            0.1 * age_weights @ is_label[:32], abs=1e-9
        )


def test_experts_abstain_only_when_log_odds_exceed_their_weights(steps):
    early_exits = [step for step in steps if step.before["vote_count"] < stacker.EXPERT_COUNT]
    assert early_exits
    for step in early_exits:
        vote_count = step.before["vote_count"]
        mixture_weights = step.before["stacker.mixture.posterior"] + [*[1e-4] * 7, 0]
        abstaining_weight = abs(
            step.before["stacker.weights"][vote_count:] @ mixture_weights / mixture_weights.sum()
        ).sum()
        assert not step.votes[:, vote_count:].any()
        assert (
            abs(np.diff(np.log(step.before["stacker.probabilities"][:CLASS_COUNT]))) > 3 * abstaining_weight
        )


def test_blend_weights_match_reference_kalman_filter(steps):
    blend, process_noise = 3, 1e-4
    weights, covariance = np.full(8, 1 / 8), 0.2 * np.eye(8)
    for step in steps:
        if step.before["stacker.probabilities"][step.label] > stacker.MAX_UPDATE_PROBABILITY:
            continue
        log_votes = np.log(step.votes + np.divide(stacker.VOTE_SMOOTHING, CLASS_COUNT))
        probability = apply_softmax(log_votes @ weights)[step.label]
        margins = log_votes[step.label] - log_votes[1 - step.label]
        covariance += np.diag(process_noise * (covariance.diagonal() < 0.2))
        curvature = (1 - probability) * max(probability, 0.35)
        covariance = np.linalg.inv(np.linalg.inv(covariance) + curvature * np.outer(margins, margins))
        weights = weights + covariance @ margins * (1 - probability)
        assert step.after["stacker.weights"][:, blend] == pytest.approx(weights, abs=1e-7)


def test_find_min_rows_resolves_ties_to_newest_row():
    search = njit(lambda distances, newest_row, output: find_min_rows(distances, newest_row, output))
    rng = np.random.default_rng(0)
    for row_count, newest_row in [(1, 0), (2, 0), (64, 63), (64, 20)]:
        distances = rng.choice(np.array([0, 5, 40_000, 65_535], np.uint16), (row_count, LANE_COUNT))
        min_rows = np.empty(LANE_COUNT, np.uint16)
        newest_first = (newest_row - np.arange(row_count)) % row_count
        search(distances.ravel(), newest_row, min_rows)
        assert (min_rows == newest_first[distances[newest_first].argmin(axis=0)]).all()
