"""The kernel that decides, message by message, what is predicted and what is learned.

Pending records have a limit of their own, so closed ids and early labels never displace them.

With a default label, a record is learned at its timeout even if its label is known sooner, and whether it is
evicted is decided before its label is read. So the learned records are an unbiased sample, in their order.
"""

from typing import Any, NamedTuple

from driftwake.core.jit import jit_helper, jit_kernel
from driftwake.kernels.prefetch import prefetch_address
from driftwake.pipeline.join.eviction import (
    count_eviction,
    evict_stale_record,
    record_delay,
    record_sampled_delay,
)
from driftwake.pipeline.join.ring import (
    CLOSED,
    DEFERRED,
    HIGH,
    LOW,
    NONE,
    PREVIOUS,
    START_TIME,
    WAITING,
    IdRing,
    append_entry,
    compact_prefix,
    find_entry,
    is_pending,
    restart_timeouts,
    set_state,
)
from driftwake.records.event_time import NO_TIME, YEAR_MS

_PREFETCH_DISTANCE = 12  # in events

EVENT, SEQUENCE, LABEL, IS_LATE = range(4)  # the columns of an operation: one row to predict or learn


class JoinEvents(NamedTuple):
    id_hashes: Any
    has_id: Any
    is_record: Any  # false for a label-only row
    labels: Any
    times: Any
    clock_times: Any


class MatchConfig(NamedTuple):
    timeout_ms: int
    max_pending: int
    default_label: int  # or NONE


@jit_helper
def compute_max_other_entries(max_pending: int) -> int:
    """Return the limit on entries other than pending records. Its 50% slack makes compaction rare."""
    return max_pending + max_pending // 2


@jit_kernel
def match_events(
    ring: IdRing,
    sample: Any,
    headers: Any,
    events: JoinEvents,
    start: int,
    config: MatchConfig,
    operations: Any,
) -> tuple[int, int]:
    """Process events from `start` until `operations` is full. Return the next event and operation count."""
    header, mask, count = headers[0], len(ring.states) - 1, 0
    defers_labels = config.default_label != NONE and config.timeout_ms > 0
    for event in range(start, len(events.labels)):
        is_record, label, time = events.is_record[event], events.labels[event], events.times[event]
        high, low = events.id_hashes[event, 0], events.id_hashes[event, 1]
        _prefetch_entries(ring, header.head, events, event)
        if events.clock_times[event] > header.clock:
            header.clock = events.clock_times[event]
            if header.first_unconfirmed != NONE:
                restart_timeouts(ring, header)
        count = _remove_old_entries(ring, header, config, operations, count, event)
        if count == len(operations):
            return event, count

        if not events.has_id[event]:
            header.without_id += label == NONE or not is_record
            if is_record:
                count = _append_operation(operations, count, event, NONE, label, False)
            continue
        is_unconfirmed = header.clock == NO_TIME or (is_record and time > header.clock)
        if is_unconfirmed and header.first_unconfirmed == NONE:
            header.first_unconfirmed = header.tail
        entry = find_entry(ring, header, high, low)
        slot = entry & mask
        state = ring.states[slot]
        if entry == NONE and not is_record:
            header.early += 1
            append_entry(ring, header, high, low, label, time)
            if header.evicted:
                record_sampled_delay(sample, header, high, low)
        elif entry == NONE or (state >= 0 and is_record):
            if entry != NONE:
                label = state if label == NONE else label
                header.early -= 1
                header.joined += 1
                set_state(ring, slot, CLOSED)
            if label == NONE or defers_labels:
                sequence = _store_record(ring, sample, header, config, high, low, label)
                count = _append_operation(operations, count, event, sequence, NONE, False)
            else:
                count = _append_operation(operations, count, event, NONE, label, False)
                if entry == NONE:
                    append_entry(ring, header, high, low, CLOSED, 0)
        elif state == WAITING and label != NONE:
            header.joined += 1
            set_state(ring, slot, DEFERRED - label if defers_labels else CLOSED)
            if not defers_labels:
                header.pending -= 1
                record_delay(header, ring.payloads[slot])
                count = _append_operation(operations, count, event, ring.payloads[slot], label, True)
        else:
            header.duplicate += 1
            if is_record:
                count = _append_operation(operations, count, event, NONE, NONE, False)
    return len(events.labels), count


@jit_helper
def _prefetch_entries(ring: IdRing, head: int, events: JoinEvents, event: int) -> None:
    """A large ring does not fit in the CPU cache, and a lookup reads a bucket and then its chain."""
    mask, last, hashes = len(ring.states) - 1, len(events.labels) - 1, events.id_hashes
    prefetch_address(
        ring.buckets[hashes[min(event + 3 * _PREFETCH_DISTANCE, last), LOW] & mask :].ctypes.data
    )
    first = max(head, ring.buckets[hashes[min(event + 2 * _PREFETCH_DISTANCE, last), LOW] & mask])
    prefetch_address(ring.entries[first & mask].ctypes.data)
    first = max(head, ring.buckets[hashes[min(event + _PREFETCH_DISTANCE, last), LOW] & mask])
    prefetch_address(ring.entries[max(head, ring.entries[first & mask, PREVIOUS]) & mask].ctypes.data)


@jit_helper
def _store_record(
    ring: IdRing, sample: Any, header: Any, config: MatchConfig, high: int, low: int, label: int
) -> int:
    """Return the new record's sequence number, or NONE if it is evicted."""
    sequence = header.next_sequence
    header.next_sequence += 1
    has_capacity = header.pending < config.max_pending
    if config.default_label == NONE:
        is_stored = has_capacity or evict_stale_record(ring, sample, header)
    else:  # a record whose label may have been evicted must not get the default label
        is_stored = has_capacity and header.clock > header.labels_lost_until
    if not is_stored:
        count_eviction(sample, header, high, low, sequence)
        return NONE
    header.pending += 1
    append_entry(ring, header, high, low, WAITING if label == NONE else DEFERRED - label, sequence)
    return sequence


@jit_helper
def _remove_old_entries(
    ring: IdRing, header: Any, config: MatchConfig, operations: Any, count: int, event: int
) -> int:
    """Remove expired entries, and excess closed ids and early labels. Return the operation count."""
    while header.head < header.tail and count < len(operations):
        slot = header.head & (len(ring.states) - 1)
        state, payload = ring.states[slot], ring.payloads[slot]
        other_count = header.tail - header.head - header.pending
        if ring.entries[slot, START_TIME] + config.timeout_ms < header.clock:
            header.head += 1
            if is_pending(state):
                header.pending -= 1
                header.expired += state == WAITING
                header.min_sequence = payload + 1
                label = config.default_label if state == WAITING else DEFERRED - state
                if label != NONE:
                    count = _append_operation(operations, count, event, payload, label, True)
            elif state >= 0 and payload + config.timeout_ms >= header.clock:
                # The records lag behind this label, so its own timeout has not expired.
                append_entry(ring, header, ring.entries[slot, HIGH], ring.entries[slot, LOW], state, payload)
            elif state >= 0:
                header.early -= 1
                header.unmatched += 1
        elif other_count > config.max_pending and not is_pending(state):
            _evict_early_label(ring, header, slot)
            header.head += 1
        elif other_count > compute_max_other_entries(config.max_pending):
            _compact_ring(ring, header, other_count - config.max_pending)
        else:
            break
    return count


@jit_helper
def _compact_ring(ring: IdRing, header: Any, excess_count: int) -> None:
    """Remove the oldest `excess_count` entries that are not pending records."""
    stop = header.head
    while excess_count:
        slot = stop & (len(ring.states) - 1)
        excess_count -= not is_pending(ring.states[slot])
        _evict_early_label(ring, header, slot)
        stop += 1
    compact_prefix(ring, header, stop)


@jit_helper
def _evict_early_label(ring: IdRing, header: Any, slot: int) -> None:
    """Count the removal of an entry, if it is an early label."""
    if ring.states[slot] < 0:
        return
    header.early -= 1
    time = ring.payloads[slot]
    if time < header.clock:  # the clock has passed it, so its record is already lost
        header.unmatched += 1
        return
    header.evicted += 1
    if header.clock == NO_TIME or time < header.clock + YEAR_MS:  # ignore an outlier timestamp
        header.labels_lost_until = max(header.labels_lost_until, time)


@jit_helper
def _append_operation(
    operations: Any, index: int, event: int, sequence: int, label: int, is_late: bool
) -> int:
    operations[index, EVENT], operations[index, SEQUENCE] = event, sequence
    operations[index, LABEL], operations[index, IS_LATE] = label, is_late
    return index + 1
