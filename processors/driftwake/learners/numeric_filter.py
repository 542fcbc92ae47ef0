"""Protects learners from the values that a Gaussian fits worst: outliers and mostly constant features."""

import math

from driftwake.kernels import State, declare_int, declare_simd_array, exclude_from_digest, inline_helper
from driftwake.kernels.simd import WIDTH, Vector, any_lane, load, load_or_nan, maximum, minimum, store, where
from driftwake.learners.base import EncodedRow

# The rows of `statistics`
MODE, MODE_LEAD, PREVIOUS, LOWER_BOUND, UPPER_BOUND, CHANGE_COUNT, WINDOW_MIN, WINDOW_MAX = range(8)

MIN_MODE_LEAD = 24  # a feature is mostly constant from this lead on; one MODE_RUN cannot reach it
MAX_MODE_LEAD = 64
MODE_PERIOD, MODE_RUN = 128, 16  # for speed, only the first records of each later period update the mode

FIRST_WINDOW_END = 8  # in changes of value; each later window ends at twice the count
LAST_WINDOW_END = 128
RESET_RATIO = 5  # a range that narrows by more than this factor came from an outlier

OUTLIER_SCORE_DECAY = 1 / 8  # for each other value; repeats of a mostly constant feature do not count
MAX_SKIPPED_SCORE = 2
MAX_OUTLIER_SCORE = 16


class NumericFilter(State, frozen=True):
    """Statistics of each numeric feature, shared by the experts of a pool so that new experts have them too.

    Windows count changes of value, not records, so the rare values of a flag are not taken for outliers.
    """

    statistics = exclude_from_digest(declare_simd_array(8, "numeric"))
    outlier_scores = exclude_from_digest(declare_simd_array("classes", "numeric"))
    record_count = exclude_from_digest(declare_int())
    training_values = declare_simd_array("numeric", scratch=True)  # NaN if the experts must skip it
    reset_records = declare_simd_array("numeric", scratch=True)  # `record_count` at the last reset

    def clip_values(self, row: EncodedRow, offset: int) -> Vector:
        """Return the numeric values from `offset`, clipped to the bounds. Missing values stay NaN."""
        x, (lower, upper) = load_or_nan(row.numeric_values, offset), self.get_bounds(offset)
        return where(lower < upper, minimum(upper, maximum(lower, x)), x)

    def get_bounds(self, offset: int) -> tuple[Vector, Vector]:
        """Both are 0 until the first window ends."""
        return load(self.statistics, (LOWER_BOUND, offset)), load(self.statistics, (UPPER_BOUND, offset))

    def find_mostly_constant(self, offset: int) -> Vector:
        return load(self.statistics, (MODE_LEAD, offset)) >= MIN_MODE_LEAD

    def is_reset(self, feature: int) -> bool:
        """Return whether the last `learn_row` found that the experts have learned an outlier of `feature`."""
        return feature < len(self.reset_records) and self.reset_records[feature] == self.record_count

    def learn_row(self, row: EncodedRow, label: int) -> bool:
        """Set `training_values`. Return whether any feature `is_reset`; the experts must clear those."""
        count, needs_update = self.record_count, False
        self.record_count = count + 1
        for offset in range(0, len(self.training_values), WIDTH):
            x = load_or_nan(row.numeric_values, offset)
            store(self.training_values, offset, x)
            needs_update |= any_lane(self.find_tracked(x, label, offset))
        has_reset = False
        if needs_update:
            for offset in range(0, len(self.training_values), WIDTH):
                has_reset |= self.update_bounds(row, label, offset)
        if count & (MODE_PERIOD - 1) < MODE_RUN or count < MODE_PERIOD:
            for offset in range(0, len(self.training_values), WIDTH):
                self.update_mode(load_or_nan(row.numeric_values, offset), offset)
        return has_reset

    def find_sampled(self, x: Vector, offset: int) -> Vector:
        """Mask the lanes whose value has changed and whose last window has not ended."""
        is_changed = x != load(self.statistics, (PREVIOUS, offset))
        return is_changed & (load(self.statistics, (CHANGE_COUNT, offset)) < LAST_WINDOW_END)

    def find_tracked(self, x: Vector, label: int, offset: int) -> Vector:
        """Mask the lanes that `update_bounds` would change. Most records have none."""
        lower, upper = self.get_bounds(offset)
        is_outlier = ((x < lower) | (x > upper)) & (lower < upper)
        return is_outlier | (load(self.outlier_scores, (label, offset)) > 0) | self.find_sampled(x, offset)

    def update_bounds(self, row: EncodedRow, label: int, offset: int) -> bool:
        """Return whether a feature is reset."""
        x, previous = load_or_nan(row.numeric_values, offset), load(self.statistics, (PREVIOUS, offset))
        is_tracked, is_sampled = self.find_tracked(x, label, offset), self.find_sampled(x, offset)
        if not any_lane(is_tracked):
            return False
        clipped = self.clip_values(row, offset)
        store(self.statistics, (PREVIOUS, offset), where(is_tracked & (x == x), x, previous))
        if any_lane((x != clipped) | (load(self.outlier_scores, (label, offset)) > 0)):
            self.filter_outliers(x, clipped, x != previous, label, offset)
        return any_lane(is_sampled) and self.update_window(x, is_sampled & (x == clipped), offset)

    def update_mode(self, x: Vector, offset: int) -> None:
        """The Boyer-Moore majority vote: the lead grows only while one value fills over half the records."""
        lead = load(self.statistics, (MODE_LEAD, offset))
        mode = where((lead == 0) & (x == x), x, load(self.statistics, (MODE, offset)))
        lead = where(x == mode, minimum(lead + 1, MAX_MODE_LEAD), where(x != mode, lead - 1, lead))
        store(self.statistics, (MODE, offset), mode)
        store(self.statistics, (MODE_LEAD, offset), lead)

    def filter_outliers(
        self, x: Vector, clipped: Vector, is_changed: Vector, label: int, offset: int
    ) -> None:
        """Skip outliers that are rare in their class, and clip frequent ones.

        Those that persist are a new scale or a distant class, so each doubles the width of the bounds.
        """
        is_outlier, score = x != clipped, load(self.outlier_scores, (label, offset))
        is_counted = is_changed | ((x == x) & (load(self.statistics, (MODE_LEAD, offset)) < MIN_MODE_LEAD))
        decayed = where(is_counted, maximum(score - OUTLIER_SCORE_DECAY, 0), score)
        score = where(is_outlier, minimum(score + 1, MAX_OUTLIER_SCORE), decayed)
        store(self.outlier_scores, (label, offset), score)
        is_skipped = is_outlier & (score <= MAX_SKIPPED_SCORE)
        store(self.training_values, offset, where(is_skipped, math.nan, clipped))
        lower, upper = self.get_bounds(offset)
        step = where(is_outlier & is_changed & (score == MAX_OUTLIER_SCORE), upper - lower, 0)
        store(self.statistics, (LOWER_BOUND, offset), where(x < lower, lower - step, lower))
        store(self.statistics, (UPPER_BOUND, offset), where(x > upper, upper + step, upper))

    def update_window(self, x: Vector, is_sampled: Vector, offset: int) -> bool:
        """Add `x` to the current window. At its end, the bounds become its range plus a margin on each side.

        A short window may contain only one class, and narrow bounds would then reject the other classes. So
        the margin starts at 16 ranges and halves with each window, to 1. Each window also validates the
        previous one, which may have admitted an outlier. Return whether a feature is reset.
        """
        statistics = self.statistics
        count = load(statistics, (CHANGE_COUNT, offset))
        is_first = is_sampled & ((count == 0) | _is_window_end(count))
        low, high = load(statistics, (WINDOW_MIN, offset)), load(statistics, (WINDOW_MAX, offset))
        low = where(is_first | (is_sampled & (x < low)), x, low)
        high = where(is_first | (is_sampled & (x > high)), x, high)
        store(statistics, (WINDOW_MIN, offset), low)
        store(statistics, (WINDOW_MAX, offset), high)
        store(statistics, (CHANGE_COUNT, offset), where(is_sampled, count + 1, count))

        is_complete = is_sampled & _is_window_end(count + 1) & (low < high)
        if not any_lane(is_complete):
            return False
        old_lower, old_upper = self.get_bounds(offset)
        window_range, margin = high - low, LAST_WINDOW_END / (count + 1)
        lower, upper = low - margin * window_range, high + margin * window_range
        store(statistics, (LOWER_BOUND, offset), where(is_complete, lower, old_lower))
        store(statistics, (UPPER_BOUND, offset), where(is_complete, upper, old_upper))
        old_range = (old_upper - old_lower) / (1 + 4 * margin)  # the previous margin was twice as large
        is_reset = is_complete & (old_range > RESET_RATIO * window_range)
        store(self.reset_records, offset, where(is_reset, self.record_count, 0))
        return any_lane(is_reset)


@inline_helper
def _is_window_end(change_count: Vector) -> Vector:
    is_end, end = change_count == LAST_WINDOW_END, FIRST_WINDOW_END
    while end < LAST_WINDOW_END:
        is_end, end = is_end | (change_count == end), 2 * end
    return is_end
