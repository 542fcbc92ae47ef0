from functools import partial

import numpy as np
import pytest

from tests.support import reference_learners
from tests.support.learning import make_edge_case_records, make_evaluator, predict_records

REFERENCES = {
    "nb": reference_learners.ReferenceSingleExpert,
    "dwm:period=10": partial(reference_learners.ReferenceDwm, period=10),
    "dwm:period=1,beta=0.7,theta=0.2": partial(
        reference_learners.ReferenceDwm, period=1, beta=0.7, theta=0.2
    ),
    "dwm:period=2,max_experts=3": partial(reference_learners.ReferenceDwm, period=2, max_experts=3),
    "eddm": reference_learners.ReferenceDriftRetraining,
    "wm": partial(reference_learners.ReferenceWm, reference_learners.BayesOnSubset),
    "wm:size=3,beta=0.3": partial(
        reference_learners.ReferenceWm, reference_learners.BayesOnSubset, size=3, beta=0.3
    ),
    "wm-blum": partial(reference_learners.ReferenceWm, reference_learners.BlumTable),
    "wm-blum:history=3,size=1": partial(
        reference_learners.ReferenceWm, partial(reference_learners.BlumTable, history=3), size=1
    ),
}


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("spec", REFERENCES)
def test_predictions_match_reference(spec, seed):
    records = make_edge_case_records(seed, 300)
    assert predict_records(make_evaluator(spec), records) == reference_learners.run_reference(
        REFERENCES[spec](), records
    )


@pytest.mark.parametrize("spec", ["nb", "dwm:period=10", "eddm", "wm", "wm-blum"])
def test_predictions_match_reference_with_outliers_rare_features_and_rescaling(spec):
    records, rng = make_edge_case_records(3, 400), np.random.default_rng(0)
    for index, (features, _) in enumerate(records):
        if index == 2 or rng.random() < 0.03:
            features["x"] = 1e4 * rng.normal()
        if index > 200 and "big" in features:
            features["big"] *= -1000
        if index % 3 == 0:
            features[f"rare_{index // 120}"] = rng.random()
        features["refund"] = rng.lognormal(3, 2) * (rng.random() < 0.15)
    assert predict_records(make_evaluator(spec), records) == reference_learners.run_reference(
        REFERENCES[spec](), records
    )
