"""The conformance suite of `BatchLearner`, and the behaviour that is specific to each implementation."""

from dataclasses import replace

import numpy as np
import pytest

from driftwake.core.errors import DriftwakeError
from driftwake.kernels import Buffer
from driftwake.learners import parse_learners
from driftwake.learners.batch_learner import create_batch_learner
from driftwake.models.snapshots.snapshot import dump_snapshot
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.records.batch import DictionaryColumn
from tests.support.learning import get_digest, make_batch, make_edge_case_records, predict_records

COMPILED_SPEC, RIVER_SPEC = "nb", "river.tree.HoeffdingTreeClassifier:grace_period=50"
RECORDS = [({"x": features.get("x", 0.0)}, label) for features, label in make_edge_case_records(0)]


@pytest.fixture(params=[COMPILED_SPEC, RIVER_SPEC])
def spec(request):
    return request.param


def make_evaluator(*specs):
    return PrequentialEvaluator(parse_learners(specs, allow_import_paths=True))


def test_each_row_is_predicted_before_it_is_learned(spec):
    assert predict_records(make_evaluator(spec), [({"x": 1.0}, "a"), ({"x": 1.0}, "b")]) == [None, "a"]


def test_learner_separates_two_classes(spec):
    records = [({"x": 10.0 * (row % 2) + row % 7 / 7}, "ab"[row % 2]) for row in range(200)]
    assert predict_records(make_evaluator(spec), records)[100:] == ["a", "b"] * 50


def test_predictions_are_independent_of_batch_boundaries(spec):
    actual = predict_records(make_evaluator(spec), RECORDS, boundaries=[0, 1, 100, 100, 333])
    assert actual == predict_records(make_evaluator(spec), RECORDS)


def test_models_in_one_batch_are_independent(spec):
    actual = predict_records(make_evaluator(spec), RECORDS, keys=["a", "b"] * (len(RECORDS) // 2))
    for start in range(2):
        assert actual[start::2] == predict_records(make_evaluator(spec), RECORDS[start::2])


def test_unlabelled_rows_are_predicted_but_not_learned(spec):
    records = [record for features, label in RECORDS for record in ((features, None), (features, label))]
    actual = predict_records(make_evaluator(spec), records)
    assert actual[::2] == actual[1::2] == predict_records(make_evaluator(spec), RECORDS)


def test_probabilities_sum_to_one_and_peak_at_the_prediction(spec):
    result = make_evaluator(spec).process_batch(make_batch(RECORDS), probabilities=True)
    predictions, probabilities = result.predictions[0, 1:], result.probabilities[0, 1:]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(
        probabilities[np.arange(len(predictions)), predictions], probabilities.max(axis=1)
    )


def test_other_learners_keep_their_external_predictions(spec):
    batch = replace(make_batch(RECORDS), predictions=DictionaryColumn.from_values(["no"] * len(RECORDS)))
    result = make_evaluator(spec, "watched").process_batch(batch)
    assert set(result.decode_classes(result.predictions[1]).tolist()) == {"no"}


def test_state_round_trips_with_its_digest_or_has_no_digest_and_cannot_be_saved(spec):
    evaluator = make_evaluator(spec)
    predict_records(evaluator, RECORDS)
    learner, state, _ = evaluator.models[""].learner_entries[spec]
    batch_learner = create_batch_learner(learner)
    digest = batch_learner.compute_digest(state, b"")
    assert (digest is None) == (get_digest(evaluator) is None) == (spec == RIVER_SPEC)
    if digest is None:
        with pytest.raises(DriftwakeError, match="cannot be saved"):
            dump_snapshot(evaluator.models[""])
        with pytest.raises(ValueError, match="cannot be loaded"):
            batch_learner.deserialize_state(b"", state.sizes, Buffer.from_bytes)
        return
    data = batch_learner.serialize_state(state)
    restored = batch_learner.deserialize_state(data, state.sizes, Buffer.from_bytes)
    assert batch_learner.compute_digest(restored, b"") == digest
    assert batch_learner.compute_digest(restored, b"other vocabulary") != digest
    assert batch_learner.compute_digest(batch_learner.create_state(state.sizes), b"") != digest


def test_river_adapter_predicts_as_the_classifier_does_directly():
    from river import tree

    classes = list(dict.fromkeys(label for _, label in RECORDS))
    classifier, expected = tree.HoeffdingTreeClassifier(grace_period=50), []
    for features, label in RECORDS:
        prediction = classifier.predict_one(features)
        expected.append(None if prediction is None else classes[prediction])
        classifier.learn_one(features, classes.index(label))
    assert predict_records(make_evaluator(RIVER_SPEC), RECORDS, boundaries=[100]) == expected


@pytest.mark.parametrize(
    ("invalid_spec", "message"),
    [
        ("river.tree.Oak", "cannot make the learner"),
        ("river.tree.HoeffdingTreeRegressor", "not a classifier"),
        ("river.linear_model.LogisticRegression", "takes two classes"),
    ],
)
def test_unsuitable_python_classifier_raises(invalid_spec, message):
    with pytest.raises(DriftwakeError, match=message):
        predict_records(make_evaluator(invalid_spec), make_edge_case_records(0))


def test_prediction_that_is_no_class_index_counts_as_none(monkeypatch):
    monkeypatch.setattr("river.tree.HoeffdingTreeClassifier.predict_one", lambda *_: 10**6)
    assert set(predict_records(make_evaluator(RIVER_SPEC), RECORDS)) == {None}
