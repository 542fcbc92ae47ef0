"""The event-time clock, alone and in the join."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwake.pipeline.join import JoinConfig
from driftwake.records.event_time import MAX_CONFIRMATIONS, EventClock
from tests.pipeline.join.test_label_join import JoinDriver, make_batch

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
START = 20_000 * DAY


def read_clock(times, clock=None):
    clock = clock or EventClock(HOUR)
    return clock.advance_rows(np.array(times, np.int64), np.ones(len(times), bool)).clock_times


def count_pending(times):
    join = JoinDriver(JoinConfig(HOUR))
    for start in range(0, len(times), 37):
        events = [
            (str(index), index, None, time) for index, time in enumerate(times[start : start + 37], start)
        ]
        join.process_messages(make_batch(events)).restart_from_checkpoint()
    return join.join.counters.pending


@pytest.mark.parametrize("count", [1, 3, MAX_CONFIRMATIONS - 1])
@pytest.mark.parametrize("error", [2 * HOUR, 200 * DAY, 30_000 * DAY, -2 * HOUR, -START])
@pytest.mark.parametrize("spacing", [0, DAY])
def test_wrong_timestamps_expire_nothing(count, error, spacing):
    times = START + 1_000 * np.arange(500)
    times[200 : 200 + count] += error + np.sign(error) * spacing * np.arange(count)
    assert count_pending(times) == 500


def test_long_run_of_past_timestamps_expires_nothing():
    times = START + 1_000 * np.arange(1_000)
    times[50:900] -= START
    assert count_pending(times) == 1_000


def test_few_records_are_protected_from_timestamps_years_ahead():
    assert count_pending([START, *[START + 1_000 * DAY] * 10, START + 1]) == 12


def test_real_gap_expires_only_the_earlier_records():
    times = START + 1_000 * np.arange(200 + MAX_CONFIRMATIONS)
    times[200:] += DAY
    assert count_pending(times) == MAX_CONFIRMATIONS


def test_real_gap_is_confirmed_among_wrong_timestamps():
    times = START + 1_000 * np.arange(500)
    times[200:] += DAY
    times[5::10], times[9::10] = 0, 2 * START
    assert read_clock(times)[-1] == times[-2]


def test_sparse_stream_lags_by_one_record():
    times = START + DAY * np.arange(50)
    assert read_clock(times)[2:].tolist() == times[1:-1].tolist()


def test_timeouts_resume_after_a_wrong_first_timestamp():
    times = START + MINUTE * np.arange(500)
    times[0] = 2 * START
    assert count_pending(times) == 61


def test_records_before_the_first_timestamp_get_a_full_timeout():
    batch = make_batch([("0", 0, None, 0), ("1", 1, None, START)])
    batch = replace(batch, lacks_time=np.array([True, False]))
    assert JoinDriver(JoinConfig(HOUR)).process_messages(batch).join.counters.pending == 2


@settings(max_examples=50, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(1, 150), st.sampled_from([0, DAY, -DAY, START])), min_size=1, max_size=6),
    st.integers(1, 200),
)
def test_clock_is_monotonic_and_independent_of_batches_and_restarts(runs, batch_size):
    lengths, errors = zip(*runs, strict=True)
    times = START + MINUTE * np.arange(sum(lengths)) + np.repeat(errors, lengths)
    expected, actual, state = read_clock(times), [], {}
    for start in range(0, len(times), batch_size):
        clock = EventClock(HOUR)
        clock.restore_state(state)
        actual += read_clock(times[start : start + batch_size], clock).tolist()
        state = clock.dump_state()
    assert actual == expected.tolist() == sorted(actual)
