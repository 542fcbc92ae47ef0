"""A feature is read in the type that it was learned in, and unknown features are reported."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwake.api import Classifier, InputError, load

LABELS = np.random.default_rng(0).integers(2, size=200).tolist()
CONVERTERS = {
    "int": int,
    "float": float,
    "bool": bool,
    "numpy": np.int32,
    "str": str,
    "float text": lambda value: str(float(value)),
}


def make_column(type_name):
    if type_name == "categorical":
        return pd.Categorical(LABELS)
    return list(map(CONVERTERS[type_name], LABELS))


def train_model(type_name):
    model = Classifier("nb")
    model.learn_many(pd.DataFrame({"code": make_column(type_name)}), LABELS)
    return model


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("learned_type", "query_type"),
    [
        *(
            (name, query)
            for name in ("categorical", "str", "float text", "bool")
            for query in ("int", "float")
        ),
        *(("int", query) for query in ("categorical", "str", "float text", "bool")),
        ("categorical", "numpy"),
    ],
)
def test_feature_in_another_type_gives_equal_results(learned_type, query_type, tmp_path):
    trained = train_model(learned_type)
    trained.save(tmp_path / "model")
    learned, queries = (pd.DataFrame({"code": make_column(name)}) for name in (learned_type, query_type))
    records = [{"code": value} for value in make_column(query_type)]
    expected = trained.predict_proba_many(learned)
    for model in (trained, load(tmp_path / "model")):
        assert model.predict_many(queries).tolist() == [model.predict_one(x) for x in records] == LABELS
        assert np.array_equal(model.predict_proba_many(queries), expected)
        assert np.array_equal([list(model.predict_proba_one(x).values()) for x in records], expected)

    converted, reference = load(tmp_path / "model"), trained
    reference.learn_many(learned, LABELS)
    for record, label in zip(records, LABELS, strict=True):
        converted.learn_one(record, label)
    assert converted.summary()["digest"] == reference.summary()["digest"]


def test_placeholder_text_does_not_make_numbers_nominal():
    model = Classifier("nb")
    model.learn_one({"size": "unknown"}, "small")
    model.learn_many([{"size": size} for size in (1, 2, 8, 9)], ["small", "small", "large", "large"])
    assert model.predict_one({"size": 8.5}) == "large"


VALUES = st.sampled_from([0, 1, 2.5, 7, "0", "1", "1.0", "2.50", "007", True, False, "red", None])
RECORDS = st.lists(st.tuples(st.fixed_dictionaries({"a": VALUES}), st.sampled_from(["x", "y", None])))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(RECORDS, st.integers(0, 6))
def test_conversion_does_not_depend_on_batch_boundaries(records, boundary):
    single, batched, expected, actual = Classifier("nb"), Classifier("nb"), [], []
    for features, label in records:
        expected.append(single.predict_one(features))
        single.learn_one(features, label)
    for chunk in filter(None, (records[:boundary], records[boundary:])):
        actual += batched.learn_many(*zip(*chunk, strict=True)).tolist()
    assert actual == expected
    assert single.summary()["digest"] == batched.summary()["digest"]


@pytest.mark.parametrize("record", [{"Code": 1}, {"colour": "red"}, {"other": None}, {}])
@pytest.mark.parametrize("method", ["predict_one", "predict_proba_one", "predict_many", "predict_proba_many"])
def test_record_without_known_features_warns(method, record):
    predict = getattr(train_model("int"), method)
    with pytest.warns(UserWarning, match=r"none of the model's features \['code'\]") as warnings:
        predict(record if method.endswith("one") else [{"code": 1}, record])
    assert [warning.filename for warning in warnings] == [__file__]


@pytest.mark.filterwarnings("error::UserWarning")
def test_missing_values_and_new_features_do_not_warn():
    model = train_model("str")
    records = [{"code": None}, {"code": "unseen"}, {"code": "1", "other": 2}]
    assert model.predict_many(records).tolist() == list(map(model.predict_one, records))
    model.learn_many(pd.DataFrame({"other": [1]}), [1])
    assert model.summary()["records"] == len(LABELS) + 1


def test_frame_without_known_columns_is_rejected():
    with pytest.raises(InputError, match=r"\['Code'\] include none of the model's features \['code'\]"):
        train_model("int").predict_many(pd.DataFrame({"Code": [1]}))
