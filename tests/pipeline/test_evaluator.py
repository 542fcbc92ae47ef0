from dataclasses import replace

import numpy as np
import pytest

from driftwake.models.encoding import vocabulary
from driftwake.models.snapshots import snapshot
from driftwake.models.summary import summarise_model
from driftwake.pipeline.evaluator import UnknownLearnersError
from driftwake.records.batch import DictionaryColumn
from tests.support.learning import (
    get_digest,
    make_batch,
    make_edge_case_records,
    make_evaluator,
    predict_records,
)

RECORDS = make_edge_case_records(0)


def get_summary(evaluator, key=""):
    return summarise_model(key, evaluator.models[key])[0]


def test_totals_count_every_record_and_both_baselines():
    evaluator = make_evaluator("nb")
    predictions = predict_records(evaluator, [({}, label) for label in ("a", "b", "b", None, "b", "a", "a")])
    assert predictions == [None, "a", "a", "b", "b", "b", "b"]
    totals = get_summary(evaluator)
    assert (totals["records"], totals["correct"], totals["unlabelled"]) == (6, 1, 1)
    assert (totals["previous_label_accuracy"], totals["majority_accuracy"]) == (3 / 6, 1 / 6)


def test_each_change_of_concept_is_one_true_drift():
    evaluator = make_evaluator("nb")
    for concepts in ([2, 2, -1], [2, 0, 0], [1, 1, 1]):
        evaluator.process_batch(replace(make_batch(RECORDS[:3]), concepts=np.array(concepts)))
    assert get_summary(evaluator)["true_drifts"] == 2


def test_expert_count_equals_added_minus_removed():
    evaluator = make_evaluator("dwm:period=1")
    predict_records(evaluator, RECORDS)
    totals = get_summary(evaluator)
    assert totals["experts_removed"] > 0
    assert (
        totals["experts"]
        == evaluator.models[""].learner_entries["dwm:period=1"].state["learner.expert_count"]
    )


def test_keys_over_max_models_are_rejected_in_row_order():
    evaluator = make_evaluator("nb", max_models=2)
    keys = DictionaryColumn(np.array([2, 1, 0, 2, 0], np.int32), ["c", "b", "a"])
    results = evaluator.process_batch(replace(make_batch(RECORDS[:5]), keys=keys))
    assert {key: get_summary(evaluator, key)["records"] for key in evaluator.models} == {"a": 2, "b": 1}
    assert results.find_rejected_rows()["too_many_keys"].tolist() == [2, 4]


def test_drain_changes_returns_only_keys_that_had_rows():
    evaluator = make_evaluator("nb")
    predict_records(evaluator, RECORDS[:3], keys=["a", "b", "c"])
    evaluator.drain_changes()
    evaluator.remove_model("a")
    predict_records(evaluator, RECORDS[:2], keys=["b", "d"])
    assert (sorted(evaluator.drain_changes()), evaluator.drain_changes()) == (["b", "d"], {})
    assert [get_summary(evaluator, key)["records"] for key in evaluator.models] == [2, 1, 1]


def test_feature_with_unique_values_is_capped_and_reported(caplog):
    records = [({"order_id": f"t{index}", "x": float(index % 2)}, "ab"[index % 2]) for index in range(1_500)]
    single_batch, restarted = make_evaluator("nb"), make_evaluator("nb")
    assert predict_records(single_batch, records)[-2:] == ["a", "b"]
    predict_records(restarted, records[:1_200], boundaries=[1_000, 1_001])
    restarted.add_model("", snapshot.load_snapshot(snapshot.dump_snapshot(restarted.models[""])))
    predict_records(restarted, records[1_200:])
    assert get_digest(single_batch) == get_digest(restarted)
    assert len(single_batch.models[""].vocabulary.names.values) == vocabulary.MAX_VALUES
    assert "'order_id' has too many distinct values" in get_summary(single_batch)["limits_reached"][0]
    assert "'order_id' has too many distinct values" in caplog.text


def test_record_rejected_at_class_limit_changes_no_state(monkeypatch):
    monkeypatch.setattr(vocabulary, "MAX_CLASSES", 3)
    expected, evaluator = make_evaluator("dwm"), make_evaluator("dwm")
    predict_records(expected, RECORDS)
    results = evaluator.process_batch(
        make_batch([*RECORDS[:-1], ({"new": 1.0, "color": "pink"}, "fourth"), RECORDS[-1]])
    )
    assert results.find_rejected_rows()["too_many_classes"].tolist() == [len(RECORDS) - 1]
    assert get_digest(evaluator) == get_digest(expected)


def test_features_past_the_limit_are_ignored(monkeypatch):
    monkeypatch.setattr(vocabulary, "MAX_FEATURES", 2)
    evaluator = make_evaluator("nb")
    predict_records(evaluator, [({"c": 1.0, "b": 1.0, "a": 1.0, "d": "x"}, "yes")] * 2)
    assert evaluator.models[""].vocabulary.names.numeric == ["a", "b"]
    (limit,) = get_summary(evaluator)["limits_reached"]
    assert limit.startswith("there are too many features; a new one counts as missing")


def test_added_learner_starts_untrained_and_equivalent_spec_keeps_its_state():
    before, after, uninterrupted = (
        make_evaluator("dwm"),
        make_evaluator("dwm:period=50", "nb"),
        make_evaluator("dwm"),
    )
    predict_records(before, RECORDS[:300])
    after.add_model("", before.remove_model(""))
    predict_records(after, RECORDS[300:])
    predict_records(uninterrupted, RECORDS)
    assert get_digest(after) == get_digest(uninterrupted)
    assert [row["records"] for row in summarise_model("", after.models[""])] == [600, 300]


def test_model_with_unconfigured_learner_raises():
    before = make_evaluator("dwm", "nb")
    predict_records(before, RECORDS)
    with pytest.raises(UnknownLearnersError, match="holds dwm"):
        make_evaluator("dwm:period=1", "nb").add_model("", before.models[""])


def test_watched_learner_is_scored_on_external_predictions():
    evaluator = make_evaluator("watched")
    evaluator.process_batch(
        replace(
            make_batch([({}, label) for label in "aabb"]),
            predictions=DictionaryColumn.from_values(["a", "c", "b", None]),
        )
    )
    assert (get_summary(evaluator)["records"], get_summary(evaluator)["correct"]) == (4, 2)
