"""Helpers that run a PrequentialEvaluator over records given as (features, label) pairs."""

import itertools
import random

import numpy as np

from driftwake.learners import parse_learners
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.records.batch import Batch, DictionaryColumn


def make_batch(records, keys=None):
    def get_column(name, cls):
        return [value if isinstance(value := features.get(name), cls) else None for features, _ in records]

    columns = {(name, type(value)) for features, _ in records for name, value in features.items()}
    return Batch(
        {name: np.array(get_column(name, float), float) for name, cls in columns if cls is float},
        {name: DictionaryColumn.from_values(get_column(name, str)) for name, cls in columns if cls is str},
        DictionaryColumn.from_values(label for _, label in records),
        keys=keys and DictionaryColumn.from_values(keys),
    )


def make_evaluator(*specs, **options):
    return PrequentialEvaluator(parse_learners(specs), **options)


def predict_records(evaluator, records, boundaries=(), keys=None):
    """Return the first learner's predicted class names, splitting `records` into batches at `boundaries`."""
    edges, predictions = [0, *sorted(boundaries), len(records)], []
    for start, end in itertools.pairwise(edges):
        results = evaluator.process_batch(make_batch(records[start:end], keys and keys[start:end]))
        predictions += results.decode_classes(results.predictions[0]).tolist()
    return predictions


def get_digest(evaluator, key=""):
    return evaluator.models[key].compute_digest(next(iter(evaluator.learners)))


def make_edge_case_records(seed, record_count=600):
    """Return a noisy, drifting stream with missing values and late features, values and classes."""
    rng = random.Random(seed)
    records = []
    for index in range(record_count):
        is_late = index > record_count // 3
        features = {
            "x": rng.gauss(0, 1),
            "big": 1e6 * rng.random(),
            "flag": float(rng.random() < 0.2),
            "color": rng.choice(["red", "green", "blue", "grey"][: 3 + is_late]),
            "mixed": rng.choice(["none", rng.random()]),
        }
        features |= {"arrival": rng.random(), "a shape": rng.choice("ox")} if is_late else {"constant": 2.5}
        rule = features["x"] > 0 if index < record_count // 2 else features["color"] != "red"
        label = (
            "late" if is_late and features["big"] > 9e5 else "yes" if rule ^ (rng.random() < 0.1) else "no"
        )
        records.append(({name: value for name, value in features.items() if rng.random() > 0.1}, label))
    return records
