"""Inputs on which other online learners fail."""

import random

import numpy as np
import pytest
from river.datasets import ImageSegments

from driftwake.core.errors import InputError
from driftwake.learners import parse_learners
from driftwake.models.snapshots import snapshot
from driftwake.models.summary import summarise_model
from driftwake.records.batch import Batch, DictionaryColumn
from driftwake.streams import open_source
from tests.support.data import get_data_path
from tests.support.learning import make_edge_case_records, make_evaluator, predict_records

BAYES_SPECS = ["nb", "wm", "dwm", "eddm"]


def predict_after_training(spec, records, features):
    return predict_records(make_evaluator(spec), [*records, (features, None)])[-1]


def make_two_clusters(scale=1.0, feature_count=1, **extra):
    rng = random.Random(0)
    return [
        ({f"a{i}": scale * (centre + rng.uniform(-0.05, 0.05)) for i in range(feature_count)} | extra, label)
        for _ in range(30)
        for centre, label in ((0.1, "A"), (1.1, "B"))
    ]


def compute_accuracy(spec, source):
    evaluator = make_evaluator(spec)
    for batch in open_source(str(source)).read_batches(10_000):
        evaluator.process_batch(batch)
    return 100 * summarise_model("", evaluator.models[""])[0]["accuracy"]


@pytest.mark.parametrize("spec", BAYES_SPECS)
class TestNumericFeatures:
    def test_feature_constant_within_each_class_separates_classes(self, spec):
        assert (
            predict_after_training(spec, [({"a": 0.0}, "A")] * 6 + [({"a": 1.0}, "B")] * 5, {"a": 1.0}) == "B"
        )

    def test_one_record_per_class_is_sufficient(self, spec):
        assert predict_after_training(spec, [({"a": 0.0}, "A"), ({"a": 1.0}, "B")], {"a": 0.8}) == "B"

    def test_new_value_of_constant_feature_is_ignored(self, spec):
        assert predict_after_training(spec, make_two_clusters(fixed=3.0), {"a0": 1.1, "fixed": 99.0}) == "B"

    def test_distant_value_gets_nearest_class(self, spec):
        assert predict_after_training(spec, make_two_clusters(), {"a0": 5.0}) == "B"

    def test_500_features_do_not_overflow(self, spec):
        assert (
            predict_after_training(
                spec, make_two_clusters(feature_count=500), {f"a{i}": 1.0 for i in range(500)}
            )
            == "B"
        )

    @pytest.mark.parametrize("scale", [1e300, 1e-100])
    def test_extreme_magnitudes_are_classified(self, spec, scale):
        assert predict_after_training(spec, make_two_clusters(scale), {"a0": 1.1 * scale}) == "B"

    def test_a_missing_or_unknown_feature_is_skipped(self, spec):
        assert (
            predict_after_training(
                spec, make_two_clusters(feature_count=2), {"a0": 1.1, "a1": float("nan"), "new": "x"}
            )
            == "B"
        )

    def test_predictions_are_invariant_to_feature_scale(self, spec):
        records = make_edge_case_records(3)
        rescaled = [
            ({name: value * 2.0**-40 if name == "flag" else value for name, value in features.items()}, label)
            for features, label in records
        ]
        assert predict_records(make_evaluator(spec), rescaled) == predict_records(
            make_evaluator(spec), records
        )


@pytest.mark.parametrize("spec", [*BAYES_SPECS, "wm-blum"])
def test_new_nominal_value_and_class_are_learned(spec):
    records = [({"c": "-3"}, "A"), ({"c": "0"}, "B")] * 10 + [({"c": "15"}, "C")] * 10
    assert predict_after_training(spec, records, {"c": "15"}) == "C"


def test_dwm_state_is_bounded_on_a_million_random_labels():
    rng, evaluator = np.random.default_rng(1), make_evaluator("dwm:period=1")
    for _ in range(20):
        evaluator.process_batch(
            Batch(
                {"x": rng.random(50_000)},
                {},
                DictionaryColumn(rng.integers(2, size=50_000, dtype=np.int32), "ab"),
            )
        )
    assert summarise_model("", evaluator.models[""])[0]["experts_added"] > 300_000
    assert len(snapshot.dump_snapshot(evaluator.models[""])) < 50_000


def test_wm_covers_every_feature_within_max_experts():
    evaluator = make_evaluator("wm:max_experts=100")
    predict_records(evaluator, make_two_clusters(feature_count=54)[:1])
    members = evaluator.models[""].learner_entries["wm:max_experts=100"].state["learner.subsets.members"]
    assert (len(members), len(set(members[:54, 0])), np.count_nonzero(members[:, 1])) == (100, 54, 46)


def test_a_class_first_seen_late_in_real_data_is_learned():
    batch = next(open_source(str(get_data_path("outdoorStream.csv"))).read_batches(4_000))
    results = make_evaluator("nb").process_batch(batch)
    assert results.labels.max() == 39
    assert (results.predictions[0][results.labels == 39] == 39).mean() > 0.2


@pytest.mark.parametrize(
    ("spec", "moa_accuracy"), [("nb", 73.36), ("dwm", 79.66), ("dwm:period=1", 88.10), ("eddm", 84.83)]
)
def test_electricity_is_within_a_point_of_moa(spec, moa_accuracy):
    assert compute_accuracy(spec, get_data_path("elecNormNew.arff")) > moa_accuracy - 1


def test_wm_keeps_its_best_expert_when_constant_columns_of_electricity_start_to_vary():
    assert compute_accuracy("wm", get_data_path("elecNormNew.arff")) > 72


@pytest.mark.parametrize(("spec", "moa_accuracy"), [("nb", 78.01), ("dwm", 77.45), ("eddm", 78.01)])
def test_image_segments_is_within_a_point_of_moa(spec, moa_accuracy):
    records = [({name: float(value) for name, value in x.items()}, label) for x, label in ImageSegments()]
    is_correct = np.equal(
        predict_records(make_evaluator(spec), records), [label for _, label in records], dtype=object
    )
    assert 100 * is_correct.mean() > moa_accuracy - 1


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("dwn", "unknown learner 'dwn'; choose from: nb"),
        ("dwm:beta=1", "beta=1: Expected `float` < 1.0"),
        ("dwm:theta=nan", "theta=nan"),
        ("dwm:period=1.5", "period=1.5: Expected `int`"),
        ("dwm:peroid=1", "unknown dwm parameter 'peroid'; choose from: beta, theta, period"),
        ("dwm:base=svm", "unknown base learner 'svm'"),
        ("nb:base=nb", "unknown nb parameter 'base'"),
        ("dwm:1", "parameter=value"),
        ("eddm:drift=0.99", "drift must not be above warning"),
        ("os.system", "only in evaluate and local trials"),
    ],
)
def test_invalid_spec_raises_descriptive_error(spec, message):
    with pytest.raises(InputError, match=message):
        parse_learners([spec])
