"""A trial's counters, as one NumPy record. Its bytes are the stored format; many trials form an array."""

from typing import Any

import numpy as np

from driftwake.evaluation.trial.config import TrialConfig

TrialCounters = Any  # an array of `build_counters_dtype`, with no dimensions for one trial and one for many

SIGNALS = ("detector", "expert added", "alert")
MISSED = -1  # the delay of a drift that no alarm detected


def build_counters_dtype(config: TrialConfig) -> np.dtype:
    learner_count, window_count = len(config.learners), len(config.window_ends)
    point_count = len(config.measurement_points)
    alarm_fields = [
        ("delays", "<i4", (len(config.drifts),)),  # or MISSED
        ("false", "<i4", (len(config.drifts) + 1,)),  # before each drift, and after the last
        ("count", "<i8"),
    ]
    return np.dtype(
        [
            ("records", "<i8"),
            # In each window:
            ("scored", "<i4", (window_count,)),
            ("previous", "<i4", (window_count,)),
            ("majority", "<i4", (window_count,)),
            ("correct", "<i4", (learner_count, window_count)),
            ("added", "<i4", (learner_count, window_count)),
            ("removed", "<i4", (learner_count, window_count)),
            # Cumulative, for kappa: the sum over classes of label count x prediction count.
            ("agreement", "<i8", (learner_count, window_count)),
            ("holdout", "<u2", (learner_count, len(config.holdout_points))),
            ("alarms", alarm_fields, (learner_count, len(SIGNALS))),
            ("timers", alarm_fields, (learner_count, len(SIGNALS))),
            # At each measurement point:
            ("state_bytes", "<i8", (learner_count, point_count)),
            ("seconds", "<f8", (learner_count, point_count)),
        ]
    )


def create_counters(config: TrialConfig) -> TrialCounters:
    counters = np.zeros((), build_counters_dtype(config))
    counters["alarms"]["delays"] = counters["timers"]["delays"] = MISSED
    return counters
