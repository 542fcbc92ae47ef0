"""The event-time clock of the label join and the partition merge. Wrong timestamps do not move it.

A timestamp up to `max_jump` ahead of the clock advances it. One that is further ahead is unconfirmed, and
starts a candidate clock. The candidate replaces the clock once as many records are unconfirmed as have
agreed with the clock since its last jump, from 2 to MAX_CONFIRMATIONS. So a sparse stream, in which every
step is a jump, lags by one record, and a dense stream ignores a long run of wrong timestamps.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftwake.core.jit import jit_helper, jit_kernel

Times = NDArray[np.int64]

NO_TIME = -(2**62)
MAX_CONFIRMATIONS = 100
YEAR_MS = 366 * 86_400_000

_SECOND_MS = 1_000
_JUMPS_PER_TIMEOUT = 10

# The field names are stored in checkpoints.
_STATE_DTYPE = np.dtype(
    [
        (name, np.int64)
        for name in (
            "time",
            "support",  # records that have agreed with `time` since its last jump
            "offset",  # added to `time`, so that the result stays monotonic after a backward correction
            "ahead_count",
            "behind_count",
            "candidate_time",
            "candidate_support",
        )
    ]
)


class ClockReadings(NamedTuple):
    """One element for each input row."""

    clock_times: Times  # the clock after the row; never decreases
    row_times: Times  # the row's timestamp, on the scale of `clock_times`


class EventClock:
    """Readings do not depend on batch boundaries.

    >>> times = np.array([1, 2, 3, 9_000, 9_001, 4, 7_000, 7_001, 7_002, 7_003])
    >>> EventClock(timeout_ms=10).advance_rows(times, np.ones(10, bool)).clock_times.tolist()
    [1, 2, 3, 3, 3, 4, 4, 4, 4, 7003]
    """

    def __init__(self, timeout_ms: int) -> None:
        self._max_jump = min(max(timeout_ms // _JUMPS_PER_TIMEOUT, _SECOND_MS), YEAR_MS)
        self._state = np.zeros(1, _STATE_DTYPE)
        self._state["time"] = NO_TIME

    @property
    def time(self) -> int:
        """The latest accepted timestamp, or NO_TIME."""
        return int(self._state["time"][0])

    def advance_rows(self, times: Times, is_tick: NDArray[np.bool_]) -> ClockReadings:
        """Only rows with `is_tick` set can move the clock."""
        readings = ClockReadings(np.empty(len(times), np.int64), times.astype(np.int64))
        _advance_rows(self._state, is_tick.copy(), self._max_jump, readings)
        return readings

    def dump_state(self) -> dict[str, int]:
        return dict(zip(_STATE_DTYPE.names or (), self._state.item(), strict=True))

    def restore_state(self, state: Mapping[str, int]) -> None:
        for name, value in state.items():
            self._state[name] = value


@jit_kernel
def _advance_rows(states: Any, is_tick: Any, max_jump: int, readings: ClockReadings) -> None:
    state = states[0]
    for row in range(len(is_tick)):
        time = readings.row_times[row]
        if is_tick[row]:
            if state.time == NO_TIME:
                state.time = time
            if time > state.time + max_jump:
                _count_jump(state, time, max_jump)
            else:
                _count_step(state, time, max_jump)
        readings.clock_times[row] = state.time + state.offset
        readings.row_times[row] = time + state.offset


@jit_helper
def _count_step(state: Any, time: int, max_jump: int) -> None:
    """Handle a timestamp that is at most `max_jump` ahead."""
    state.ahead_count = 0 if time > state.time else max(state.ahead_count - 1, 0)
    if time >= state.time - _JUMPS_PER_TIMEOUT * max_jump:
        state.support, state.behind_count = state.support + 1, 0
    else:
        state.behind_count += 1
        if state.behind_count > max(state.support, MAX_CONFIRMATIONS):  # the clock itself was wrong
            state.offset += state.time - time
            state.time, state.support = time, state.behind_count
            state.ahead_count = state.behind_count = 0
    state.time = max(state.time, time)


@jit_helper
def _count_jump(state: Any, time: int, max_jump: int) -> None:
    """Handle a timestamp that is more than `max_jump` ahead."""
    _update_candidate(state, time, max_jump)
    jump = state.candidate_time - state.time
    required_count = MAX_CONFIRMATIONS if jump > YEAR_MS else min(max(state.support, 2), MAX_CONFIRMATIONS)
    if state.ahead_count < required_count:
        return
    state.offset = max(state.offset - jump, 0)  # a return from a backward correction is not elapsed time
    state.time, state.support = state.candidate_time, state.candidate_support
    state.ahead_count = state.behind_count = 0
    if time > state.time + max_jump:
        _update_candidate(state, time, max_jump)


@jit_helper
def _update_candidate(state: Any, time: int, max_jump: int) -> None:
    """The candidate follows the earliest sequence of unconfirmed timestamps."""
    if not state.ahead_count or time < state.candidate_time - max_jump:
        state.candidate_time, state.candidate_support = time, 0
    if time <= state.candidate_time + max_jump:
        state.candidate_support += 1
        state.candidate_time = max(state.candidate_time, time)
    state.ahead_count += 1
