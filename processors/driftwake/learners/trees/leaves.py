"""The leaves of Hoeffding trees: Naive Bayes experts whose statistics also determine the splits."""

import math
from collections.abc import Mapping
from typing import ClassVar

from driftwake.kernels import Floats, declare_float_array, declare_int, declare_int_array, inline_helper
from driftwake.kernels.simd import WIDTH, Vector, arange, full, get_lane, log, maximum, minimum, where
from driftwake.learners.base import NONE, TIE_TOLERANCE, EncodedRow, find_best_class
from driftwake.learners.bayes.formulas import ALL, COUNT, MEAN, SQUARES
from driftwake.learners.bayes.naive_bayes import NaiveBayes

_MIN_BRANCH_FRACTION = 0.01  # of the leaf's records


class TreeLeaves(NaiveBayes, frozen=True):
    """Each leaf predicts by Naive Bayes or by majority class, whichever has been more accurate there.

    A split id is 2f for numeric feature f and 2f + 1 for nominal feature f. Its operand is a threshold or a
    value index.
    """

    stored_names: ClassVar = {"estimated_counts": "counts", "record_counts": "records"}

    estimated_counts = declare_float_array("experts", "classes")  # includes records from before the split
    record_counts = declare_float_array("experts")
    bayes_lead = declare_float_array("experts")  # correct Naive Bayes predictions minus correct majority ones
    value_features = declare_int_array("values", below="nominal")
    merits = declare_float_array("split_ids", scratch=True)
    operands = declare_float_array("split_ids", scratch=True)
    is_row_filtered = declare_int(scratch=True)  # all trees share a filter, which learns each row once

    compute_bayes_vote = NaiveBayes.compute_vote

    def derive_sizes(self, sizes: Mapping[str, int]) -> Mapping[str, int]:
        return {**NaiveBayes.derive_sizes(self, sizes), "experts": sizes["slots"]}

    def compute_vote(self, row: EncodedRow, expert: int) -> None:
        self.is_row_filtered = 0
        self.compute_bayes_vote(row, expert)

    def uses_bayes(self, leaf: int) -> bool:
        return (self.bayes_lead[leaf] >= 0) & (self.votes[leaf] != NONE)

    def get_prediction(self, leaf: int) -> int:
        """Called after `compute_vote`."""
        bayes, majority = int(self.votes[leaf]), find_best_class(self.estimated_counts[leaf])
        return majority + self.uses_bayes(leaf) * (bayes - majority)  # a branch here is often mispredicted

    def add_leaf_probabilities(self, leaf: int, probabilities: Floats) -> None:
        if self.uses_bayes(leaf):
            self.add_probabilities(leaf, probabilities)
        else:
            for label in range(self.class_counts.shape[1]):
                probabilities[label] += self.estimated_counts[leaf, label]

    def update_leaf(self, row: EncodedRow, label: int, leaf: int) -> None:
        """Called after `compute_vote`."""
        if self.record_counts[leaf]:
            majority = find_best_class(self.estimated_counts[leaf])
            self.bayes_lead[leaf] += int(self.votes[leaf] == label) - int(majority == label)
        self.estimated_counts[leaf, label] += 1
        self.record_counts[leaf] += 1
        if not self.is_row_filtered:
            self.is_row_filtered = 1
            self.filter_row(row, label)
        self.train_expert(row, label, leaf)
        for feature in range(self.distinct_counts.shape[1]):
            if row.nominal_indexes[feature] != NONE:
                self.value_features[row.nominal_indexes[feature]] = feature

    def reset_leaf(self, leaf: int) -> None:
        self.move_expert(leaf, leaf)
        self.record_counts[leaf] = self.bayes_lead[leaf] = 0.0

    def count_classes(self, leaf: int) -> int:
        class_count = 0
        for label in range(self.class_counts.shape[1]):
            class_count += self.class_counts[leaf, label] > 0
        return class_count

    def evaluate_splits(self, leaf: int) -> None:
        """Set `operands` and `merits` to each split id's best operand and its information gain."""
        self.merits[:] = 0.0
        for feature in range(min(self.moments.shape[3], len(self.merits) // 2)):
            low, high = math.inf, -math.inf
            for group in range(1, self.moments.shape[1]):
                if self.moments[leaf, group, COUNT, feature]:
                    mean = self.moments[leaf, group, MEAN, feature]
                    std = self.compute_std(feature, group, leaf)
                    low, high = min(low, mean - std), max(high, mean + std)
            if low < high:
                self.evaluate_operands(leaf, 2 * feature, low + (high - low) * arange(1) / (WIDTH + 1))
        for value in range(len(self.value_features)):
            if self.value_counts[leaf, value, ALL]:
                self.evaluate_operands(leaf, 2 * self.value_features[value] + 1, full(value))

    def compute_std(self, feature: int, group: int, leaf: int) -> float:
        degrees = max(self.moments[leaf, group, COUNT, feature] - 1, 1)
        return math.sqrt(self.moments[leaf, group, SQUARES, feature] / degrees)

    def evaluate_operands(self, leaf: int, split_id: int, operands: Vector) -> None:
        left_total, gains, total = full(0), full(0), self.record_counts[leaf]
        for label in range(self.class_counts.shape[1]):
            class_count = self.class_counts[leaf, label]
            if class_count:
                left = self.estimate_branch_counts(leaf, split_id, operands, label)
                left_total += left
                gains -= _compute_entropy(left, class_count)
        gains += _compute_entropy(left_total, total)
        is_balanced = minimum(left_total, total - left_total) > _MIN_BRANCH_FRACTION * total
        merits = where(is_balanced, gains / (total * math.log(2)), 0)
        for index in range(WIDTH):
            if get_lane(merits, index) > self.merits[split_id] + TIE_TOLERANCE:
                self.merits[split_id] = get_lane(merits, index)
                self.operands[split_id] = get_lane(operands, index)

    def estimate_branch_counts(self, leaf: int, split_id: int, operands: Vector, label: int) -> Vector:
        """Estimate how many records of class `label` go left, for each operand. Missing values go right."""
        if split_id & 1:
            return full(self.value_counts[leaf, int(get_lane(operands, 0)), label + 1])
        feature, group = split_id // 2, label + 1
        distance = operands - self.moments[leaf, group, MEAN, feature]
        std = self.compute_std(feature, group, leaf)
        tail = _compute_normal_tail(maximum(distance, 0 - distance) / std) if std > 0 else full(0)
        return self.moments[leaf, group, COUNT, feature] * where(distance < 0, tail, 1 - tail)

    def divide_counts(self, leaf: int, split_id: int, sibling: int) -> None:
        """Reset `leaf`, and divide its class counts between `leaf` and `sibling` as `estimated_counts`."""
        for label in range(self.class_counts.shape[1]):
            left = get_lane(
                self.estimate_branch_counts(leaf, split_id, full(self.operands[split_id]), label), 0
            )
            self.estimated_counts[leaf, label] = left
            self.estimated_counts[sibling, label] = self.class_counts[leaf, label] - left
        self.reset_leaf(leaf)


@inline_helper
def _compute_entropy(count: Vector, total: float) -> Vector:
    """Return the entropy in nats of `count` against `total - count`, multiplied by `total`."""
    fraction = count / total
    return (0 - count) * log(maximum(fraction, 1e-300)) - (total - count) * log(maximum(1 - fraction, 1e-300))


@inline_helper
def _compute_normal_tail(z: Vector) -> Vector:
    """Return P(Z > z) within 0.0003, for `z` >= 0. Abramowitz and Stegun, formula 26.2.18."""
    series = 1 + z * (0.196854 + z * (0.115194 + z * (0.000344 + z * 0.019527)))
    return 0.5 / ((series * series) * (series * series))
