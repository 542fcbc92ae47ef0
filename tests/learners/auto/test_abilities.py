"""Accuracy of `auto` on each kind of stream for which it has a dedicated part."""

import numpy as np
import pytest

from benchmarks.accuracy import ours, situations
from driftwake.learners import parse_learner
from driftwake.models.snapshots import snapshot
from driftwake.records.batch import Batch, DictionaryColumn
from driftwake.streams import open_source
from tests.support.learning import make_evaluator

RECORD_COUNT = 4000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def build_batch(labels, numeric_columns=(), **nominal):
    numeric = {
        f"x{index}": np.ascontiguousarray(column, float) for index, column in enumerate(numeric_columns)
    }
    nominal_columns = {
        name: DictionaryColumn.from_values(map(str, column)) for name, column in nominal.items()
    }
    return Batch(numeric, nominal_columns, DictionaryColumn.from_values(map(str, labels)))


def score_auto(batch, delay=0, **options):
    return ours.score_predictions(parse_learner("auto"), batch, delay, **options)


def compute_final_accuracy(batch):
    return score_auto(batch)[-1000:].mean()


def test_learns_curved_boundary(rng):
    x = rng.normal(size=(3, RECORD_COUNT))
    assert compute_final_accuracy(build_batch((x**2).sum(axis=0) < 2.4, x)) > 0.94


def test_learns_interval_of_one_heavy_tailed_feature_among_thirty(rng):
    x = rng.lognormal(sigma=3, size=(30, RECORD_COUNT))
    assert compute_final_accuracy(build_batch((x[7] > 0.5) & (x[7] < 40), x)) > 0.98


def test_learns_interaction_of_nominal_features(rng):
    a, b, c = rng.integers(6, size=(3, RECORD_COUNT))
    assert compute_final_accuracy(build_batch((a + b) % 3, a=a, b=b, c=c)) > 0.99


def test_learns_high_cardinality_nominal_feature(rng):
    shop = rng.integers(400, size=RECORD_COUNT)
    assert compute_final_accuracy(build_batch(rng.integers(2, size=400)[shop], shop=shop)) > 0.97


def test_learns_fifty_classes(rng):
    labels = rng.integers(50, size=RECORD_COUNT)
    x = rng.normal(size=(10, 50))[:, labels] + 0.3 * rng.normal(size=(10, RECORD_COUNT))
    assert compute_final_accuracy(build_batch(labels, x)) > 0.97


def test_rare_class_has_high_recall(rng):
    x = rng.normal(size=(5, 3 * RECORD_COUNT))
    is_rare = x[0] > 2.3
    assert score_auto(build_batch(is_rare, x))[RECORD_COUNT:][is_rare[RECORD_COUNT:]].mean() > 0.85


def test_learns_cyclic_labels(rng):
    assert (
        compute_final_accuracy(build_batch(np.arange(RECORD_COUNT) % 7, rng.random((2, RECORD_COUNT)))) > 0.99
    )


def test_learns_boundary_under_label_noise(rng):
    x = rng.random((3, RECORD_COUNT))
    is_flipped = rng.random(RECORD_COUNT) < 0.2
    assert (score_auto(build_batch((x[0] > x[1]) ^ is_flipped, x)) ^ is_flipped)[-1000:].mean() > 0.95


def test_predictions_are_invariant_to_feature_scale(rng):
    x = rng.random((3, RECORD_COUNT))
    labels = x[0] ** 2 > x[1]
    assert (
        score_auto(build_batch(labels, x))
        == score_auto(build_batch(labels, x * [[2.0**-80], [2.0**90], [1]]))
    ).all()


@pytest.mark.parametrize("factor", [1e6, 1e-6])
def test_recovers_after_feature_scale_changes(rng, factor):
    x = rng.random((2, 2 * RECORD_COUNT))
    labels = x[0] > 0.5
    x[0, RECORD_COUNT // 2 :] *= factor
    assert compute_final_accuracy(build_batch(labels, x)) > 0.98


@pytest.mark.parametrize(("source", "concept_count"), [("stagger", 3), ("sine1g:width=1,start=300", 2)])
def test_recurring_concept_causes_fewer_errors_than_new_concept(source, concept_count):
    spec = f"{source}{',' if ':' in source else ':'}period=300"
    streams = (open_source(spec, seed=seed, count=600 * concept_count) for seed in range(10))
    errors = sum(
        (~score_auto(next(stream.read_batches(10**4)))).reshape(-1, 300).sum(axis=1) for stream in streams
    )
    assert errors[concept_count + 1 :].sum() < 0.7 * errors[1:concept_count].sum()


def test_known_label_delay_improves_accuracy_on_autocorrelated_labels(rng):
    labels = rng.integers(2, size=RECORD_COUNT // 10).repeat(20)
    batch = build_batch(labels, [labels + 0.6 * rng.normal(size=len(labels))])
    assert score_auto(batch).mean() > 0.9
    assert (
        score_auto(batch, 100)[1000:].mean()
        > score_auto(batch, 100, is_delay_known=False)[1000:].mean() + 0.05
    )


def test_learns_with_label_delay_longer_than_window(rng):
    x = rng.random((2, 2 * RECORD_COUNT))
    assert score_auto(build_batch(x[0] > x[1], x), 3000)[-1000:].mean() > 0.97


def test_old_model_learns_curved_boundary_as_well_as_new_model():
    batch = situations.generate_late_curve(300_000, 20_000)
    assert (
        score_auto(batch)[-10_000:].mean()
        > score_auto(batch[np.arange(280_000, 300_000)])[-10_000:].mean() - 0.01
    )


def test_old_model_tracks_gradual_drift_as_well_as_new_model():
    batch = next(open_source("hyperplane", seed=0, count=400_000).read_batches(10**6))
    assert (
        score_auto(batch)[-36_000:].mean()
        > score_auto(batch[np.arange(360_000, 400_000)])[-36_000:].mean() - 0.005
    )


def test_state_size_starts_small_and_is_bounded(rng):
    evaluator, sizes = make_evaluator("auto"), []
    for count in (20, 3000, 10_000):
        evaluator.process_batch(build_batch(rng.integers(2, size=count), rng.random((8, count))))
        sizes.append(len(evaluator.models[""].learner_entries["auto"].state.to_bytes()))
    assert sizes[0] < 30_000
    assert sizes[1] == sizes[2] < 200_000
    model = evaluator.models[""]
    restored_model = snapshot.load_snapshot(snapshot.dump_snapshot(model))
    assert restored_model.compute_digest("auto") == model.compute_digest("auto")
