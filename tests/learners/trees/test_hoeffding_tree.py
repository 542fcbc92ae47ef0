from functools import partial

import numpy as np
import pytest

from driftwake.records.batch import Batch, DictionaryColumn
from tests.support import reference_learners
from tests.support.learning import make_edge_case_records, make_evaluator, predict_records
from tests.support.reference_tree import ReferenceHoeffdingTree

FAST_SPLITS = "grace=40,delta=0.3,tie=0.2"
make_reference_tree = partial(ReferenceHoeffdingTree, grace=40, delta=0.3, tie=0.2)

REFERENCES = {
    f"tree:{FAST_SPLITS}": partial(reference_learners.ReferenceSingleExpert, make_reference_tree),
    f"tree:{FAST_SPLITS},max_leaves=2": partial(
        reference_learners.ReferenceSingleExpert, partial(make_reference_tree, max_leaves=2)
    ),
    f"dwm:base=tree,period=8,theta=0.2,{FAST_SPLITS}": partial(
        reference_learners.ReferenceDwm, period=8, theta=0.2, base=make_reference_tree
    ),
    f"eddm:base=tree,{FAST_SPLITS}": partial(
        reference_learners.ReferenceDriftRetraining, base=make_reference_tree
    ),
}


@pytest.mark.parametrize("spec", REFERENCES)
def test_predictions_match_reference(spec):
    # The reference uses the exact normal CDF, so a near tie may differ with another seed.
    records = make_edge_case_records(2, 400)
    predictions = predict_records(make_evaluator(spec), records)
    assert predictions == reference_learners.run_reference(REFERENCES[spec](), records)
    assert predictions != predict_records(make_evaluator(spec.replace("grace=40", "grace=1000")), records), (
        "no leaf was split"
    )


def make_interaction_batch(row_count):
    x, y = np.random.default_rng(0).random((2, row_count))
    labels = np.where(x < 0.3, y < 0.8, y > 0.6).astype(np.int32)
    return Batch({"x": x, "y": y}, {}, DictionaryColumn(labels, ["out", "in"]))


def test_learns_feature_interaction():
    results = make_evaluator("tree").process_batch(make_interaction_batch(20_000))
    assert np.mean((results.predictions[0] == results.labels)[-2000:]) > 0.97


def test_growth_stops_at_max_leaves():
    evaluator = make_evaluator("tree:max_leaves=5")
    evaluator.process_batch(make_interaction_batch(20_000))
    assert (
        evaluator.models[""].learner_entries["tree:max_leaves=5"].state["learner.base.used_slot_count"] == 5
    )
