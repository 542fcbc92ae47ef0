"""An eviction does not change what a learner predicts from the features and values that remain."""

import random

import numpy as np
import pytest

from driftwake.learners.eviction import Eviction, apply_eviction
from driftwake.models.snapshots import snapshot
from tests.support.learning import make_batch, make_evaluator

TREES = ["tree:grace=20,delta=0.3,tie=0.3", "dwm:base=tree,period=5,grace=20,delta=0.3,tie=0.3"]


def make_records(row_count, seed):
    generator, records = random.Random(seed), []
    for _ in range(row_count):
        color, shape = generator.randrange(8), generator.randrange(4)
        x, y = generator.random(), generator.random()
        label = color % 2 + (shape == 1) + (x > 0.6) + (y > 0.7) + (generator.random() < 0.1) > 1
        records.append(({"color": f"c{color}", "shape": f"s{shape}", "x": x, "y": y}, str(label)))
    return records


def train_and_evict(learner, evicted_features, evicted_values):
    """Return the evaluators before and after the eviction, and records that contain no evicted name."""
    old_evaluator, new_evaluator = make_evaluator(learner), make_evaluator(learner)
    old_evaluator.process_batch(make_batch(make_records(3_000, seed=0)))
    model = snapshot.load_snapshot(snapshot.dump_snapshot(old_evaluator.models[""]))
    names = model.vocabulary.names
    numeric, nominal = (
        np.flatnonzero(np.isin(feature_names, evicted_features))
        for feature_names in (names.numeric, names.nominal)
    )
    values = np.flatnonzero(
        [name in evicted_features or value in evicted_values for name, value in names.values]
    )
    apply_eviction(
        model.learner_entries[learner].state, Eviction(numeric, nominal, values, stale_values=values)
    )
    # Loading checks the bounds of all indexes.
    new_evaluator.add_model("", snapshot.load_snapshot(snapshot.dump_snapshot(model)))
    records = [
        ({name: value for name, value in features.items() if name not in evicted_features}, None)
        for features, _ in make_records(300, seed=1)
        if set(features.values()).isdisjoint(evicted_values)
    ]
    return old_evaluator, new_evaluator, records


def predict_probabilities(evaluator, records):
    return evaluator.learn_batch(make_batch(records), probabilities=True).probabilities


def get_variable(evaluator, path):
    (entry,) = evaluator.models[""].learner_entries.values()
    return entry.state[f"learner.{path}"]


@pytest.mark.parametrize("learner", ["nb", "dwm", "wm", "wm-blum", "auto", *TREES])
def test_evicting_values_preserves_other_predictions(learner):
    old_evaluator, new_evaluator, records = train_and_evict(learner, [], ["c1", "c2", "c5", "s1"])
    np.testing.assert_array_equal(
        predict_probabilities(new_evaluator, records), predict_probabilities(old_evaluator, records)
    )


@pytest.mark.parametrize("learner", TREES)
@pytest.mark.parametrize("features", [["x"], ["color"], ["color", "shape", "x", "y"]])
def test_evicting_features_frees_tree_slots(learner, features):
    old_evaluator, new_evaluator, records = train_and_evict(learner, features, [])
    np.testing.assert_array_equal(
        predict_probabilities(new_evaluator, records), predict_probabilities(old_evaluator, records)
    )
    used_count = get_variable(new_evaluator, "base.used_slot_count")
    assert (
        used_count
        == get_variable(new_evaluator, "base.leaf_counts").sum()
        < get_variable(old_evaluator, "base.used_slot_count")
    )
    assert used_count == np.count_nonzero(get_variable(new_evaluator, "base.owners"))


@pytest.mark.parametrize("features", [["x"], ["color"], ["color", "y"]])
def test_evicting_features_preserves_the_votes_of_autos_experts(features):
    """The neighbours are exempt, since distances no longer count the evicted columns."""
    old_evaluator, new_evaluator, records = train_and_evict("auto", features, [])
    assert get_variable(new_evaluator, "encoder.column_count") == 4 - len(features)
    for record in records[:50]:
        for evaluator in (old_evaluator, new_evaluator):
            predict_probabilities(evaluator, [record])
        for path in ("linear.probabilities", "network.probabilities", "forest.probabilities"):
            np.testing.assert_array_equal(
                get_variable(new_evaluator, path), get_variable(old_evaluator, path)
            )
