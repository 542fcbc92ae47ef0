"""Naive Bayes formulas on SIMD vectors, whose lanes may be features or experts.

The axes of `moments` are `index` (the expert if lanes are features, and vice versa), the group, COUNT to
SQUARES, and the lanes from `offset`. `variance` is a feature's variance over all classes.
"""

from driftwake.kernels import Floats, inline_helper
from driftwake.kernels.simd import Vector, add, full, load, log, maximum, minimum, store, where

COUNT, MEAN, SQUARES = range(3)
ALL = 0  # the group of all classes; class c is group c + 1
MIN_VARIANCE = 1e-250  # a feature with a smaller variance is constant

FACTORS_PER_LOG = 8  # multiplied without overflow; a log costs more than the rest of a feature's score
_MIN_SQUARES = 1e-300  # avoids 0 / 0
_MAX_DISTANCE = 1e200


@inline_helper
def update_moments(moments: Floats, index: int, group: int, x: Vector, weight: Vector, offset: int) -> None:
    """Apply Welford's update in the lanes where `weight` is 1."""
    count = load(moments, (index, group, COUNT, offset)) + weight
    mean = load(moments, (index, group, MEAN, offset))
    deviation = (x - mean) * weight
    mean += deviation / maximum(count, 1)
    store(moments, (index, group, COUNT, offset), count)
    store(moments, (index, group, MEAN, offset), mean)
    add(moments, (index, group, SQUARES, offset), deviation * (x - mean))


@inline_helper
def compute_overall_variance(moments: Floats, index: int, offset: int) -> Vector:
    count = load(moments, (index, ALL, COUNT, offset))
    return load(moments, (index, ALL, SQUARES, offset)) / maximum(count - 1, 1)


@inline_helper
def get_class_moments(moments: Floats, index: int, label: int, offset: int) -> tuple[Vector, Vector, Vector]:
    """Return a class's count, mean and sum of squares. If the count is 0, the mean is that of all classes."""
    count = load(moments, (index, label + 1, COUNT, offset))
    class_mean = load(moments, (index, label + 1, MEAN, offset))
    mean = where(count > 0, class_mean, load(moments, (index, ALL, MEAN, offset)))
    return count, mean, load(moments, (index, label + 1, SQUARES, offset))


@inline_helper
def compute_precision_ratio(count: Vector, squares: Vector, variance: Vector) -> tuple[Vector, Vector]:
    """Return the numerator and denominator of a class's precision (1 / its variance).

    Ensembles often start empty experts, so the variance of a class with n observations is at least
    `variance` / n², which does not depend on the feature's unit.
    """
    degrees, shrinkage = maximum(count - 1, 1), maximum(count * count, 1)
    return degrees * shrinkage, maximum(squares * shrinkage, variance * degrees)


@inline_helper
def compute_discrete_ratio(
    count: Vector, squares: Vector, variance: Vector, squared_deviation: Vector
) -> tuple[Vector, Vector]:
    """Return the numerator and denominator of the likelihood of a mostly constant feature.

    It is Cantelli's bound, v / (v + `squared_deviation`) for the class's variance v. For a feature with two
    values that equals the value's frequency in the class, whereas a Gaussian is unbounded at the common value
    and vanishes at the rare one. Half an occurrence of the value is added as smoothing.
    """
    smoothed = where(count > 0, squares, variance) + maximum(0.5 * squared_deviation, _MIN_SQUARES)
    return smoothed, smoothed + maximum(count, 1) * squared_deviation


@inline_helper
def compute_gaussian(
    moments: Floats, index: int, variance: Vector, label: int, offset: int
) -> tuple[Vector, Vector, Vector]:
    """Return a class's mean, precision, and scale (the precision relative to `variance`).

    The density is proportional to sqrt(scale / exp(distance)), which is 1 for a constant feature.
    """
    count, mean, squares = get_class_moments(moments, index, label, offset)
    numerator, denominator = compute_precision_ratio(count, squares, variance)
    precision, is_varying = numerator / denominator, variance > MIN_VARIANCE
    return mean, where(is_varying, precision, 0), where(is_varying, precision * variance, 1)


@inline_helper
def compute_distance(mean: Vector, precision: Vector, x: Vector) -> Vector:
    return minimum((x - mean) * (x - mean) * precision, _MAX_DISTANCE)


@inline_helper
def compute_discrete_likelihood(
    moments: Floats, index: int, variance: Vector, label: int, x: Vector, offset: int
) -> Vector:
    count, mean, squares = get_class_moments(moments, index, label, offset)
    numerator, denominator = compute_discrete_ratio(count, squares, variance, (x - mean) * (x - mean))
    return where(variance > MIN_VARIANCE, numerator / denominator, 1)


@inline_helper
def compute_mixed_terms(
    moments: Floats, index: int, variance: Vector, label: int, x: Vector, is_discrete: Vector, offset: int
) -> tuple[Vector, Vector]:
    """Return scale and distance for a mix of Gaussian and mostly constant features, with one division."""
    count, mean, squares = get_class_moments(moments, index, label, offset)
    numerator, denominator = compute_precision_ratio(count, squares, variance)
    discrete = compute_discrete_ratio(count, squares, variance, (x - mean) * (x - mean))
    ratio = where(is_discrete, discrete[0], numerator) / where(is_discrete, discrete[1], denominator)
    scale = where(variance > MIN_VARIANCE, ratio * where(is_discrete, ratio, variance), 1)
    return scale, where(is_discrete | (variance <= MIN_VARIANCE), 0, compute_distance(mean, ratio, x))


@inline_helper
def compute_laplace_frequency(value_count: Vector, feature_count: Vector, distinct_count: Vector) -> Vector:
    """Return a value's smoothed frequency in a class. The caller skips a value that no class has had."""
    return (value_count + 1) / (feature_count + distinct_count)


@inline_helper
def accumulate_log(product: Vector, log_sum: Vector, factor_count: int) -> tuple[Vector, Vector, int]:
    """Move `product` into `log_sum` once it has FACTORS_PER_LOG factors, before it can overflow."""
    if factor_count < FACTORS_PER_LOG:
        return product, log_sum, factor_count
    return full(1), log_sum + log(product), 0
