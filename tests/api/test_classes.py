"""The order, type and text form of the classes that a Classifier returns."""

import numpy as np
import pandas as pd
import pytest

from driftwake.api import Classifier, load, stream


@pytest.mark.parametrize("labels", [[1, 0], [True, False], [10, 9, -1], ["b", "c", "a"], [2.5, 1.0]])
def test_classes_and_probability_columns_are_sorted(labels):
    model, records = Classifier("nb"), [{"x": 10.0 * index} for index in range(len(labels))]
    model.learn_many(records * 3, labels * 3)
    assert model.classes == np.unique(labels).tolist()
    assert [model.classes[index] for index in model.predict_proba_many(records).argmax(axis=1)] == labels
    for record, label in zip(records, labels, strict=True):
        probabilities = model.predict_proba_one(record)
        assert list(probabilities) == model.classes
        assert max(probabilities, key=probabilities.get) == label


@pytest.mark.parametrize(
    "labels",
    [
        [True, False, True],
        np.array([True, False, True]),
        pd.array([True, False, pd.NA], "boolean"),
        [True, False, float("nan")],
        pd.Categorical([True, False, None]),
    ],
)
def test_boolean_classes_are_returned_as_booleans(labels, tmp_path):
    trained, records = Classifier("nb"), [{"x": 1.0}, {"x": 9.0}, {"x": 1.0}]
    trained.learn_many(records, labels)
    trained.save(tmp_path / "model")
    for model in (trained, load(tmp_path / "model")):
        assert model.predict_one(records[0]) is True
        assert model.predict_many(records).dtype == bool
        assert list(map(type, [*model.classes, *model.predict_proba_one(records[0])])) == [bool] * 4


def test_stream_yields_boolean_labels(tmp_path):
    (tmp_path / "data.csv").write_text("x,class\n1,TRUE\n2,False\n")
    assert [repr(label) for _, label in stream(tmp_path / "data.csv")] == ["True", "False"]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["UP", "down", "up", "Down\u00a0"], ["UP", "down"]),
        ([True, False, 1, 0.0], [False, True]),
        ([1, 0, True, "No"], [0, 1]),
    ],
)
def test_class_is_returned_as_first_passed(labels, expected):
    single, batched, records = Classifier("nb"), Classifier("nb"), [{"x": 1.0}, {"x": 9.0}] * 4
    batched.learn_many(records, labels * 2)
    for record, label in zip(records, labels * 2, strict=True):
        single.learn_one(record, label)
    assert repr(single.classes) == repr(batched.classes) == repr(expected)
    assert single.summary() == batched.summary()
