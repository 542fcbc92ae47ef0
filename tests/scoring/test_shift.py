"""Shift detection in features and predictions, which needs no labels."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwake.models.events import ShiftAlert
from driftwake.models.snapshots import snapshot
from driftwake.models.summary import summarise_model
from driftwake.records.batch import Batch, DictionaryColumn
from driftwake.scoring.alerts.config import AlertConfig
from driftwake.scoring.shift import state
from tests.support.learning import make_batch, make_edge_case_records, make_evaluator

CHANGE_POINT = 5000


def make_unlabelled_batch(size=10_000, seed=0):
    rng = np.random.default_rng(seed)
    numeric = {
        "normal": rng.normal(size=size),
        "amount": rng.lognormal(0, 3, size) * 1e200,
        "flag": (rng.random(size) < 0.01).astype(float),
        "constant": np.ones(size),
        "sparse": np.where(rng.random(size) < 0.05, rng.random(size), np.nan),
    }
    nominal = {
        "color": DictionaryColumn(
            rng.integers(3, size=size, dtype=np.int32), ["red", "green", "blue", "new"]
        ),
        "user": DictionaryColumn((rng.zipf(1.3, size) % 5000).astype(np.int32), list(map(str, range(5000)))),
    }
    return Batch(numeric, nominal, DictionaryColumn.from_values([None] * size))


def get_column(batch, name):
    return batch.numeric[name] if name in batch.numeric else batch.nominal[name].codes


def collect_shifts(batch, evaluator=None):
    events = (evaluator or make_evaluator("watched")).process_batch(batch).events
    return [event for _, event in events if isinstance(event, ShiftAlert)]


def test_stationary_input_raises_no_shift():
    assert collect_shifts(make_unlabelled_batch(500_000)) == []


@pytest.mark.parametrize(
    ("name", "transform"),
    [
        pytest.param("normal", lambda values: values + 0.5, id="mean"),
        pytest.param("normal", lambda values: values * 3, id="spread"),
        pytest.param("normal", lambda values: values * 0, id="stuck"),
        pytest.param("normal", lambda values: values * np.nan, id="missing"),
        pytest.param("amount", lambda values: values * 100, id="unit"),
        pytest.param("flag", lambda values: np.arange(len(values)) % 8 == 0, id="a rare flag"),
        pytest.param("constant", lambda values: values + 1, id="constant, up"),
        pytest.param("constant", lambda values: values - 1, id="constant, down"),
        pytest.param("color", lambda values: np.minimum(values, 1), id="a value disappears"),
        pytest.param(
            "color", lambda values: np.where(np.arange(len(values)) % 10, values, 3), id="a new value"
        ),
        pytest.param("user", lambda values: values + 100 * (values < 100), id="other users"),
    ],
)
def test_shifted_feature_is_reported_once_without_labels(name, transform):
    batch, evaluator = make_unlabelled_batch(), make_evaluator("watched")
    get_column(batch, name)[CHANGE_POINT:] = transform(get_column(batch, name)[CHANGE_POINT:])
    (event,) = collect_shifts(batch, evaluator)
    assert (list(event.features), event.predictions, event.record) == ([name], {}, CHANGE_POINT + 2000)
    (summary,) = summarise_model("", evaluator.models[""])
    assert (summary["moved_features"], summary["shifts"]) == ([name], 1)


def test_score_is_cohens_h():
    indexes, evaluator = np.arange(6000), make_evaluator("watched")
    values = np.where(indexes < 3000, indexes % 2, indexes % 5 > 0).astype(float)
    evaluator.process_batch(Batch({"x": values}, {}, DictionaryColumn.from_values([None] * 6000)))
    expected = 2 * np.arcsin(np.sqrt(0.5)) - 2 * np.arcsin(np.sqrt(0.2))
    assert evaluator.models[""].shift.get_feature_scores()["x"].score == pytest.approx(expected, abs=0.002)


def test_threshold_is_an_effect_size():
    batch = make_unlabelled_batch(100_000)
    batch.numeric["normal"][50_000:] += 0.15
    assert collect_shifts(batch) == []
    (event,) = collect_shifts(batch, make_evaluator("watched", alert_config=AlertConfig(smallest_shift=0.08)))
    assert list(event.features) == ["normal"]


def test_prediction_shift_is_reported():
    rng = np.random.default_rng(0)
    is_fraud = rng.random(10_000) < np.repeat([0.005, 0.1], CHANGE_POINT)
    (event,) = collect_shifts(
        replace(
            make_unlabelled_batch(), predictions=DictionaryColumn(is_fraud.astype(np.int32), ["ok", "fraud"])
        )
    )
    assert (event.features, list(event.predictions)) == ({}, ["watched"])


def test_shift_clears_when_it_ends_or_becomes_the_reference():
    batch, evaluator = make_unlabelled_batch(140_000), make_evaluator("watched")
    for shifted_rows in (slice(5000, 10_000), slice(15_000, 130_000)):
        batch.numeric["normal"][shifted_rows] += 2
    shifted_counts = []
    for start, end in itertools.pairwise([0, 10_000, 15_000, 100_000, 130_000, 140_000]):
        evaluator.process_batch(batch[start:end])
        shifted_counts.append(int(evaluator.models[""].shift.buffer["shifted_feature_count"]))
    assert shifted_counts == [1, 0, 1, 0, 1]


def test_removed_learner_raises_no_shift():
    batch, before, after = make_unlabelled_batch(), make_evaluator("watched", "nb"), make_evaluator("watched")
    before.process_batch(batch[:CHANGE_POINT])
    del before.models[""].learner_entries["nb"]
    after.add_model("", before.models[""])
    assert collect_shifts(batch[CHANGE_POINT:], after) == []


def test_rows_repeated_with_a_late_label_are_counted_once():
    batch, evaluator = make_unlabelled_batch(), make_evaluator("watched")
    batch.numeric["normal"][CHANGE_POINT:] += 2
    evaluator.score_batch(evaluator.learn_batch(batch), repeats=np.arange(len(batch)) >= CHANGE_POINT)
    buffer = evaluator.models[""].shift.buffer
    assert (buffer["record_count"], buffer["shift_count"]) == (CHANGE_POINT, 0)


def test_column_count_is_bounded(monkeypatch):
    monkeypatch.setattr(state, "MAX_FEATURES", 10)
    evaluator = make_evaluator("watched")
    evaluator.process_batch(make_batch([({f"field{index}": 1.0}, None) for index in range(50)]))
    assert len(evaluator.models[""].shift.columns) == 10


RECORDS = [
    (features, None if index % 3 else label)
    for index, (features, label) in enumerate(make_edge_case_records(0, 1500))
]


@settings(max_examples=10)
@given(boundaries=st.lists(st.integers(0, len(RECORDS)) | st.sampled_from(range(90, 1500, 90)), max_size=8))
def test_results_do_not_depend_on_batch_boundaries_or_restores(boundaries):
    reference, evaluator = (
        make_evaluator("nb", alert_config=AlertConfig(smallest_shift=1)) for _ in range(2)
    )
    expected, actual = collect_shifts(make_batch(RECORDS), reference), []
    for start, end in itertools.pairwise(sorted([0, *boundaries, len(RECORDS)])):
        actual += collect_shifts(make_batch(RECORDS[start:end]), evaluator)
        for key, model in list(evaluator.models.items()):
            evaluator.add_model(key, snapshot.load_snapshot(snapshot.dump_snapshot(model)))
    assert actual == expected and "constant" in actual[0].features
    assert snapshot.dump_snapshot(evaluator.models[""]) == snapshot.dump_snapshot(reference.models[""])


def test_first_predictions_after_a_long_wait_for_labels_are_no_shift():
    batch = make_unlabelled_batch(20_000)
    codes = np.where(np.arange(len(batch)) < 8_000, -1, batch.numeric["normal"] > 0).astype(np.int32)
    batch = replace(batch, labels=DictionaryColumn(codes, ["a", "b"]))
    assert collect_shifts(batch, make_evaluator("nb")) == []
