"""The send time of each record of a feed. A rate schedule never changes the records themselves."""

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

Seconds = NDArray[np.float64]


class RampRate(Struct, frozen=True, tag="Ramp"):
    """A rate in records per second that increases by `slope` each second."""

    rate: float
    slope: float = 0.0

    def count_records(self, seconds: float) -> float:
        return (self.rate + self.slope * seconds / 2) * seconds

    def compute_duration(self, record_counts: NDArray) -> Seconds:
        final_rates = np.sqrt(np.maximum(self.rate**2 + 2 * self.slope * record_counts, 0))
        return 2 * record_counts / (self.rate + final_rates)


class BurstRate(Struct, frozen=True, tag="Bursts"):
    """A constant `rate`, replaced by `peak` for the last `seconds` of each period of `every` seconds."""

    rate: float
    peak: float
    seconds: float
    every: float

    def count_records(self, seconds: float) -> float:
        times, counts = self._compute_breakpoints()
        cycles, remainder = divmod(seconds, self.every)
        return cycles * counts[-1] + float(np.interp(remainder, times, counts))

    def compute_duration(self, record_counts: NDArray) -> Seconds:
        times, counts = self._compute_breakpoints()
        cycles, remainder = np.divmod(record_counts, counts[-1])
        return cycles * self.every + np.interp(remainder, counts, times)

    def _compute_breakpoints(self) -> tuple[list[float], list[float]]:
        steady_seconds = self.every - self.seconds
        steady_count = steady_seconds * self.rate
        return [0, steady_seconds, self.every], [0, steady_count, steady_count + self.seconds * self.peak]


class RateSchedule(Struct, frozen=True):
    """A cycle of segments, each a record count and its rate."""

    segments: tuple[tuple[int, RampRate | BurstRate], ...] = field(name="stretches")

    def compute_send_times(self, record_indexes: NDArray[np.int64]) -> Seconds:
        """Return the seconds from record 0 to each of `record_indexes`."""
        starts = np.cumsum([0, *(length for length, _ in self.segments)])
        durations = (rate.compute_duration(np.asarray(length)) for length, rate in self.segments)
        start_times = np.cumsum([0, *durations])
        cycles, positions = np.divmod(record_indexes, starts[-1])
        segment_indexes = np.searchsorted(starts, positions, side="right") - 1
        send_times = cycles * start_times[-1] + start_times[segment_indexes]
        for index in np.unique(segment_indexes):
            rows = segment_indexes == index
            send_times[rows] += self.segments[index][1].compute_duration(positions[rows] - starts[index])
        return send_times
