import numpy as np
import pytest

from driftwake.learners.bayes.naive_bayes import NaiveBayes
from driftwake.learners.bayes.vectorized import VectorizedNaiveBayes
from driftwake.learners.ensembles.drift_retraining import DriftRetrainingClassifier
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.records.batch import Batch, DictionaryColumn


def make_random_batch(numeric_count, nominal_count, row_count=5_000):
    """Labels are independent of the features, so that most predictions are near ties."""
    rng = np.random.default_rng(0)

    def make_column(min_code):
        return DictionaryColumn(rng.integers(min_code, 3, row_count, np.int32), "abc")

    numbers = np.where(
        rng.random((numeric_count, row_count)) < 0.1, np.nan, rng.random((numeric_count, row_count))
    )
    return Batch(
        {f"x{index}": column for index, column in enumerate(numbers)},
        {f"v{index}": make_column(-1) for index in range(nominal_count)},
        make_column(0),
    )


@pytest.mark.parametrize(("numeric_count", "nominal_count"), [(3, 0), (0, 3), (8, 1), (75, 20)])
def test_both_layouts_agree_with_approximate_and_exact_logs(numeric_count, nominal_count):
    learners = {
        "features": DriftRetrainingClassifier(NaiveBayes()),
        "experts": DriftRetrainingClassifier(VectorizedNaiveBayes()),
    }
    batch = make_random_batch(numeric_count, nominal_count)
    approximate, exact = (
        PrequentialEvaluator(learners).learn_batch(batch, probabilities=is_exact)
        for is_exact in (False, True)
    )
    assert (np.concatenate([approximate.predictions, exact.predictions]) == exact.predictions[0]).all()
    assert np.allclose(*exact.probabilities, rtol=0, atol=1e-11)
    assert (
        len({result.models[0].compute_digest(name) for result in (approximate, exact) for name in learners})
        == 1
    )
