"""Selects the record to evict when the join has `--max-pending` pending records.

Evicting the oldest record would, under sustained overload, evict every record just before its label. Evicting
the newest would fill the join with records whose labels never come. So the newest is evicted unless the
oldest is stale: a later record has had its label, and the oldest has outlasted every recent label delay.
Delays are differences of sequence numbers, so the rule needs no timestamps.

The labels of evicted records must count too, or slow labels would never be seen. A small sample of their ids
is kept for that. Level n of it takes one id in 2^n, so that some id survives for a delay of any length.
"""

from typing import Any

from driftwake.core.jit import jit_helper
from driftwake.pipeline.join.ring import EVICTED, HIGH, LOW, IdRing, is_pending, set_state

_LEVEL_COUNT, _SLOT_COUNT = 32, 16
SAMPLE_SHAPE = _LEVEL_COUNT * _SLOT_COUNT, 2
_HASH, _SEQUENCE = range(2)
_DECAY = 8  # records in which the maximum delay falls by 1
_MARGIN = 4  # a stale record's age exceeds the maximum delay by 1 / _MARGIN of it


@jit_helper
def record_delay(header: Any, sequence: int) -> None:
    """Update the maximum label delay, now that the record `sequence` has received its label."""
    now = header.next_sequence
    max_delay = header.max_delay - (now - header.max_delay_sequence) // _DECAY
    if now - sequence >= max_delay:
        header.max_delay = max_delay = now - sequence
        header.max_delay_sequence = now
    header.stale_sequence = min(sequence, now - max_delay - max_delay // _MARGIN)


@jit_helper
def record_sampled_delay(sample: Any, header: Any, high: int, low: int) -> None:
    """Update the maximum label delay if the id of an unmatched label is that of a sampled eviction."""
    slot = _get_sample_slot(high, low)
    if sample[slot, _HASH] == high:
        sample[slot, _HASH] = 0
        record_delay(header, sample[slot, _SEQUENCE])


@jit_helper
def count_eviction(sample: Any, header: Any, high: int, low: int, sequence: int) -> None:
    slot = _get_sample_slot(high, low)
    sample[slot, _HASH], sample[slot, _SEQUENCE] = high, sequence
    header.evicted += 1


@jit_helper
def evict_stale_record(ring: IdRing, sample: Any, header: Any) -> bool:
    """Evict the oldest pending record if it is stale. Requires `header.pending` > 0."""
    mask = len(ring.states) - 1
    header.scan_start = max(header.scan_start, header.head)
    while not is_pending(ring.states[header.scan_start & mask]):
        header.scan_start += 1
    slot = header.scan_start & mask
    if ring.payloads[slot] >= header.stale_sequence:
        return False
    count_eviction(sample, header, ring.entries[slot, HIGH], ring.entries[slot, LOW], ring.payloads[slot])
    set_state(ring, slot, EVICTED)
    header.pending -= 1
    header.min_sequence = ring.payloads[slot] + 1
    return True


@jit_helper
def _get_sample_slot(high: int, low: int) -> int:
    level = 0
    while level < _LEVEL_COUNT - 1 and (high >> level) & 1:
        level += 1
    return level * _SLOT_COUNT + (low & (_SLOT_COUNT - 1))
