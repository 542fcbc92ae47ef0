"""The join's hash index: a ring with one entry for each id, in order of first occurrence.

An entry points to the previous one in its hash bucket, so a chain ends at the ring's head, and removing the
oldest entry needs no unlinking.
"""

from typing import Any, NamedTuple

import numpy as np

from driftwake.core.jit import jit_helper, jit_kernel

SEGMENT_SIZE = 8_192  # entries per checkpoint entry

NONE = -1
# An entry's state. From 0 up it is the class of an early label. From DEFERRED down, the entry is a pending
# record of class `DEFERRED - state`, which is learned at its timeout.
WAITING, CLOSED, EVICTED, DEFERRED = -1, -2, -3, -4
# Entry columns: the id's hash, the clock time at creation, and the previous entry in the same bucket.
HIGH, LOW, START_TIME, PREVIOUS = range(4)
STATES_CHANGED, IDS_CHANGED = 1, 2  # bits of `IdRing.change_flags`

# The field names are stored in checkpoints, except those in `STORED_FIELD_NAMES`.
_HEADER_FIELDS = (
    *("head", "tail", "clock"),
    "first_unconfirmed",  # timeouts restart from this entry when the clock next advances; or NONE
    *("pending", "early", "joined", "expired", "unmatched", "duplicate", "evicted", "without_id"),
    "next_sequence",  # records that need storing are numbered, whether stored or evicted
    "min_sequence",  # no pending record has a lower number
    "scan_start",  # no entry before this is a pending record
    *("max_delay", "max_delay_sequence", "stale_sequence"),  # see `eviction`
    "labels_lost_until",  # the latest time of an early label that was evicted
)
HEADER_DTYPE = np.dtype([(name, np.int64) for name in _HEADER_FIELDS])
STORED_FIELD_NAMES = {"first_unconfirmed": "doubted"}


class IdRing(NamedTuple):
    entries: Any
    states: Any
    payloads: Any  # an early label's time, or a pending record's sequence number
    buckets: Any
    change_flags: Any  # for each segment, what has changed since it was saved


def create_ring(size: int) -> IdRing:
    return IdRing(
        entries=np.zeros((size, 4), np.int64),
        states=np.zeros(size, np.int16),
        payloads=np.zeros(size, np.int64),
        buckets=np.full(size, NONE, np.int64),
        change_flags=np.zeros(size // SEGMENT_SIZE, np.uint8),
    )


@jit_helper
def is_pending(state: Any) -> Any:
    return (state == WAITING) | (state <= DEFERRED)


@jit_helper
def find_entry(ring: IdRing, header: Any, high: int, low: int) -> int:
    mask = len(ring.states) - 1
    entry = ring.buckets[low & mask]
    while entry >= header.head:
        if ring.entries[entry & mask, HIGH] == high and ring.entries[entry & mask, LOW] == low:
            return NONE if ring.states[entry & mask] == EVICTED else entry
        entry = ring.entries[entry & mask, PREVIOUS]
    return NONE


@jit_helper
def append_entry(ring: IdRing, header: Any, high: int, low: int, state: int, payload: int) -> None:
    slot = header.tail & (len(ring.states) - 1)
    ring.entries[slot, HIGH], ring.entries[slot, LOW] = high, low
    ring.entries[slot, START_TIME] = header.clock
    ring.states[slot], ring.payloads[slot] = state, payload
    _link_entry(ring, header.tail)
    header.tail += 1


@jit_helper
def set_state(ring: IdRing, slot: int, state: int) -> None:
    ring.states[slot] = state
    ring.change_flags[slot // SEGMENT_SIZE] |= STATES_CHANGED


@jit_helper
def restart_timeouts(ring: IdRing, header: Any) -> None:
    """Restart the timeouts of the entries that were created during an unconfirmed jump of the clock."""
    for entry in range(max(header.first_unconfirmed, header.head), header.tail):
        slot = entry & (len(ring.states) - 1)
        ring.entries[slot, START_TIME] = header.clock
        ring.change_flags[slot // SEGMENT_SIZE] |= IDS_CHANGED
    header.first_unconfirmed = NONE


@jit_helper
def compact_prefix(ring: IdRing, header: Any, stop: int) -> None:
    """Remove the entries before `stop`, except pending records, which move up to it in the same order."""
    mask, target = len(ring.states) - 1, stop
    for entry in range(header.head, header.tail):
        ring.buckets[ring.entries[entry & mask, LOW] & mask] = NONE
    for entry in range(stop - 1, header.head - 1, -1):
        if is_pending(ring.states[entry & mask]):
            target -= 1
            old_slot, new_slot = entry & mask, target & mask
            for column in range(PREVIOUS):
                ring.entries[new_slot, column] = ring.entries[old_slot, column]
            ring.states[new_slot], ring.payloads[new_slot] = ring.states[old_slot], ring.payloads[old_slot]
            ring.change_flags[new_slot // SEGMENT_SIZE] |= IDS_CHANGED
        if entry == header.first_unconfirmed:
            header.first_unconfirmed = target
    header.head = header.scan_start = target
    for entry in range(header.head, header.tail):
        _link_entry(ring, entry)


@jit_kernel
def link_entries(ring: IdRing, head: int, tail: int) -> None:
    for entry in range(head, tail):
        _link_entry(ring, entry)


@jit_helper
def _link_entry(ring: IdRing, entry: int) -> None:
    mask = len(ring.states) - 1
    bucket = ring.entries[entry & mask, LOW] & mask
    ring.entries[entry & mask, PREVIOUS] = ring.buckets[bucket]
    ring.buckets[bucket] = entry
