"""The metric families that name the features and predictions that are currently shifted."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.worker.telemetry.families import MetricFamily, build_family
from driftwake.worker.telemetry.readers import ModelTotals
from driftwake.worker.telemetry.series import SeriesIndex

_MAX_SERIES = 100
# Column names are read in Python, so only from the models with the highest scores.
_MAX_MODELS, _MAX_COLUMNS = 100, 2_000


def build_shift_families(
    series: SeriesIndex, evaluators: Sequence[PrequentialEvaluator], totals: Sequence[ModelTotals]
) -> Iterator[MetricFamily]:
    candidates = []
    for evaluator, models in zip(evaluators, totals, strict=True):
        shifted = np.flatnonzero(models.shifts["shifted_feature_count"])
        max_scores = models.shifts["max_feature_score"]
        for index in shifted[np.argsort(-max_scores[shifted])[:_MAX_MODELS]].tolist():
            key = models.keys[index]
            candidates.append((max_scores[index], key, evaluator.models[key].shift))
    candidates.sort(key=lambda candidate: -candidate[0])
    features: dict[tuple[str, ...], float] = {}
    predictions: dict[tuple[str, ...], float] = {}
    column_count = 0
    for _, key, shift in candidates[:_MAX_MODELS]:
        stream = series.add_stream(key)
        feature_scores, prediction_scores = shift.get_feature_scores(), shift.get_prediction_scores()
        for values, scores in (features, feature_scores), (predictions, prediction_scores):
            for name, (score, is_shifted) in scores.items():
                if is_shifted:
                    values[stream, name] = max(score, values.get((stream, name), 0))
        if (column_count := column_count + len(shift.columns)) >= _MAX_COLUMNS:
            break
    for name, help_text, label, values in (
        ("feature_shift_score", "Score of a shifted feature.", "feature", features),
        ("prediction_shift_score", "Score of a learner's shifted predictions.", "learner", predictions),
    ):
        yield build_family(name, help_text, ("stream", label), dict(islice(values.items(), _MAX_SERIES)))
