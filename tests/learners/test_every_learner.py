"""The contract that every registered learner must satisfy."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwake.learners import LEARNERS
from driftwake.learners.registry import BASES
from driftwake.models.snapshots import snapshot
from driftwake.records.batch import Batch, DictionaryColumn
from tests.support.learning import (
    get_digest,
    make_batch,
    make_edge_case_records,
    make_evaluator,
    predict_records,
)

SPECS = [name for name in LEARNERS if name != "watched"] + [f"dwm:period=1,base={base}" for base in BASES]
RECORDS = make_edge_case_records(0)

pytestmark = pytest.mark.parametrize("spec", SPECS)

row_indexes = st.integers(0, len(RECORDS))


def run_learner(spec, records=RECORDS, boundaries=()):
    evaluator = make_evaluator(spec)
    return predict_records(evaluator, records, boundaries), get_digest(evaluator)


def test_accuracy_exceeds_one_half(spec):
    predictions, _ = run_learner(spec)
    assert np.equal(predictions, [label for _, label in RECORDS], dtype=object).mean() > 0.5


@settings(max_examples=8)
@given(boundaries=st.lists(row_indexes, max_size=12))
def test_any_batch_split_gives_the_same_model(spec, boundaries):
    assert run_learner(spec, boundaries=boundaries) == run_learner(spec)


def test_one_record_at_a_time_gives_the_same_model(spec):
    assert run_learner(spec, boundaries=range(len(RECORDS))) == run_learner(spec)


@settings(max_examples=5)
@given(boundary=st.integers(1, len(RECORDS)))
def test_restored_model_continues_identically(spec, boundary):
    original, restored = make_evaluator(spec), make_evaluator(spec)
    predictions = predict_records(original, RECORDS[:boundary])
    restored.add_model("", snapshot.load_snapshot(snapshot.dump_snapshot(original.models[""])))
    predictions += predict_records(restored, RECORDS[boundary:])
    predict_records(original, RECORDS[boundary:])
    assert (predictions, get_digest(restored)) == run_learner(spec)
    assert snapshot.dump_snapshot(restored.models[""]) == snapshot.dump_snapshot(original.models[""])


@pytest.mark.parametrize("index", [0, 1, 2, 50, 201, 450])
def test_a_prediction_does_not_depend_on_its_own_label(spec, index):
    def predict_with_label(label):
        return predict_records(
            make_evaluator(spec), [*RECORDS[:index], (RECORDS[index][0], label), *RECORDS[:5]]
        )[index]

    assert len({predict_with_label(label) for label in ("yes", "no", "late", "never seen", None)}) == 1


def test_unlabelled_records_do_not_change_the_model(spec):
    unlabelled = [
        ({**features, "new": 1.0, "color": "pink"}, None) for features, _ in make_edge_case_records(9)
    ]
    mixed = [record for pair in zip(unlabelled, RECORDS, strict=True) for record in pair]
    predictions, digest = run_learner(spec, mixed, boundaries=[7, 333])
    assert (predictions[1::2], digest) == run_learner(spec)


def test_interleaved_keys_are_learned_independently(spec):
    others = [({"z": float(index % 7)}, "abc"[index % 3]) for index in range(len(RECORDS))]
    evaluator = make_evaluator(spec)
    mixed = [record for pair in zip(others, RECORDS, strict=True) for record in pair]
    predictions = predict_records(
        evaluator, mixed, boundaries=[100, 801], keys=["other", "ours"] * len(RECORDS)
    )
    assert (predictions[1::2], get_digest(evaluator, "ours")) == run_learner(spec)
    assert (predictions[::2], get_digest(evaluator, "other")) == run_learner(spec, others)


def test_digest_changes_with_each_learned_record(spec):
    assert run_learner(spec, RECORDS[:-1])[1] != run_learner(spec)[1]


def test_probabilities_sum_to_one_and_favour_the_prediction(spec):
    results = make_evaluator(spec).process_batch(make_batch(RECORDS), probabilities=True)
    probabilities, predicted = results.probabilities[0, 1:], results.predictions[0, 1:]
    assert probabilities.min() >= 0
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert probabilities[np.arange(len(probabilities)), predicted] == pytest.approx(probabilities.max(axis=1))


def test_extreme_values_leave_the_state_finite(spec):
    rng = random.Random(0)
    extremes = [0.0, 1.0, 5e-324, 1e-200, -1e300, 1e300, 1.7e308, float("inf"), float("nan")]
    evaluator = make_evaluator(spec)
    records = [
        ({"a": rng.choice(extremes), "b": rng.choice(extremes[:4])}, rng.choice("xy")) for _ in range(500)
    ]
    results = evaluator.process_batch(make_batch(records), probabilities=True)
    assert np.isfinite(results.probabilities).all()
    assert (results.predictions[0, 1:] >= 0).all()


def test_records_with_no_features_are_learned(spec):
    assert predict_records(make_evaluator(spec), [({}, "only")] * 3) == [None, "only", "only"]


def test_state_stays_bounded_on_random_labels(spec):
    rng, evaluator, sizes = np.random.default_rng(0), make_evaluator(spec), []
    for _ in range(4):
        labels = DictionaryColumn(rng.integers(2, size=25_000, dtype=np.int32), ["a", "b"])
        evaluator.process_batch(Batch({"x": rng.random(25_000), "y": rng.random(25_000)}, {}, labels))
        sizes.append(len(snapshot.dump_snapshot(evaluator.models[""])))
    assert sizes[-1] < min(3 * sizes[0], 2_000_000)
