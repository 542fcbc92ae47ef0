"""The Python side of `Usage`: its capacity, its stored form, and the selection of names to evict."""

from collections.abc import Mapping
from typing import Annotated
from weakref import proxy

import msgspec
import numpy as np
from numpy.typing import NDArray

from driftwake.kernels import Ints
from driftwake.models.encoding.name_table import NameTable
from driftwake.models.encoding.usage import CANDIDATE_COUNT, LAST_USE, MAX_GAP, find_candidate_time

# In labelled records.
EVICTION_INTERVAL = 1_000  # the minimum between two evictions, each of which splits a batch
MIN_IDLE_TIME = 500
DEFAULT_GAP = 1_000  # assumed between the uses of a name that has no known earlier use

# An eviction that frees few names shows that the names in use are stable, so the next one can wait longer.
BACKOFF_BELOW_COUNT, _BACKOFF_FACTOR = 50, 4

_STALE_GAP_FACTOR = 4
_MAX_EVICTED_DIVISOR, _MIN_EVICTED_DIVISOR = 4, 125

_Time = Annotated[int, msgspec.Meta(ge=1, le=1 << 42)]


class UsageData(msgspec.Struct, array_like=True):
    time: _Time
    next_eviction_time: _Time
    histories: tuple[bytes, bytes, bytes]  # by kind
    candidates: bytes


class UsageTracker:
    """Operates on the `usage` part of a `SymbolTable` buffer."""

    __slots__ = ("_buffer", "_table", "next_eviction_time")

    def __init__(self, table: NameTable, data: UsageData | None = None) -> None:
        """Without `data`, every name counts as used now. Raise ValueError if `data` has the wrong size."""
        self._table, self._buffer = proxy(table), table.symbol_table  # the table owns this tracker
        buffer, names = table.symbol_table, table.names
        self._reserve_history(max(names.get_lengths()))
        self.next_eviction_time = data.next_eviction_time if data else 1
        buffer["usage.time"][()] = data.time if data else 1
        for kind, count in enumerate(names.get_lengths()):
            self.history[kind, :count] = (
                np.frombuffer(data.histories[kind], "<i8").reshape(count, 2) if data else (1, DEFAULT_GAP)
            )
        if data and data.candidates:
            self.reserve_candidates()
            buffer["usage.candidates"][:] = np.frombuffer(data.candidates, "<i8").reshape(CANDIDATE_COUNT)

    @property
    def time(self) -> int:
        return int(self._buffer["usage.time"])

    @property
    def history(self) -> Ints:
        return self._buffer["usage.history"]

    def dump_data(self) -> UsageData:
        lengths = enumerate(self._table.names.get_lengths())
        numeric, nominal, values = (self.history[kind, :count].tobytes() for kind, count in lengths)
        candidates = self._buffer["usage.candidates"].tobytes()
        return UsageData(self.time, self.next_eviction_time, (numeric, nominal, values), candidates)

    def reserve_candidates(self) -> None:
        if not len(self._buffer["usage.candidates"]):
            self._table.grow_symbol_table("candidate_count", CANDIDATE_COUNT)

    def find_repeat_gap(self, fingerprint: int) -> int | None:
        """Return the time since the last rejection of `fingerprint`, or None if it is not a candidate."""
        rejection_time = find_candidate_time(self._buffer["usage.candidates"], fingerprint)
        return self.time - rejection_time if rejection_time else None

    def start_history(self, kind: int, index: int, gap: int | None) -> None:
        self._reserve_history(index + 1)
        self.history[kind, index] = self.time, DEFAULT_GAP if gap is None else gap

    def schedule_eviction(self, evicted_count: int, has_backoff: bool) -> None:
        factor = _BACKOFF_FACTOR if has_backoff and evicted_count < BACKOFF_BELOW_COUNT else 1
        self.next_eviction_time = self.time + factor * EVICTION_INTERVAL

    def find_stale_names(self, kinds: Ints | int, indexes: Ints) -> NDArray[np.bool_]:
        """Select the names idle for several times their longest gap, which spares rare but recurring ones."""
        history = self.history[kinds, indexes]
        timeouts = np.maximum(_STALE_GAP_FACTOR * history[:, MAX_GAP], MIN_IDLE_TIME)
        return self.time - history[:, LAST_USE] > timeouts

    def select_evicted_names(self, indexes_by_kind: Mapping[int, Ints]) -> Ints:
        """Return (kind, index) of the stale names, least recently used first, up to a quarter of the pool.

        If almost none is stale, a few idle ones are selected instead, so that a frequent new name can enter.
        """
        kinds = np.repeat(list(indexes_by_kind), list(map(len, indexes_by_kind.values())))
        pool = np.column_stack([kinds, np.concatenate(list(indexes_by_kind.values()))])
        pool = pool[np.argsort(self.history[*pool.T, LAST_USE], kind="stable")]
        stale = pool[self.find_stale_names(*pool.T)]
        if len(stale) >= (min_count := -(-len(pool) // _MIN_EVICTED_DIVISOR)):
            return stale[: -(-len(pool) // _MAX_EVICTED_DIVISOR)]
        return pool[self.time - self.history[*pool.T, LAST_USE] > MIN_IDLE_TIME][:min_count]

    def _reserve_history(self, name_count: int) -> None:
        if name_count > self.history.shape[1]:
            self._table.grow_symbol_table("history_capacity", 1 << (name_count - 1).bit_length())
