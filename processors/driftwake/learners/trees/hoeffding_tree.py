"""The Hoeffding tree, or VFDT.

Domingos and Hulten, "Mining High-Speed Data Streams" (2000).
"""

import math
from collections.abc import Mapping
from typing import Annotated, ClassVar

from msgspec import Meta

from driftwake.kernels import (
    Floats,
    declare_capacity,
    declare_float_array,
    declare_int,
    declare_int_array,
    to_unsigned_index,
)
from driftwake.learners.base import NONE, TIE_TOLERANCE, BaseLearner, EncodedRow
from driftwake.learners.trees.leaves import TreeLeaves


class HoeffdingTree(BaseLearner, frozen=True):
    """Makes a binary split at a leaf once the Hoeffding bound identifies the best feature.

    All experts' trees allocate from one array of slots. A slot holds a leaf and the split node created with
    it. A link is 2s + 1 for the leaf in slot s, 2s + 2 for its split node, and 0 for an empty tree. A record
    that passes a split's test goes to the left child.
    """

    grace: Annotated[int, Meta(ge=1, le=10**9, description="Records between split attempts")] = 200
    delta: Annotated[float, Meta(gt=0, lt=1, description="Allowed probability of a wrong split")] = 1e-3
    tie: Annotated[float, Meta(ge=0, le=1, description="Split a tie once the bound is below this")] = 0.1
    max_leaves: Annotated[int, Meta(ge=1, le=65536, description="Maximum leaves per tree")] = 512

    stored_names: ClassVar = {"used_slot_count": "used", "splits": "questions"}

    leaves = TreeLeaves()
    slots = declare_capacity(2)
    used_slot_count = declare_int(at_most="slots")
    roots = declare_int_array("experts", at_most="links")
    leaf_counts = declare_int_array("experts")
    owners = declare_int_array("slots", at_most="experts")  # expert + 1, or 0 if the slot is free
    splits = declare_int_array("slots", below="split_ids")
    operands = declare_float_array("slots")
    children = declare_int_array("slots", 2, at_most="links")
    current_leaves = declare_int_array("experts", scratch=True)
    voted_count = declare_int(scratch=True)  # the number of valid entries in `current_leaves`

    def derive_sizes(self, sizes: Mapping[str, int]) -> Mapping[str, int]:
        return {"links": 2 * sizes["slots"], "split_ids": 2 * max(sizes["numeric"], sizes["nominal"])}

    def check_capacity(self) -> bool:
        """Each tree may allocate one slot per record: for its root, or for a split."""
        required_count = self.used_slot_count + len(self.roots)
        if required_count > len(self.owners):
            # Few distinct sizes, so that keyed models share layouts.
            self.slots = 8 * (1 + required_count * 3 // 16 | 1)
            return False
        return True

    def compute_votes(self, row: EncodedRow, expert_count: int) -> None:
        for expert in range(expert_count):
            self.votes[expert] = NONE
            if self.roots[expert]:
                leaf = self.current_leaves[expert] = self.find_leaf(row, expert)
                self.leaves.compute_vote(row, leaf)
                self.votes[expert] = self.leaves.get_prediction(leaf)
        self.voted_count = expert_count

    def find_leaf(self, row: EncodedRow, expert: int) -> int:
        link = self.roots[expert]
        for _ in range(len(self.owners)):  # terminates even if a snapshot's links form a cycle
            if link & 1 or link == 0:
                break
            slot = to_unsigned_index(link // 2 - 1)
            feature, operand = to_unsigned_index(self.splits[slot] // 2), self.operands[slot]
            left, right = self.children[slot, 0], self.children[slot, 1]
            if self.splits[slot] & 1:
                link = left if row.nominal_indexes[feature] == operand else right
            else:
                link = left if row.numeric_values[feature] <= operand else right
        return to_unsigned_index(max(link - 1, 0) // 2)

    def add_probabilities(self, expert: int, probabilities: Floats) -> None:
        self.leaves.add_leaf_probabilities(self.current_leaves[expert], probabilities)

    def train_experts(self, row: EncodedRow, label: int, expert_count: int) -> None:
        if self.voted_count < expert_count:
            self.compute_votes(row, expert_count)
        for expert in range(expert_count):
            leaf = to_unsigned_index(self.current_leaves[expert])
            is_new = self.roots[expert] == 0
            if is_new:
                leaf = self.allocate_slot(expert)
                self.roots[expert] = 2 * leaf + 1
            self.leaves.update_leaf(row, label, leaf)
            is_split_attempt = int(self.leaves.record_counts[leaf]) % self.grace == 0
            if is_split_attempt and not is_new and self.leaf_counts[expert] < self.max_leaves:
                split_id = self.find_confident_split(leaf)
                if split_id != NONE:
                    self.split_leaf(expert, leaf, split_id)

    def allocate_slot(self, expert: int) -> int:
        slot = 0
        while self.owners[slot] and slot < len(self.owners) - 1:
            slot += 1
        self.owners[slot] = expert + 1
        self.leaf_counts[expert] += 1
        self.used_slot_count += 1
        return slot

    def find_confident_split(self, leaf: int) -> int:
        """Return the best split id, or NONE unless the Hoeffding bound is below its lead or below `tie`."""
        class_count = self.leaves.count_classes(leaf)
        if class_count < 2:
            return NONE
        self.leaves.evaluate_splits(leaf)
        best_split, best, second = NONE, 0.0, 0.0
        for split_id, merit in enumerate(self.leaves.merits):
            if merit > best + TIE_TOLERANCE:
                best_split, best, second = split_id, merit, best
            else:
                second = max(second, merit)
        record_count = self.leaves.record_counts[leaf]
        bound = math.log2(class_count) * math.sqrt(-math.log(self.delta) / (2 * record_count))
        return best_split if best - second > bound or bound < self.tie else NONE

    def split_leaf(self, expert: int, leaf: int, split_id: int) -> None:
        leaves, slot = self.leaves, self.allocate_slot(expert)
        if self.roots[expert] == 2 * leaf + 1:
            self.roots[expert] = 2 * slot + 2
        for parent in range(len(self.children)):
            for side in range(2):
                if self.children[parent, side] == 2 * leaf + 1:
                    self.children[parent, side] = 2 * slot + 2
        self.splits[slot], self.operands[slot] = split_id, leaves.operands[split_id]
        self.children[slot, 0], self.children[slot, 1] = 2 * leaf + 1, 2 * slot + 1
        leaves.divide_counts(leaf, split_id, slot)

    def move_expert(self, source: int, target: int) -> None:
        for slot in range(len(self.owners)):
            if self.owners[slot] == target + 1:
                self.leaves.reset_leaf(slot)
                self.owners[slot] = self.splits[slot] = self.children[slot, :] = 0
                self.operands[slot] = self.leaves.estimated_counts[slot, :] = 0.0
                self.used_slot_count -= 1
            elif self.owners[slot] == source + 1:
                self.owners[slot] = target + 1
        self.roots[target], self.leaf_counts[target] = self.roots[source], self.leaf_counts[source]
        self.roots[source] = self.leaf_counts[source] = self.voted_count = 0
