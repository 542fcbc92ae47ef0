"""Compares `predict_one` and `learn_one` with River's. River has no Weighted Majority."""

import time
from functools import partial

from river import naive_bayes, tree

from benchmarks.speed.comparison import Comparison, Measurement, SpeedRatio
from benchmarks.speed.peers.river_eddm import create_eddm_model
from driftwake.api import Classifier

# River's tree runs in native code. It is faster with its defaults than with our `delta` and `tie`.
RIVER_MODELS = {"nb": naive_bayes.GaussianNB, "eddm": create_eddm_model, "tree": tree.HoeffdingTreeClassifier}
RECORD_COUNT = 45_000


def measure_model(create_model, records):
    model, correct_count = create_model(), 0
    start_time = time.perf_counter()
    for features, label in records:
        correct_count += model.predict_one(features) == label
        model.learn_one(features, label)
    return Measurement(len(records) / (time.perf_counter() - start_time), correct_count / len(records))


def build_comparisons(workloads):
    for workload in workloads:
        if workload.has_targets:
            batch = workload.batch[:RECORD_COUNT]
            # River's Naive Bayes accepts only numeric features, so both get Electricity's `day` as a float.
            features = [
                {name: float(value) for name, value in record.items()} for record in batch.to_feature_dicts()
            ]
            records = list(zip(features, batch.labels.tolist(), strict=True))
            candidates = {}
            for name, create_river_model in RIVER_MODELS.items():
                candidates[f"driftwake {name}"] = partial(measure_model, partial(Classifier, name), records)
                candidates[f"River {name}"] = partial(measure_model, create_river_model, records)
            ratios = [SpeedRatio(f"driftwake {name}", f"River {name}", 2) for name in RIVER_MODELS]
            yield Comparison(f"One record at a time from Python: {workload.name}", candidates, ratios)
