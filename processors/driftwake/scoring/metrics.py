"""The metric formulas, shared by a model's lifetime scores and a worker's process counters.

Both kernels and Python can call a function that is marked `inline_helper`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from driftwake.kernels import Floats, inline_helper
from driftwake.learners import NONE

ACCURACY_HORIZON = 500  # records, for recent accuracy
CLASS_HORIZON = 200  # labels or predictions of one class, for its recent recall or precision


@inline_helper
def compute_hit_rate(correct_count: int, count: int, default: float | None) -> float | None:
    """Return accuracy, precision or recall, or `default` if `count` is 0.

    `count` is the number of scored records, of predictions of a class, or of labels of a class, respectively.
    """
    return correct_count / count if count else default


@inline_helper
def compute_recent_mean(mean: float, value: float, count: int, horizon: int) -> float:
    """Return `mean` updated with its `count`-th value: arithmetic up to `horizon`, then exponential."""
    return mean + (value - mean) * (1 / min(count, horizon))


@inline_helper
def is_true_drift(previous_concept: int, concept: int) -> bool:
    """Return whether the concept id changed. `previous_concept` is NONE before the first id."""
    return previous_concept != NONE and concept != previous_concept


def compute_balanced_accuracy(recalls: Floats, sum_classes: Callable[[Any], Any] = np.sum) -> Floats:
    """Return the mean of the `recalls` that are not NaN, for each group that `sum_classes` sums over."""
    return _divide_or_nan(sum_classes(np.nan_to_num(recalls)), sum_classes(~np.isnan(recalls)))


def pool_recent_accuracies(
    accuracies: Floats, record_counts: Floats, sum_models: Callable[[Floats], Floats]
) -> Floats:
    """Return the mean of `accuracies`, weighted by the records that each covers, for each group of models."""
    weights = np.minimum(record_counts, ACCURACY_HORIZON)
    return _divide_or_nan(sum_models(accuracies * weights), sum_models(weights))


def _divide_or_nan(numerator: Floats, denominator: Floats) -> Floats:
    return numerator / np.where(denominator > 0, denominator, np.nan)
