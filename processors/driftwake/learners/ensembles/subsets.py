"""Experts that each use a subset of the features, for Weighted Majority.

A feature id covers both types: 0 is none, numeric feature i is 2i + 1, and nominal feature i is 2i + 2. So an
id does not change when features of the other type are added.
"""

import math

from driftwake.kernels import declare_int_array, inline_helper
from driftwake.learners.base import NONE, EncodedRow, ExpertSet

MAX_SUBSET_SIZE = 3


class SubsetExperts(ExpertSet, frozen=True):
    members = declare_int_array("experts", MAX_SUBSET_SIZE, below="feature_ids")

    def has_reset(self) -> bool:
        """Return whether the last `train_experts` reset the statistics of any feature."""
        raise NotImplementedError

    def is_reset(self, feature: int) -> bool:
        """Return whether it reset those of `feature`."""
        raise NotImplementedError

    def uses_feature(self, expert: int, feature: int) -> bool:
        members = self.members
        return members[expert, 0] == feature or members[expert, 1] == feature or members[expert, 2] == feature

    def set_members(self, expert: int, first: int, second: int, third: int) -> None:
        self.members[expert, 0], self.members[expert, 1], self.members[expert, 2] = first, second, third

    def move_expert(self, source: int, target: int) -> None:
        self.set_members(target, self.members[source, 0], self.members[source, 1], self.members[source, 2])
        self.set_members(source, 0, 0, 0)


@inline_helper
def is_numeric(feature: int) -> bool:
    return feature & 1 == 1


@inline_helper
def get_column(feature: int) -> int:
    """Return the feature's index among the features of its type."""
    return (feature - 1) >> 1


@inline_helper
def is_present(row: EncodedRow, feature: int) -> bool:
    index = get_column(feature)
    if is_numeric(feature):
        return index < len(row.numeric_values) and not math.isnan(row.numeric_values[index])
    return 0 <= index < len(row.nominal_indexes) and row.nominal_indexes[index] != NONE
