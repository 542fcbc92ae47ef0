"""A model at a vocabulary limit replaces unused features and values, and its memory stays bounded."""

import gzip
import os
import random
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from driftwake.api import Classifier
from driftwake.learners.auto import encoder
from driftwake.models.encoding import usage_tracker, vocabulary
from driftwake.models.encoding.usage import NOMINAL, NUMERIC, VALUES
from driftwake.models.snapshots import snapshot
from driftwake.models.snapshots.snapshot import SnapshotError
from driftwake.models.summary import summarise_model
from driftwake.pipeline.join import LabelJoin
from driftwake.records.batch import Batch, DictionaryColumn
from driftwake.records.binary_columns import StringColumn
from driftwake.scoring.alerts.config import AlertConfig
from driftwake.scoring.shift import state
from tests.models.snapshots.store_model import STORED
from tests.support.learning import get_digest, make_batch, make_evaluator, predict_records

TREE = "tree:grace=10,delta=0.3,max_leaves=8"
LEARNERS = ["nb", "dwm:period=5", "eddm", "wm", "wm-blum", TREE, "dwm:period=5,base=tree,grace=10", "auto"]


@pytest.fixture
def small_limits(monkeypatch):
    for name, value in {"MAX_VALUES": 12, "MAX_FEATURES": 12, "MAX_CELLS": 80}.items():
        monkeypatch.setattr(vocabulary, name, value)
    for name, value in {
        "EVICTION_INTERVAL": 20,
        "MIN_IDLE_TIME": 10,
        "DEFAULT_GAP": 10,
        "BACKOFF_BELOW_COUNT": 2,
    }.items():
        monkeypatch.setattr(usage_tracker, name, value)


def make_campaign_records(row_count, period=100, features=("campaign",)):
    """Each feature has two values in use, which determine the label and are replaced every `period` rows."""
    labels = np.random.default_rng(0).integers(0, 2, row_count).tolist()
    return [
        (dict.fromkeys(features, f"c{2 * (row // period) + label}"), "ab"[label])
        for row, label in enumerate(labels)
    ]


def make_churning_records(row_count=1_000):
    """Reaches each of `small_limits`, with values and features of both kinds that vanish or recur."""
    generator, records = random.Random(0), []
    for row in range(row_count):
        label = generator.randrange(2)
        features = {
            "id": f"id{row}",
            "campaign": f"c{(2 * (row // 25) + label) % 30}",
            "user": f"u{generator.randrange(20)}",
            f"sensor{row // 70}": generator.gauss(2 * label, 1),
            f"tag{row // 90 % 8}": generator.choice("xyz"),
        }
        present_features = {name: value for name, value in features.items() if generator.random() > 0.1}
        records.append((present_features, "ab"[label ^ (generator.random() < 0.1)]))
    return records


CHURNING_RECORDS = make_churning_records()


def compute_accuracy(predicted_labels, records, start):
    return np.mean(
        [
            predicted == label
            for predicted, (_, label) in zip(predicted_labels[start:], records[start:], strict=True)
        ]
    )


def list_active_names(evaluator, kind):
    return [name for _, name in evaluator.models[""].vocabulary.names.iterate_active(kind)]


def restart_models(evaluator):
    for key, model in list(evaluator.models.items()):
        evaluator.add_model(key, snapshot.load_snapshot(snapshot.dump_snapshot(model)))


@pytest.mark.parametrize("learner", ["nb", "dwm", "eddm", "auto"])
def test_new_values_are_learned_past_the_value_limit(learner):
    records, evaluator = make_campaign_records(40_000, period=40), make_evaluator(learner)
    assert compute_accuracy(predict_records(evaluator, records), records, start=20_000) > 0.9
    assert len(evaluator.models[""].vocabulary.names.values) == vocabulary.MAX_VALUES
    (limit,) = summarise_model("", evaluator.models[""])[0]["limits_reached"]
    assert limit.startswith("'campaign' has too many distinct values")


def test_new_values_are_learned_past_the_cell_limit(monkeypatch):
    monkeypatch.setattr(vocabulary, "MAX_CELLS", 1_000)
    records, evaluator = make_campaign_records(20_000, features=("first", "second")), make_evaluator("nb")
    assert compute_accuracy(predict_records(evaluator, records), records, start=13_000) > 0.95
    assert sum(evaluator.models[""].vocabulary.names.get_lengths()) == 500


@pytest.mark.parametrize("learner", ["nb", "wm", "wm-blum", "auto"])
@pytest.mark.parametrize("convert", [float, str])
def test_new_features_are_learned_past_the_feature_limit(small_limits, learner, convert):
    labels = np.random.default_rng(0).integers(0, 2, 4_000).tolist()
    records = [({f"f{row // 100}": convert(label)}, "ab"[label]) for row, label in enumerate(labels)]
    evaluator = make_evaluator(learner)
    assert compute_accuracy(predict_records(evaluator, records), records, start=2_000) > 0.8
    active_features = list_active_names(evaluator, NUMERIC if convert is float else NOMINAL)
    assert "f39" in active_features and "f0" not in active_features
    assert max(evaluator.models[""].vocabulary.names.get_lengths()[:VALUES]) == vocabulary.MAX_FEATURES
    if learner.startswith("wm"):
        model = evaluator.models[""]
        assert (
            summarise_model("", model)[0]["experts"]
            == model.learner_entries[learner].state["learner.expert_count"]
        )


def test_tree_at_max_leaves_splits_on_new_values(small_limits):
    records, evaluator = make_campaign_records(6_000), make_evaluator("tree:grace=10,delta=0.3,max_leaves=4")
    predict_records(evaluator, records)
    (entry,) = evaluator.models[""].learner_entries.values()
    values = evaluator.models[""].vocabulary.names.values
    operands = entry.state["learner.base.operands"][entry.state["learner.base.children"][:, 0] > 0]
    split_values = {values[int(operand)] for operand in operands}
    assert split_values and split_values <= set(list_active_names(evaluator, VALUES))
    assert entry.state["learner.base.used_slot_count"] == len(operands) + 1


def test_auto_releases_inputs_at_its_own_limit():
    """Forty features exceed its inputs while each is far below MAX_VALUES."""
    records = make_campaign_records(9_000, period=20, features=[f"f{index}" for index in range(40)])
    evaluator = make_evaluator("auto")
    assert compute_accuracy(predict_records(evaluator, records), records, start=8_100) > 0.85
    assert len(evaluator.models[""].vocabulary.names.values) > 2 * encoder.MAX_INPUTS


def test_reused_index_retains_nothing(small_limits):
    evaluator = make_evaluator(*LEARNERS)
    predict_records(evaluator, CHURNING_RECORDS[:700])
    model, checked_count = evaluator.models[""], 0
    for entry in model.learner_entries.values():
        for path, slot in entry.state.layout.slots.items():
            for axis, dimension in enumerate(() if slot.variable.scratch else slot.variable.dimensions):
                free_indexes = model.vocabulary.names.free_indexes.get(dimension, [])
                assert not entry.state[path].take(free_indexes, axis).any(), path
                checked_count += len(free_indexes)
    assert checked_count


def test_unique_ids_replace_nothing():
    records = [({"id": f"id{row}"}, "ab"[row % 2]) for row in range(20_000)]
    evaluator = make_evaluator("nb")
    assert not evaluator.process_batch(make_batch(records)).evictions
    assert list_active_names(evaluator, VALUES) == [("id", f"id{row}") for row in range(1_000)]


def test_stable_values_survive_among_unique_ids_and_rare_values():
    users = np.random.default_rng(0).zipf(1.1, 100_000)
    records = [({"user": f"u{user}"}, "ab"[user % 2]) for user in users.tolist()]
    evaluator, frequent_values = make_evaluator("nb"), {("user", f"u{user}") for user in range(1, 101)}
    predict_records(evaluator, records[:20_000])
    for start in range(20_000, len(records), 1_000):
        predict_records(evaluator, records[start : start + 1_000])
        assert frequent_values <= set(list_active_names(evaluator, VALUES))


def test_frequent_new_value_enters_while_all_old_values_are_in_use():
    old_records = [({"user": f"u{row % 1_000}"}, "a") for row in range(8_000)]
    new_records = [record for old in old_records[:4_000] for record in (old, ({"user": "new"}, "b"))]
    evaluator = make_evaluator("nb")
    predict_records(evaluator, old_records + new_records)
    assert predict_records(evaluator, [({"user": "new"}, None)]) == ["b"]
    assert len(list_active_names(evaluator, VALUES)) >= 992


@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(boundaries=st.lists(st.integers(0, len(CHURNING_RECORDS)), min_size=1, max_size=12))
def test_batch_splits_restarts_and_other_keys_change_nothing(small_limits, boundaries):
    records = [
        (features, label if row % 7 else None) for row, (features, label) in enumerate(CHURNING_RECORDS)
    ]
    expected_evaluator, evaluator, actual_predictions = (
        make_evaluator(*LEARNERS),
        make_evaluator(*LEARNERS),
        [],
    )
    expected = expected_evaluator.process_batch(make_batch(records))
    for start, end in pairwise(sorted([0, *boundaries, len(records)])):
        interleaved = [records[index] for row in range(start, end) for index in (-row, row)]
        results = evaluator.process_batch(make_batch(interleaved, ["other", ""] * (end - start)))
        actual_predictions.append(results.predictions[:, 1::2])
        restart_models(evaluator)
    assert all(
        any(len(scheduled.eviction[kind]) for scheduled in expected.evictions)
        for kind in (NUMERIC, NOMINAL, VALUES)
    )
    np.testing.assert_array_equal(np.hstack(actual_predictions), expected.predictions)
    assert summarise_model("", evaluator.models[""]) == summarise_model("", expected_evaluator.models[""])


@pytest.mark.filterwarnings("ignore:a record has none of the model's features")
@pytest.mark.parametrize("learner", LEARNERS)
def test_learn_one_equals_learn_many(small_limits, learner):
    """Without the ids, most records have only known names and so take the single-record path."""
    features = [
        {name: record[name] for name in record.keys() - {"id", "user"}} for record, _ in CHURNING_RECORDS
    ]
    labels = [label for _, label in CHURNING_RECORDS]
    batch_model, single_model, actual = Classifier(learner), Classifier(learner), []
    expected = batch_model.learn_many(features, labels).tolist()
    for record, label in zip(features, labels, strict=True):
        actual.append(single_model.predict_one(record))
        single_model.learn_one(record, label)
    assert single_model.summary()["digest"] == batch_model.summary()["digest"]
    assert single_model.summary()["limits_reached"]
    assert actual == expected


def test_predicting_changes_no_model(small_limits):
    evaluator = make_evaluator("nb", "auto")
    predict_records(evaluator, CHURNING_RECORDS[:500])
    expected = snapshot.dump_snapshot(evaluator.models[""])
    evaluator.learn_batch(make_batch([(features, None) for features, _ in CHURNING_RECORDS]))
    assert snapshot.dump_snapshot(evaluator.models[""]) == expected


def test_digest_is_independent_of_the_hash_seed():
    script = (
        "from tests.models.test_eviction import *; evaluator = make_evaluator('nb');"
        "predict_records(evaluator, make_campaign_records(9_000, period=8)); print(get_digest(evaluator))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    output = subprocess.check_output(
        [sys.executable, "-c", script], env=environment, cwd=Path(__file__).parents[2]
    )
    evaluator = make_evaluator("nb")
    predict_records(evaluator, make_campaign_records(9_000, period=8))
    assert output.decode().strip() == get_digest(evaluator)


def test_late_labels_give_the_same_model_as_immediate_ones(small_limits):
    delay, expected_evaluator, join = 30, make_evaluator("nb"), LabelJoin(make_evaluator("nb"))
    predict_records(expected_evaluator, CHURNING_RECORDS)
    events = [(row, row, (features, None)) for row, (features, _) in enumerate(CHURNING_RECORDS)]
    events += [(row + delay + 0.5, row, ({}, label)) for row, (_, label) in enumerate(CHURNING_RECORDS)]
    _, ids, records = zip(*sorted(events), strict=True)
    for start in range(0, len(records), 170):
        chunk = records[start : start + 170]
        label_only = np.array([label is not None for _, label in chunk])
        batch = replace(
            make_batch(chunk),
            ids=StringColumn.from_values(list(map(str, ids[start : start + 170]))),
            label_only=label_only,
        )
        list(join.process_batch(batch))
    assert get_digest(join.evaluator) == get_digest(expected_evaluator)


@pytest.mark.parametrize("version", [1, 2])
def test_full_model_of_an_earlier_format_learns_new_values(version):
    """The releases learned 1,100 distinct values of `campaign`, and reported these digests."""
    model = snapshot.load_snapshot(gzip.decompress((STORED / f"full-vocabulary-{version}.gz").read_bytes()))
    assert model.compute_digest("dwm") == "4695786b284767c2511fb720fbc99e28"
    assert model.compute_digest("nb") == "e98e1c1ca4781beb2e85fb4b52d3cb8d"
    evaluator, records = make_evaluator("dwm", "nb"), make_campaign_records(8_000)
    evaluator.add_model("", model)
    assert compute_accuracy(predict_records(evaluator, records), records, start=5_200) > 0.95


@pytest.mark.parametrize("free_indexes", [[0, 0], [99], [-1]])
def test_invalid_free_indexes_are_rejected_on_load(free_indexes):
    evaluator = make_evaluator("nb")
    predict_records(evaluator, make_campaign_records(10))
    evaluator.models[""].vocabulary.names.free_indexes["values"] = free_indexes
    with pytest.raises(SnapshotError, match="free_indexes"):
        snapshot.load_snapshot(snapshot.dump_snapshot(evaluator.models[""]))


@pytest.mark.parametrize("batch_size", [89, 90, 3_000])
def test_shift_monitor_replaces_absent_columns(monkeypatch, batch_size):
    monkeypatch.setattr(state, "MAX_FEATURES", 4)
    rows, noise = np.arange(3_000), np.random.default_rng(0).random(3_000)
    numeric = {f"old{index}": np.where(rows < 500, noise, np.nan) for index in range(2)}
    numeric |= {"stable": noise, "new": np.where(rows < 1_000, np.nan, noise + (rows >= 2_000))}
    batch = Batch(numeric, {}, DictionaryColumn.from_values([None] * len(rows)))
    evaluator, events = make_evaluator("watched", alert_config=AlertConfig(smallest_shift=1)), []
    for start in range(0, len(rows), batch_size):
        events += [
            (start + row, event.features)
            for row, event in evaluator.process_batch(batch[start : start + batch_size]).events
        ]
        restart_models(evaluator)
    row, shifted_features = events[-1]
    assert row == 2_159 and "new" in shifted_features
    assert set(evaluator.models[""].shift.get_feature_scores()) == {"stable", "new", "old1"}
