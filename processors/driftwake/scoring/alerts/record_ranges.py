"""Exact counts for the two record ranges that an alert reports.

The CUSUM statistics exclude some blocks, and each has its own change point, so a user cannot recompute them
from the predictions. These counts can be recomputed: they are differences of the learner's lifetime totals.
"""

from driftwake.kernels import Ints, State, declare_int_array
from driftwake.scoring.alerts.error_cusum import OVERALL, StreamPosition

REFERENCE = 0  # the start of a CUSUM's reference; the other two positions are SMALL_RISE and LARGE_RISE
_RECORDS, _HITS = range(2)

_RangeCounts = tuple[int, int, int, int]  # records and hits before a change point, then the same after it


class AlertRanges(State, frozen=True):
    """Lifetime totals at three positions of each CUSUM."""

    totals = declare_int_array("cusums", 3, 2)
    # Each class's totals, at the positions of the overall CUSUM (0) and of its own (1).
    class_totals = declare_int_array("classes", 2, 3, 2)

    def save_position(self, cusum: int, position: int, labels: Ints, hits: Ints, now: StreamPosition) -> None:
        self.totals[cusum, position, _RECORDS] = now.record_count
        self.totals[cusum, position, _HITS] = now.correct_count
        start, stop = (0, len(labels)) if cusum == OVERALL else (cusum - 1, cusum)
        for label in range(start, stop):
            totals = self.class_totals[label, min(cusum, 1), position]
            totals[_RECORDS], totals[_HITS] = labels[label], hits[label]

    def count_all(self, cusum: int, point: int, now: StreamPosition) -> _RangeCounts:
        return self.split_counts(self.totals[cusum], point, now.record_count, now.correct_count)

    def count_class(self, cusum: int, point: int, label: int, labels: Ints, hits: Ints) -> _RangeCounts:
        """`cusum` must be OVERALL or the CUSUM of `label`."""
        return self.split_counts(self.class_totals[label, min(cusum, 1)], point, labels[label], hits[label])

    def split_counts(self, totals: Ints, point: int, record_count: int, hit_count: int) -> _RangeCounts:
        start, change = totals[REFERENCE], totals[point]
        return (
            change[_RECORDS] - start[_RECORDS],
            change[_HITS] - start[_HITS],
            record_count - change[_RECORDS],
            hit_count - change[_HITS],
        )
