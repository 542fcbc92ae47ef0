"""The index of recent record and label ids, with the join state of each."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from driftwake.kernels import Ints
from driftwake.models.snapshots.snapshot import SnapshotError
from driftwake.pipeline.join.eviction import SAMPLE_SHAPE
from driftwake.pipeline.join.id_hash import hash_ids
from driftwake.pipeline.join.matching import JoinEvents, MatchConfig, compute_max_other_entries, match_events
from driftwake.pipeline.join.ring import (
    HEADER_DTYPE,
    IDS_CHANGED,
    NONE,
    PREVIOUS,
    SEGMENT_SIZE,
    STORED_FIELD_NAMES,
    WAITING,
    create_ring,
    is_pending,
    link_entries,
)
from driftwake.records.batch import DictionaryColumn
from driftwake.records.binary_columns import StringColumn
from driftwake.records.event_time import MAX_CONFIRMATIONS, NO_TIME, EventClock
from driftwake.serialization.row_kinds import Mask

VERSION = 3
MAX_CLASSES = 10_000  # well above a model's limit

_MAX_OPERATION_COUNT = 32_768  # per kernel call, because one record can expire all pending ones
# From stored name to field name, in field order.
_FIELD_NAMES = {STORED_FIELD_NAMES.get(name, name): name for name in HEADER_DTYPE.names or ()}


@dataclass(frozen=True)
class JoinConfig:
    label_timeout_ms: int = 30 * 86_400_000  # in event time
    max_pending: int = 1_000_000  # records; as many closed ids and early labels are retained in addition
    default_label: str | None = None  # learned for a record whose timeout expires without a label


class JoinCounters(NamedTuple):
    pending: int  # records that wait for a label now
    early: int  # labels that wait for a record now
    # Totals, which are part of the checkpoint.
    joined: int
    expired: int  # records whose timeout expired without a label
    unmatched: int  # labels whose timeout expired without a record
    duplicate: int
    evicted: int  # records and early labels that were dropped at the limit
    without_id: int  # unlabelled records and label-only rows that have no id


class _JoinHeader(msgspec.Struct):
    version: int
    values: dict[str, int] = msgspec.field(name="marks")  # the fields of `HEADER_DTYPE`
    classes: list[str]
    clock: dict[str, int] = {}  # since format 3
    eviction_sample: bytes = b""


def _decode_header(data: bytes) -> _JoinHeader:
    stored = msgspec.msgpack.decode(data, type=_JoinHeader)
    if stored.version > VERSION:
        raise SnapshotError(
            f"pending records have format {stored.version}, and this release reads 1 to {VERSION}: "
            "upgrade driftwake"
        )
    if stored.version < 3:  # a record's sequence number was its entry's number
        header = stored.values
        header.update(next_sequence=header["tail"], min_sequence=header["head"])
        if header["clock"] == NO_TIME:
            header["doubted"] = header["head"]
        stored.clock = {"time": header["clock"], "support": min(header["tail"], MAX_CONFIRMATIONS)}
    return stored


def decode_join_counters(data: bytes) -> JoinCounters:
    """Return the counters in `data`, the checkpoint entry `head` of a join."""
    with translate_decode_errors():
        header = _decode_header(data).values
        return JoinCounters._make(header[name] for name in JoinCounters._fields)


@contextmanager
def translate_decode_errors() -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError) as error:
        raise SnapshotError(f"the pending records are damaged ({error!r})") from None


class JoinIndex:
    def __init__(self, config: JoinConfig) -> None:
        self._config = config
        self.classes: dict[str, int] = {}
        self._header = np.zeros(1, HEADER_DTYPE)
        self._header["clock"], self._header["first_unconfirmed"] = NO_TIME, NONE
        self._header["labels_lost_until"] = NO_TIME - 1
        self._clock = EventClock(config.label_timeout_ms)
        self._ring, self._eviction_sample = create_ring(SEGMENT_SIZE), np.zeros(SAMPLE_SHAPE, np.int64)
        self._saved_entries = range(0)  # the entries that the last checkpoint held

    @property
    def live_range(self) -> range:
        return range(self._header["head"][0], self._header["tail"][0])

    @property
    def counters(self) -> JoinCounters:
        return JoinCounters(*self._header[list(JoinCounters._fields)].item())

    @property
    def min_sequence(self) -> int:
        """No pending record has a lower sequence number."""
        return int(self._header["min_sequence"][0])

    def list_pending_sequences(self) -> Ints:
        slots = np.arange(self.live_range.start, self.live_range.stop) % len(self._ring.states)
        return self._ring.payloads[slots[is_pending(self._ring.states[slots])]]

    def match_rows(
        self,
        ids: StringColumn,
        is_record: Mask,
        labels: DictionaryColumn,
        times: Ints,
        lacks_time: Mask | None,
    ) -> Iterator[Ints]:
        """Yield arrays of operations (see `matching`). Apply each before requesting the next."""
        timeout_ms, max_pending = self._config.label_timeout_ms, self._config.max_pending
        class_indexes = np.array([*map(self._register_class, labels.names), NONE])[labels.codes]
        id_hashes, has_id = hash_ids(ids), ids.is_nonempty & (is_record | (class_indexes != NONE))
        advances_clock = is_record & has_id if lacks_time is None else is_record & has_id & ~lacks_time
        clock_times, times = self._clock.advance_rows(times, advances_clock)
        if lacks_time is not None:
            times[is_record & lacks_time] = NO_TIME
        events, next_event = JoinEvents(id_hashes, has_id, is_record, class_indexes, times, clock_times), 0
        config = MatchConfig(timeout_ms, max_pending, self._register_class(self._config.default_label))
        entry_count = len(self.live_range)
        max_entries = max(max_pending, self.counters.pending) + compute_max_other_entries(max_pending)
        self._ensure_capacity(min(entry_count + len(ids), max(max_entries, entry_count) + 2))
        while next_event < len(ids):
            operations = np.empty((min(_MAX_OPERATION_COUNT, 2 * len(ids) + 1_000), 4), np.int64)
            next_event, operation_count = match_events(
                self._ring, self._eviction_sample, self._header, events, next_event, config, operations
            )
            yield operations[:operation_count]

    def drain_changes(self) -> dict[str, bytes | None]:
        ring, live = self._ring, self.live_range
        added_segments = _list_segments(range(max(self._saved_entries.stop, live.start), live.stop))
        changes: dict[str, bytes | None] = {
            f"{prefix}/{segment}": None
            for segment in _list_segments(self._saved_entries)
            if segment not in _list_segments(live)
            for prefix in ("ids", "states")
        }
        for segment in _list_segments(live):
            slots = self._get_segment_slots(segment, live.stop)
            change_flags = ring.change_flags[slots.start // SEGMENT_SIZE]
            if segment in added_segments or change_flags & IDS_CHANGED:
                ids = np.column_stack([ring.entries[slots, :PREVIOUS], ring.payloads[slots]])
                changes[f"ids/{segment}"] = ids.T.astype("<i8").tobytes()
            if segment in added_segments or change_flags:
                changes[f"states/{segment}"] = ring.states[slots].astype("<i2").tobytes()
        ring.change_flags[:], self._saved_entries = 0, live
        header = dict(zip(_FIELD_NAMES, self._header.item(), strict=True))
        sample = self._eviction_sample.astype("<i8").tobytes() if header["evicted"] else b""
        stored = _JoinHeader(VERSION, header, list(self.classes), self._clock.dump_state(), sample)
        return changes | {"head": msgspec.msgpack.encode(stored)}

    def restore_entries(self, entries: Mapping[str, bytes]) -> None:
        stored = _decode_header(entries["head"])
        self.classes = {name: index for index, name in enumerate(stored.classes)}
        self._clock.restore_state(stored.clock)
        if stored.eviction_sample:
            self._eviction_sample[:] = np.frombuffer(stored.eviction_sample, "<i8").reshape(-1, 2)
        self._ensure_capacity(stored.values["tail"] - stored.values["head"])
        for name, value in stored.values.items():
            self._header[_FIELD_NAMES[name]] = value
        ring, live = self._ring, self.live_range
        for segment in _list_segments(live):
            slots = self._get_segment_slots(segment, live.stop)
            ids = np.frombuffer(entries[f"ids/{segment}"], "<i8").reshape(PREVIOUS + 1, -1).T
            ring.entries[slots, :PREVIOUS], ring.payloads[slots] = ids[:, :PREVIOUS], ids[:, PREVIOUS]
            ring.states[slots] = np.frombuffer(entries[f"states/{segment}"], "<i2")
            if stored.version < 3:
                sequences = segment * SEGMENT_SIZE + np.arange(len(ids))
                np.copyto(ring.payloads[slots], sequences, where=ring.states[slots] == WAITING)
                ring.change_flags[slots.start // SEGMENT_SIZE] = IDS_CHANGED
        if len(self.list_pending_sequences()) != self.counters.pending:  # kernels rely on this count
            raise ValueError(f"the header counts {self.counters.pending} pending records, unlike the index")
        link_entries(ring, live.start, live.stop)
        self._saved_entries = live

    def _register_class(self, name: str | None) -> int:
        if name is None:
            return NONE
        if len(self.classes) < MAX_CLASSES:
            return self.classes.setdefault(name, len(self.classes))
        return self.classes.get(name, NONE)

    def _get_segment_slots(self, segment: int, tail: int) -> slice:
        start = segment * SEGMENT_SIZE % len(self._ring.states)
        return slice(start, start + min(SEGMENT_SIZE, tail - segment * SEGMENT_SIZE))

    def _ensure_capacity(self, entry_count: int) -> None:
        """Include one extra segment, so that the oldest and the newest segment never share slots."""
        old, live = self._ring, self.live_range
        if entry_count + SEGMENT_SIZE > len(old.states):
            old_slices = [self._get_segment_slots(segment, live.stop) for segment in _list_segments(live)]
            self._ring = new = create_ring(1 << (entry_count + SEGMENT_SIZE - 1).bit_length())
            for segment, old_slots in zip(_list_segments(live), old_slices, strict=True):
                slots = self._get_segment_slots(segment, live.stop)
                new.entries[slots], new.states[slots] = old.entries[old_slots], old.states[old_slots]
                new.payloads[slots] = old.payloads[old_slots]
                flags = old.change_flags[old_slots.start // SEGMENT_SIZE]
                new.change_flags[slots.start // SEGMENT_SIZE] = flags
            link_entries(new, live.start, live.stop)


def _list_segments(entries: range) -> range:
    return range(entries[0] // SEGMENT_SIZE, entries[-1] // SEGMENT_SIZE + 1) if entries else range(0)
