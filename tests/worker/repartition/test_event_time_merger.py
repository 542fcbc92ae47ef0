"""The order of the event-time merge."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwake.records.layout import Layout
from driftwake.worker.repartition.event_time_merger import EventTimeMerger, compile_repartition_kernels
from driftwake.worker.repartition.source_batch import SourcePartition
from tests.support.batches import make_messages
from tests.support.processor import make_source_messages

START_SECONDS, HOUR_MS = 1_700_000_000, 3_600_000


def make_records(minutes):
    return [{"features": {}} | ({} if n is None else {"time": START_SECONDS + 60 * n}) for n in minutes]


def merge_partitions(partitions, fetch_size, layout=None):
    """Return each message's (partition, offset). Fetching pauses as it does in the worker."""
    merger, order = EventTimeMerger({"t": layout or Layout()}, HOUR_MS), []
    unread = {
        SourcePartition("t", "id", index): replace(
            make_messages(records),
            topic="t",
            partition=index,
            times=np.full(len(records), 1000 * START_SECONDS),
        )
        for index, records in enumerate(partitions)
    }
    for _ in range(sum(map(len, partitions))):
        for partition, remaining in unread.items():
            if merger.get_buffered_count(partition) <= fetch_size:
                merger.add_messages(partition, remaining[:fetch_size])
                unread[partition] = remaining[fetch_size:]
        if released := merger.pop_ready_messages(
            [partition for partition, remaining in unread.items() if remaining]
        ):
            positions = map(released.get_location, range(len(released.messages)))
            order += [(position["partition"], position["offset"]) for position in positions]
    assert len(order) == sum(map(len, partitions))
    return order


@pytest.mark.parametrize("fetch_size", [1, 7, 1_000])
@pytest.mark.parametrize("error", [10**4, 10**7, -(10**7)])
def test_wrong_timestamps_and_a_real_gap_keep_the_other_messages_in_order(error, fetch_size):
    minutes = np.arange(600).reshape(-1, 2).T
    minutes[:, 150:] += 5_000
    reported_minutes = minutes.copy()
    reported_minutes[0, 110:130] += error
    order = merge_partitions(
        [make_records(row) for row in reported_minutes.tolist()], fetch_size, Layout(time="time")
    )
    merged = [minutes[position] for position in order if minutes[position] == reported_minutes[position]]
    assert merged == sorted(merged)


@pytest.mark.parametrize("field", ['"time"', '"\\u0074ime"'])
def test_time_field_is_read_in_the_middle_of_a_fetch(field):
    first = [json.dumps(record).replace('"time"', field).encode() for record in make_records([None, 2, None])]
    order = merge_partitions([first, make_records([1, 3])], fetch_size=3)
    assert order == [(0, 0), (1, 0), (0, 1), (0, 2), (1, 1)]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.lists(
        st.lists(
            st.tuples(st.sampled_from([0, 1, 2, 30]), st.sampled_from([0, 0, 0, None, 10**7, -(10**7)]))
        ),
        min_size=2,
        max_size=3,
    ),
    st.integers(1, 5),
    st.sampled_from([Layout(), Layout(time="time")]),
)
def test_order_does_not_depend_on_fetch_boundaries(partition_specs, fetch_size, layout):
    """Each message has a step in minutes, and an error in its timestamp or no timestamp."""
    partitions = []
    for spec in partition_specs:
        steps, errors = zip((0, 0), *spec, strict=True)
        pairs = zip(np.cumsum(steps).tolist(), errors, strict=True)
        partitions.append(make_records(None if error is None else n + error for n, error in pairs))
    assert merge_partitions(partitions, fetch_size, layout) == merge_partitions(partitions, 1_000, layout)


def test_missing_or_wrong_timestamp_does_not_change_the_order():
    merger = EventTimeMerger({"t": Layout(label="y", time="t")}, timeout_ms=3_600_000)
    for partition, minutes in enumerate([[0, None, None, 2, 10**5, 4, 60], [1, 3, 5, 59]]):
        records = [{"x": 1, "t": None if minute is None else 10**9 + 60 * minute} for minute in minutes]
        messages = replace(make_messages(records), topic="t", times=np.full(len(minutes), 2 * 10**12))
        merger.add_messages(SourcePartition("t", "id", partition), messages)
    assert merger.pop_ready_messages([]).source_indexes.tolist() == [0, 0, 0, 1, 0, 1, 0, 0, 1, 1, 0]


def test_only_lagging_partitions_block_the_merge():
    merger = EventTimeMerger({"t": Layout(), "labels": Layout(label="label")}, timeout_ms=1_000)
    (records, record_messages), (labels, label_messages) = (
        make_source_messages("t", 0, [1, 5]),
        make_source_messages("labels", 0, [2, 5, 9]),
    )
    merger.add_messages(labels, label_messages)
    assert merger.pop_ready_messages([records]) is None
    merger.add_messages(records, record_messages)
    batch = merger.pop_ready_messages([records])
    assert batch.messages.times.tolist() == [1, 2, 5]  # an unread record at time 5 would precede that label
    assert [batch.get_location(row)["topic"] for row in range(3)] == ["t", "labels", "t"]
    assert merger.pop_ready_messages([]).messages.times.tolist() == [5, 9]


def test_kernels_compile_on_empty_messages():
    compile_repartition_kernels()
