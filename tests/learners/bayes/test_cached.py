from dataclasses import replace

import numpy as np
import pytest

from driftwake.learners import parse_learners
from driftwake.learners.bayes.cached import use_cached_bayes
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.records.batch import MISSING, DictionaryColumn
from driftwake.streams import open_source


@pytest.mark.parametrize("source", ["hyperplane:dimensions=19,period=300", "sea:period=500", "stagger"])
def test_predictions_and_state_equal_uncached_naive_bayes(source):
    rng, batch = np.random.default_rng(0), next(open_source(source, count=4000).read_batches(4000))
    numeric = {name: np.where(rng.random(4000) < 0.01, np.nan, x) for name, x in batch.numeric.items()}
    labels = np.where(rng.random(4000) < 0.7, MISSING, batch.labels.codes).astype(np.int32)
    labels[2000::37] = 2
    batch = replace(batch, numeric=numeric, labels=DictionaryColumn(labels, ["0", "1", "late"]))
    uncached = parse_learners(["dwm", "dwm:period=1"])
    evaluators = (
        PrequentialEvaluator(uncached),
        PrequentialEvaluator({name: use_cached_bayes(learner) for name, learner in uncached.items()}),
    )
    assert all(evaluators[1].learners[name] != learner for name, learner in uncached.items())
    for start in range(0, 4000, 500):
        expected, actual = (
            evaluator.learn_batch(batch[start : start + 500], probabilities=True) for evaluator in evaluators
        )
        assert np.array_equal(actual.probabilities, expected.probabilities)
        assert np.array_equal(actual.predictions, expected.predictions)
    for name in uncached:
        assert (
            len({evaluator.models[""].learner_entries[name].state.to_bytes() for evaluator in evaluators})
            == 1
        )
