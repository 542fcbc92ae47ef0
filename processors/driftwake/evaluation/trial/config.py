"""A trial's configuration. It is sent to workers in a message, so it holds only serializable data."""

from functools import cached_property
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from driftwake.kernels import Ints
from driftwake.streams import GeneratedStream

MAX_LENGTH = 10**9
MAX_LEARNERS = 256
MAX_POINTS = 100_000  # on one curve
MAX_HOLDOUT = 50_000
MAX_LABEL_DELAY = 100_000
MAX_DRIFTS = 1000  # later drifts are not scored
_MAX_HOLDOUT_CELLS = 10_000_000
_MEASUREMENT_COUNT = 10
_MIN_HORIZON = 200

RecordCount = Annotated[int, Meta(ge=1, le=MAX_LENGTH)]


class TrialConfig(Struct, frozen=True, kw_only=True, dict=True, forbid_unknown_fields=True):
    """A point is a number of records processed, so a curve's last point is `length`."""

    learners: Annotated[tuple[str, ...], Meta(min_length=1, max_length=MAX_LEARNERS)]
    feed: GeneratedStream | None  # None for a file, which has no holdout and no known drifts
    seed: Annotated[int, Meta(ge=0)]
    length: RecordCount
    window: RecordCount
    holdout: Annotated[int, Meta(ge=0, le=MAX_HOLDOUT)]  # examples
    holdout_every: RecordCount
    horizon: RecordCount | None = None
    label_delay: Annotated[int, Meta(ge=0, le=MAX_LABEL_DELAY)] = 0  # records
    missing_labels: Annotated[float, Meta(ge=0, le=1)] = 0.0

    def __post_init__(self) -> None:
        for option, interval in (("window", self.window), ("holdout interval", self.holdout_every)):
            if self.length > MAX_POINTS * interval:
                raise ValueError(f"a {option} of {interval:,} gives over {MAX_POINTS:,} points on a curve")
        if self.holdout and not self.feed:
            raise ValueError(f"holdout must be 0 unless the stream is generated, and is {self.holdout:,}")
        if self.feed and (cells := self.holdout * len(self.feed.generator.features)) > _MAX_HOLDOUT_CELLS:
            raise ValueError(f"holdout x features must be at most {_MAX_HOLDOUT_CELLS:,}, and is {cells:,}")

    @property
    def rows_per_record(self) -> float:
        """The mean number of predictions per learner and record, including holdout examples."""
        return 1 + self.holdout / self.holdout_every

    @cached_property
    def window_ends(self) -> Ints:
        return self._build_points(self.window)

    @cached_property
    def holdout_points(self) -> Ints:
        return self._build_points(self.holdout_every) if self.holdout else np.empty(0, np.int64)

    @cached_property
    def measurement_points(self) -> Ints:
        """The points at which elapsed time and state size are recorded."""
        return self._build_points(-(-self.length // _MEASUREMENT_COUNT))

    @cached_property
    def drifts(self) -> TrueDrifts:
        if not self.feed:
            empty = np.empty(0, np.int64)
            return TrueDrifts(empty, empty, empty, empty, scoring_end=0)
        schedule = self.feed.schedule
        cycle_length = sum(phase.length for phase in schedule.phases)
        offsets = schedule.find_drifts(min(self.length, schedule.start + cycle_length * (MAX_DRIFTS + 2)))
        edges = np.append(offsets, self.length)[: MAX_DRIFTS + 1]
        starts, ends = edges[:-1], edges[1:]
        widths = np.array([phase.width for phase in schedule.phases])[schedule.find_phases(starts)[0]]
        transition_ends = np.minimum(starts + widths - 1, ends - 1)
        horizons = self.horizon or np.maximum((ends - starts) // 5, _MIN_HORIZON)
        deadlines = np.minimum(transition_ends + horizons, ends)
        return TrueDrifts(starts, transition_ends, deadlines, ends, int(edges[-1]))

    def _build_points(self, interval: int) -> Ints:
        """Return the multiples of `interval` below `length`, then `length`."""
        return np.append(np.arange(interval, self.length, interval), self.length)


class TrueDrifts(Struct, frozen=True):
    """The true drifts, as zero-based record indexes."""

    starts: Ints
    transition_ends: Ints  # the first record that is certain to follow the new concept
    deadlines: Ints  # an alarm from `starts` up to here detects the drift
    ends: Ints  # the start of the next drift, or the end of the stream
    scoring_end: int  # alarms from this record on are not matched

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def stable_record_count(self) -> int:
        """The number of records at which an alarm would be false."""
        return self.scoring_end - int((self.deadlines - self.starts).sum())
