import copy
import json
import random
from collections import OrderedDict
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
lazy from river import datasets, metrics
lazy from river.evaluate import progressive_val_score

from driftwake.api import Classifier, Detector, InputError, evaluate, load, stream
from tests.support.command import run_driftwake
from tests.support.data import get_data_path
from tests.support.learning import make_edge_case_records

RECORDS = make_edge_case_records(4)


def predict_and_learn_singly(model, records):
    predictions = []
    for features, label in records:
        predictions.append(model.predict_one(features))
        model.learn_one(features, label)
    return predictions


@pytest.mark.parametrize("spec", ["wm", "dwm:period=1", "eddm", "tree:grace=30,tie=0.3"])
def test_single_records_batches_and_frames_agree(spec):
    features, labels = zip(*RECORDS, strict=True)
    single, from_dicts, from_frame = Classifier(spec), Classifier(spec), Classifier(spec)
    predictions = predict_and_learn_singly(single, RECORDS)
    assert from_dicts.learn_many(features, labels).tolist() == predictions
    assert from_frame.learn_many(pd.DataFrame(features), pd.Series(labels)).tolist() == predictions
    assert single.summary() == from_dicts.summary() == from_frame.summary()
    probabilities = [list(single.predict_proba_one(record).values()) for record in features[:20]]
    assert np.array_equal(probabilities, from_frame.predict_proba_many(pd.DataFrame(features[:20])))


@pytest.mark.parametrize("source", ["sea", "stagger", "hypothyroid.arff"])
def test_api_and_command_learn_the_same_model(source):
    source = get_data_path(source) if "." in source else source
    records, single, batched = stream(source, count=3_000), Classifier("dwm"), Classifier("dwm")
    predict_and_learn_singly(single, records)
    for features, labels in records.batches(700):
        batched.learn_many(features, labels)
    (command,) = json.loads(
        run_driftwake("evaluate", source, "--count", 3_000, "--learner", "dwm", "--json").stdout
    )
    results = [single.summary(), batched.summary(), *evaluate(records, "dwm"), command]
    assert len({(result["digest"], result["correct"], result["records"]) for result in results}) == 1


def test_array_column_names_match_generator_features():
    records = list(stream("sea", count=500))
    model = Classifier("nb")
    model.learn_many(np.array([list(x.values()) for x, _ in records]), np.array([y for _, y in records]))
    assert model.summary()["digest"] == evaluate("sea", "nb", count=500)[0]["digest"]
    assert model.predict_many(np.array([[1, 1, 5], [9, 9, 5]])).tolist() == [1, 0]


def test_edge_case_values_are_typed_equally_singly_and_in_batches():
    records = [
        ({"a": np.float32(1.5), "b": True, "c": None, 4: 2}, np.int64(1)),
        ({"a": 1e300, "b": "TRUE", "c": float("nan"), 4: 10**400}, "1"),
        ({"a": -2, "b": False, "c": float("inf"), 4: 3.0}, 0.0),
        ({"a": 0.5, "b": " x "}, None),
        ({"a": 10**400, "b": "x"}, 1),
        ({"a": np.float64(-1), "b": "x", "4": -1}, 0),
        ({"a": float("nan"), "4": -1e300}, 1),
        (OrderedDict(a=3.0), 0),
    ] * 5
    single, batched = Classifier("nb"), Classifier("nb")
    assert (
        predict_and_learn_singly(single, records) == batched.learn_many(*zip(*records, strict=True)).tolist()
    )
    assert single.summary()["digest"] == batched.summary()["digest"]
    assert single.classes == [0, 1]


@pytest.mark.parametrize("spec", ["dwm:period=1", "eddm", "tree:grace=30,tie=0.3"])
def test_interleaved_predict_and_learn_calls_equal_batch_learning(spec):
    """Training is deferred, and reuses the last prediction if it was for the same record."""
    rng, single, batched, record = random.Random(0), Classifier(spec), Classifier(spec), {}
    records = list(stream("sea", count=9_000))
    queries = [rng.choice([features, features, records[0][0], {"x1": 2}]) for features, _ in records]
    predictions = []
    for (features, label), query in zip(records, queries, strict=True):
        record.clear()  # the same dictionary object, mutated
        record.update(query)
        predictions.append(single.predict_one(record) if rng.random() < 0.8 else ...)
        if rng.random() < 0.01:
            rng.choice([single.predict_proba_one, lambda x: single.predict_many([x])])(records[1][0])
        record.update(rng.sample(list(features.items()), 3))
        single.learn_one(record, label)
    expected = batched.learn_many(*zip(*records, strict=True)).tolist()
    comparable_indexes = [
        index
        for index, (features, _) in enumerate(records)
        if queries[index] is features and predictions[index] is not ...
    ]
    assert [predictions[index] for index in comparable_indexes] == [
        expected[index] for index in comparable_indexes
    ]
    assert single.summary() == batched.summary()


def test_unhashable_label_raises_and_leaves_model_unchanged():
    model = Classifier("nb")
    model.learn_many([{"a": 1.0}], [(1, 2)])
    with pytest.raises(InputError, match="each label"):
        model.learn_one({"a": 1.0}, (1, []))
    assert model.summary()["records"] == 1


def test_frame_series_and_dict_inputs_give_equal_digests():
    frame = pd.DataFrame(
        {
            "region": ["NA", "EU", "null", None],
            "tier": pd.Categorical(["a", "1.0", None, "a"]),
            "size": pd.array([1, None, 3, 4], "Int64"),
            "mixed": [1, "x", 2.5, pd.NA],
            "price": [Decimal("1.5"), None, Decimal(2), Decimal(3)],
            "flag": [True, False, True, False],
            "nothing": [None] * 4,
        }
    )
    labels, models = list("abab"), [Classifier("dwm") for _ in range(3)]
    models[0].learn_many(frame, labels)
    models[1].learn_many((record for record in frame.to_dict("records")), labels)
    predict_and_learn_singly(models[2], zip((row for _, row in frame.iterrows()), labels, strict=True))
    assert len({model.summary()["digest"] for model in models}) == 1


def test_categories_are_nominal_and_masked_numbers_are_missing():
    def compute_digest(rows):
        model = Classifier("dwm")
        model.learn_many(rows, "ab")
        return model.summary()["digest"]

    assert compute_digest(pd.DataFrame({"zip": pd.Categorical([7, 8])})) == compute_digest(
        [{"zip": "7"}, {"zip": "8"}]
    )
    assert compute_digest(np.ma.array([[1, 2], [3, 4]], mask=[[0, 1], [0, 0]])) == compute_digest(
        [[1, None], [3, 4]]
    )


def test_array_is_rejected_by_model_with_named_features():
    model = Classifier("dwm")
    model.learn_one({"size": 1.0}, "a")
    with pytest.raises(InputError, match="size"):
        model.predict_many(np.ones((2, 1)))


def test_summary_is_independent_of_batching_and_predict_calls():
    features, labels = zip(*stream("sea", count=6_000), strict=True)
    batched, mixed = Classifier("dwm"), Classifier("dwm")
    batched.learn_many(features, labels)
    mixed.learn_many(features[:3_000], labels[:3_000])
    predict_and_learn_singly(mixed, zip(features[3_000:], labels[3_000:], strict=True))
    mixed.predict_many(features)
    assert batched.summary() == mixed.summary()


def test_sliced_chunked_arrow_table_equals_its_rows():
    ((table, labels),) = stream("stagger").batches()
    chunked, from_dicts = Classifier("dwm"), Classifier("dwm")
    chunked.learn_many(pa.concat_tables([table[:3], table[3:]])[1:], labels[1:])
    from_dicts.learn_many(table.to_pylist()[1:], labels[1:])
    assert chunked.summary() == from_dicts.summary()


def test_float_parameter_may_omit_leading_zero():
    short, full = evaluate("stagger", ["dwm:period=1,beta=.7", "dwm:period=1,beta=0.7"])
    assert short["digest"] == full["digest"]


def test_model_is_usable_after_keyboard_interrupt(monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    model = Classifier("nb")
    model.learn_one({"x0": 1.0}, "a")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("driftwake.pipeline.evaluator.PrequentialEvaluator.score_batch", raise_interrupt)
        model.learn_many(np.arange(400.0).reshape(10, 40), "b" * 10)
    assert model.predict_one({"x0": 200.0}) == "b"


def test_untrained_model_predicts_none():
    model = Classifier()
    assert (model.predict_one({"a": 1}), model.predict_proba_one({"a": 1})) == (None, {})
    assert model.predict_many([]).tolist() == []


def test_river_progressive_validation_accepts_classifier():
    metric = progressive_val_score(
        datasets.Phishing(), Classifier("dwm"), metrics.Accuracy() + metrics.ROCAUC()
    )
    assert min(metric.get()) > 0.85


def test_loaded_and_copied_models_continue_independently(tmp_path):
    model = Classifier("dwm", period=5)
    predict_and_learn_singly(model, RECORDS[:300])
    model.save(tmp_path / "model")
    loaded, copied = load(tmp_path / "model"), copy.deepcopy(model)
    assert (
        predict_and_learn_singly(model, RECORDS[300:])
        == predict_and_learn_singly(loaded, RECORDS[300:])
        == predict_and_learn_singly(copied, RECORDS[300:])
    )
    assert model.summary() == loaded.summary() == copied.summary()


def test_load_selects_one_learner_of_a_file_saved_by_evaluate(tmp_path):
    results = json.loads(run_driftwake("evaluate", "sine1g", "--json", "--save", tmp_path / "model").stdout)
    assert load(tmp_path / "model", "eddm").summary()["digest"] == results[2]["digest"]
    with pytest.raises(InputError, match="name one of: wm, dwm, eddm"):
        load(tmp_path / "model")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Classifier("dwm", period=0), "period=0"),
        (lambda: Classifier().learn_one({"a": [1]}, 1), "feature a"),
        (lambda: Classifier().learn_many(np.zeros((3, 2)), [1]), "3 records and 1 labels"),
        (lambda: Classifier().predict_many(np.zeros(3)), "shape"),
        (lambda: Classifier().predict_many({"a": 1}), "list of dictionaries"),
        (lambda: Classifier().predict_many(pd.DataFrame({"a": [[1]]})), "feature a"),
        (lambda: Classifier().predict_many(pd.DataFrame([[1, 2]], columns=["a", "a"])), "same name"),
        (lambda: Classifier().learn_one([1, 2], 1), "dictionary of features"),
        (lambda: Classifier().learn_many([[1]], np.ones((1, 1))), "each label"),
        (lambda: evaluate("sea", []), "at least one learner"),
        (lambda: evaluate("sea", seed=None), "seed must be"),
        (lambda: evaluate(stream("sea"), count=5), "to stream"),
        (lambda: evaluate([({"a": 1}, 1)]), "learn_many"),
        (lambda: stream("sea", count=-1), "count must be"),
        (lambda: Detector("eddm").update(0.3), "True or 1"),
        (lambda: stream("sea", nosie=0.1), "nosie"),
    ],
)
def test_invalid_argument_raises_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_detector_update_and_update_many_find_equal_drifts():
    errors, single, drift_indexes = np.random.default_rng(0).random(5_000) < 0.2, Detector("eddm"), []
    for index, error in enumerate(errors):
        single.update(error)
        drift_indexes += [index] * single.drift_detected
    assert drift_indexes
    assert Detector("eddm").update_many(errors).tolist() == drift_indexes
