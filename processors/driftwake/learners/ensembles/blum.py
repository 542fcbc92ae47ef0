"""Experts that store the latest labels for each combination of their features' binned values.

Blum, "Empirical Support for Winnow and Weighted-Majority Algorithms", Machine Learning 26 (1997).
"""

import math
from collections.abc import Mapping
from typing import Annotated, ClassVar

from msgspec import Meta

from driftwake.kernels import declare_float_array, declare_int, declare_int_array
from driftwake.learners.base import NONE, EncodedRow, find_best_class
from driftwake.learners.ensembles import subsets
from driftwake.learners.ensembles.subsets import MAX_SUBSET_SIZE, SubsetExperts, is_numeric, is_present
from driftwake.learners.numeric_filter import NumericFilter

_UNIFORM_RANGE = 2 * math.sqrt(3)  # in standard deviations, the range of a uniform feature


class BlumTables(SubsetExperts, frozen=True):
    """An expert predicts the most frequent label in the record's cell, or the majority class if it is empty.

    A numeric value is binned by its feature's running mean and standard deviation, which exclude outliers.
    Nominal values are assigned bins in order of first occurrence, modulo `bins`. Missing values have bin 0.
    """

    history: Annotated[int, Meta(ge=1, le=32, description="Labels stored per cell (Blum's k)")] = 1
    bins: Annotated[int, Meta(ge=2, le=64, description="Bins per feature")] = 8

    stored_names: ClassVar = {"distinct_counts": "distinct"}

    numeric_filter = NumericFilter()
    # Label + 1, newest first; 0 is empty.
    labels = declare_int_array("experts", "cells", "history", at_most="classes")
    class_counts = declare_float_array("classes")
    counts = declare_float_array("numeric")
    means = declare_float_array("numeric")
    squares = declare_float_array("numeric")
    ranks = declare_int_array("values")  # order of first occurrence within the feature, from 1
    distinct_counts = declare_int_array("nominal")
    label_counts = declare_float_array("classes", scratch=True)
    row_bins = declare_int_array("feature_ids", scratch=True)
    is_any_reset = declare_int(scratch=True)

    move_members = SubsetExperts.move_expert

    def derive_sizes(self, sizes: Mapping[str, int]) -> Mapping[str, int]:
        return {"cells": (self.bins + 1) ** sizes["size"]}

    def compute_votes(self, row: EncodedRow, expert_count: int) -> None:
        self.compute_bins(row, expert_count)
        majority = find_best_class(self.class_counts)
        for expert in range(expert_count):
            cell = self.get_cell(expert)
            if cell == NONE or self.labels[expert, cell, 0] == 0:
                self.votes[expert] = majority
            elif self.history == 1:
                self.votes[expert] = self.labels[expert, cell, 0] - 1
            else:
                self.votes[expert] = self.find_majority_label(expert, cell)

    def find_majority_label(self, expert: int, cell: int) -> int:
        for label in range(len(self.label_counts)):
            self.label_counts[label] = 0.0
        for age in range(self.history):
            if self.labels[expert, cell, age]:
                self.label_counts[self.labels[expert, cell, age] - 1] += 1
        return find_best_class(self.label_counts)

    def compute_bins(self, row: EncodedRow, expert_count: int) -> None:
        """Bin every feature, or only the experts' features when pruning has left fewer of those."""
        is_sparse = expert_count * MAX_SUBSET_SIZE < len(self.row_bins)
        for index in range(expert_count * MAX_SUBSET_SIZE if is_sparse else len(self.row_bins)):
            feature = self.members[index // MAX_SUBSET_SIZE, index % MAX_SUBSET_SIZE] if is_sparse else index
            self.row_bins[feature] = self.compute_bin(row, feature) if is_present(row, feature) else 0

    def compute_bin(self, row: EncodedRow, feature: int) -> int:
        """Return a bin from 1, or 0 for a value never learned: an unlabelled record has it as missing."""
        index = subsets.get_column(feature)
        if not is_numeric(feature):
            rank = self.ranks[row.nominal_indexes[index]]
            return 1 + (rank - 1) % self.bins if rank else 0
        if self.counts[index] == 0:
            return 0
        value_range = _UNIFORM_RANGE * math.sqrt(self.squares[index] / self.counts[index])
        deviation = row.numeric_values[index] - self.means[index]
        position = 0.5 + deviation / value_range if value_range > 0 else 0.5
        return 1 + int(min(position * self.bins, self.bins - 1) if position > 0 else 0)

    def get_cell(self, expert: int) -> int:
        cell = 0
        for index in range(MAX_SUBSET_SIZE - 1, -1, -1):
            cell = cell * (self.bins + 1) + self.row_bins[self.members[expert, index]]
        return cell if cell < self.labels.shape[1] else NONE

    def train_experts(self, row: EncodedRow, label: int, expert_count: int) -> None:
        self.class_counts[label] += 1
        self.update_moments(row, label)
        for index in range(len(self.distinct_counts)):
            value = row.nominal_indexes[index]
            if value != NONE and self.ranks[value] == 0:
                self.distinct_counts[index] += 1
                self.ranks[value] = self.distinct_counts[index]
        self.compute_bins(row, expert_count)
        for expert in range(expert_count):
            cell = self.get_cell(expert)
            for age in range(self.history - 1, 0, -1):
                self.labels[expert, cell, age] = self.labels[expert, cell, age - 1]
            self.labels[expert, cell, 0] = label + 1

    def update_moments(self, row: EncodedRow, label: int) -> None:
        self.is_any_reset = self.numeric_filter.learn_row(row, label)
        for index in range(len(self.counts)):
            if self.is_any_reset and self.numeric_filter.is_reset(index):
                self.counts[index], self.means[index], self.squares[index] = 0.0, 0.0, 0.0
            x = self.numeric_filter.training_values[index]
            if not math.isnan(x):
                self.counts[index] += 1
                deviation = x - self.means[index]
                self.means[index] += deviation / self.counts[index]
                self.squares[index] += deviation * (x - self.means[index])

    def has_reset(self) -> bool:
        return self.is_any_reset != 0

    def is_reset(self, feature: int) -> bool:
        return is_numeric(feature) and self.numeric_filter.is_reset(subsets.get_column(feature))

    def move_expert(self, source: int, target: int) -> None:
        self.move_members(source, target)
        for cell in range(self.labels.shape[1]):
            for age in range(self.history):
                self.labels[target, cell, age] = self.labels[source, cell, age]
                self.labels[source, cell, age] = 0
