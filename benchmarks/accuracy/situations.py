"""Synthetic streams with common patterns that the public files lack."""

import numpy as np

from driftwake.records.batch import Batch, DictionaryColumn

_RECORD_COUNT = 20_000


def generate_production_line() -> Batch:
    """Labels cycle through eight stages and repeat with probability 0.1. Features are four noisy sensors."""
    rng = np.random.default_rng(0)
    stages = np.cumsum(rng.random(_RECORD_COUNT) > 0.1) % 8
    return _build_batch(rng.normal(size=(4, 8))[:, stages] + rng.normal(size=(4, _RECORD_COUNT)), stages)


def generate_fault_episodes() -> Batch:
    """Faults average 20 records and are 60 records apart. Features are four noisy sensors."""
    rng = np.random.default_rng(0)
    states = np.arange(_RECORD_COUNT) % 2
    is_faulty = states.repeat(rng.geometric(np.where(states, 1 / 20, 1 / 60)))[:_RECORD_COUNT]
    return _build_batch(is_faulty + rng.normal(size=(4, _RECORD_COUNT)), is_faulty)


def generate_late_curve(record_count: int, curve_length: int) -> Batch:
    """A noisy linear boundary, inverted every 5,000 records; the last `curve_length` have a quadratic one."""
    rng = np.random.default_rng(0)
    x, record_indexes = rng.normal(size=(10, record_count)), np.arange(record_count)
    linear_labels = (x[0] + x[1] > 0) ^ (rng.random(record_count) < 0.1) ^ (record_indexes // 5000 % 2 == 1)
    z = rng.normal(size=(4, 10)) @ x
    return _build_batch(
        x,
        np.where(record_indexes < record_count - curve_length, linear_labels, z[0] * z[1] + z[2] * z[3] > 0),
    )


def _build_batch(feature_columns: np.ndarray, labels: np.ndarray) -> Batch:
    return Batch(
        {f"x{index}": column for index, column in enumerate(feature_columns)},
        {},
        DictionaryColumn.from_values(map(str, labels)),
    )
