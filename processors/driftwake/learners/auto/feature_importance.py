"""The importance of each column: the exponentially decayed Gini gain of the forest's splits on it."""

from typing import ClassVar

from driftwake.kernels import State, declare_float_array, declare_int_array

SLOT_COUNT = 256
_GAIN_DECAY = 0.9  # per new tree
_PRIOR_GAIN = 3.0  # added to every gain, so that a column with none is still sampled


class FeatureImportance(State, frozen=True):
    """Divides SLOT_COUNT sampling slots among the columns, in proportion to their gains.

    The tree builder draws a column by drawing a slot, and neighbour distances weight it by its slot count.
    """

    stored_names: ClassVar = {"slot_counts": "tickets"}

    gains = declare_float_array("columns")
    slot_counts = declare_int_array("columns")
    slot_columns = declare_int_array(SLOT_COUNT, scratch=True)

    def allocate_slots(self, column_count: int, rounding_offset: float) -> None:
        """Systematic sampling: a random `rounding_offset` in [0, 1) lets a quota below 1 receive a slot."""
        total_gain = 0.0
        for column in range(column_count):
            self.gains[column] *= _GAIN_DECAY
            total_gain += self.gains[column] + _PRIOR_GAIN
        start, quota_sum = 0, rounding_offset
        for column in range(column_count):
            quota_sum += (self.gains[column] + _PRIOR_GAIN) * SLOT_COUNT / total_gain
            end = SLOT_COUNT if column == column_count - 1 else max(start, min(int(quota_sum), SLOT_COUNT))
            self.slot_counts[column] = end - start
            for slot in range(start, end):
                self.slot_columns[slot] = column
            start = end
