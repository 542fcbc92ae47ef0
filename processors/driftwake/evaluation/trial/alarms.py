"""Matches alarms to the true drifts."""

import numpy as np

from driftwake.evaluation.trial.config import TrialConfig, TrueDrifts
from driftwake.evaluation.trial.counters import MISSED, TrialCounters
from driftwake.kernels import Ints

_CHUNK_SIZE = 1 << 14  # alarms; bounds memory


def match_alarms_to_drifts(counters: TrialCounters, alarms: Ints, drifts: TrueDrifts) -> None:
    """Add `alarms`, which are ascending record indexes, to the `counters` of one signal.

    The first alarm before a drift's deadline detects it. Others before then are repeats; the rest are false.
    """
    counters["count"] += len(alarms)
    alarms = alarms[alarms < drifts.scoring_end]
    drifts_before = np.searchsorted(drifts.starts, alarms, side="right")
    is_in_time = alarms < np.append(0, drifts.deadlines)[drifts_before]
    np.add.at(counters["false"], drifts_before[~is_in_time], 1)
    detected, first_indexes = np.unique(drifts_before[is_in_time] - 1, return_index=True)
    old_delays = counters["delays"][detected]
    new_delays = alarms[is_in_time][first_indexes] - drifts.starts[detected]
    counters["delays"][detected] = np.where(old_delays == MISSED, new_delays, old_delays)


def match_timer_alarms(counters: TrialCounters, alarm_count: int, phase: float, config: TrialConfig) -> None:
    """Score the baseline for a detector: its number of alarms, evenly spaced regardless of the data."""
    for start in range(0, alarm_count, _CHUNK_SIZE):
        ticks = np.arange(start, min(start + _CHUNK_SIZE, alarm_count)) + phase
        alarms = (ticks * (config.length / alarm_count)).astype(np.int64)
        match_alarms_to_drifts(counters, alarms, config.drifts)
