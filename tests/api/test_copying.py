"""Public objects can be copied and pickled, although kernels hold raw addresses."""

import copy
import gc
import pickle

import numpy as np
import pytest

from driftwake.api import Classifier, Detector, Layout, stream, trials
from driftwake.detectors import DETECTORS


def pickle_round_trip(value):
    return pickle.loads(pickle.dumps(value))


pytestmark = pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, pickle_round_trip])


def find_drifts(detector, errors):
    return [index for index, error in enumerate(errors) if detector.update(error) or detector.drift_detected]


@pytest.mark.parametrize("name", DETECTORS)
def test_detector_copy_continues_independently(clone, name):
    errors = np.random.default_rng(1).random(3_000) < np.repeat([0.1, 0.7], 1_500)
    original = Detector(name)
    original.update_many(errors[:1_400])
    single, batched = clone(original), clone(original)
    expected = find_drifts(original, errors[1_400:])
    del original
    gc.collect()
    assert expected
    assert find_drifts(single, errors[1_400:]) == batched.update_many(errors[1_400:]).tolist() == expected


def test_classifier_copy_continues_independently(clone):
    original = Classifier("nb")
    original.learn_one({"x": 1.0}, "low")
    copied = clone(original)
    copied.learn_one({"x": 9.0}, "high")
    assert (original.classes, copied.classes) == (["low"], ["high", "low"])


@pytest.mark.parametrize("source", ["sea", "stagger", "data.csv"])
def test_stream_copy_yields_equal_records(clone, source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text("x,class\n1,a\n2,b\n")
    original = stream(source, count=50, layout=Layout(label="class") if "." in source else None)
    expected = list(original)
    assert list(clone(original)) == expected


def test_trial_results_copy_has_equal_tables(clone):
    results = trials("stagger", learners=["nb"], trials=2)
    assert clone(results)["trials"].to_pandas().equals(results["trials"].to_pandas())
