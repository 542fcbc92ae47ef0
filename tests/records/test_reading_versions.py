"""A model saved by an earlier release parses input by the rules that it was trained with."""

import copy
import gzip
import pickle

import pytest

from driftwake.api import load
from driftwake.learners import parse_learners
from driftwake.models.snapshots import snapshot
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.records.layout import Layout
from driftwake.serialization.decoder import Decoder
from tests.records.store_models import FEATURES, LABELS, LAYOUT, RECORDS, STORED_DIRECTORY
from tests.support.batches import get_features, make_messages


def read_fixture(name):
    return gzip.decompress((STORED_DIRECTORY / f"{name}-model-2.gz").read_bytes())


def get_vocabulary(model):
    names = model.vocabulary.names
    return copy.deepcopy((names.numeric, names.nominal, names.values, names.classes))


def test_stored_model_vocabulary_is_unchanged_by_its_training_messages():
    model = snapshot.load_snapshot(read_fixture("messages"))
    evaluator = PrequentialEvaluator(parse_learners(["nb"]))
    expected = get_vocabulary(model)
    evaluator.add_model("topic", model)
    batch = Decoder(LAYOUT, reading_version=model.reading_version).decode_batch(make_messages(RECORDS)).batch
    results = evaluator.process_batch(batch)
    expected_labels = ["yes", "Yes", "true", "1", None, "250.1", "a\u00a0b", "a b"]
    assert results.decode_classes(results.labels).tolist() == expected_labels
    assert get_features(batch)[0] == {"amount": "0.50", "city": "New\u00a0York", "version": "3.1"}
    assert get_vocabulary(model) == expected


@pytest.mark.parametrize("clone", [lambda model: model, lambda model: pickle.loads(pickle.dumps(model))])
def test_loaded_classifier_keeps_its_reading_version(clone, tmp_path):
    (tmp_path / "model").write_bytes(read_fixture("python"))
    classifier = clone(load(tmp_path / "model"))
    expected = ["yes", "Yes", True, 1, "NA", "250.1", "a\u00a0b", "a b"]
    for predictions in (classifier.predict_many(FEATURES).tolist(), map(classifier.predict_one, FEATURES)):
        assert list(map(repr, predictions)) == list(map(repr, expected))
    classifier.learn_many(FEATURES, LABELS)
    for record, label in zip(FEATURES, LABELS, strict=True):
        classifier.learn_one(record, label)
    assert [scores["records"] for scores in classifier.summary()["classes"].values()] == [22] * 8
    classifier.save(tmp_path / "model")
    saved = snapshot.load_snapshot((tmp_path / "model").read_bytes())
    original = snapshot.load_snapshot(read_fixture("python"))
    assert (saved.reading_version, get_vocabulary(saved)) == (1, get_vocabulary(original))


def test_version_1_keeps_its_model_names():
    keys = [b"\xff", b"\\xff", None, b"", b"keyless-partition-0"]
    batch = (
        Decoder(Layout(), reading_version=1).decode_batch(make_messages([{"features": {}}] * 5, keys)).batch
    )
    assert batch.keys.tolist() == ["\\xff"] * 2 + ["keyless-partition-0"] * 3
    assert len(batch.keys.names) == 2
