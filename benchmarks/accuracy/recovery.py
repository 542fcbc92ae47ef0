"""Measures a learner's recovery time after a drift to a new concept and to a recurring one."""

import numpy as np

from benchmarks.accuracy.ours import score_predictions
from benchmarks.accuracy.streams import generate_trials
from driftwake.learners import Learner

PERIOD = 330  # not a multiple of DWM's period of 50, so that drifts occur at every phase of it
# Each source, with its concept count.
RECURRING_SOURCES = {f"stagger:period={PERIOD}": 3, f"sine1g:period={PERIOD},start={PERIOD},width=1": 2}

_CYCLE_COUNT, _TRIAL_COUNT = 5, 30
_RECOVERY_ACCURACY, _WINDOW_SIZE = 0.9, 10


def measure_recovery(learner: Learner, source: str) -> tuple[float, float]:
    """Return the mean record count until recovery, for new concepts and for recurring ones.

    Recovery is the start of the first window whose mean accuracy over trials reaches _RECOVERY_ACCURACY.
    """
    concept_count = RECURRING_SOURCES[source]
    trials = generate_trials(source, _TRIAL_COUNT, _CYCLE_COUNT * concept_count * PERIOD)
    curves = np.mean([score_predictions(learner, batch) for batch in trials], axis=0).reshape(-1, PERIOD)
    windows = np.lib.stride_tricks.sliding_window_view(curves, _WINDOW_SIZE, axis=1)
    is_recovered = windows.mean(axis=2) >= _RECOVERY_ACCURACY
    record_counts = np.where(is_recovered.any(axis=1), is_recovered.argmax(axis=1), PERIOD)
    return record_counts[1:concept_count].mean(), record_counts[concept_count:].mean()
