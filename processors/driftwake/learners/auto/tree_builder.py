"""Builds one randomized tree from a sample of the window.

After Geurts, Ernst and Wehenkel, "Extremely Randomized Trees" (2006), with eight thresholds per column.
The purity of n records is sum(class count^2) / n = n (1 - Gini impurity), and a split maximizes its sum.
"""

import math
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from driftwake.kernels import Floats, Ints, State, declare_int, declare_int_array, declare_simd_array
from driftwake.kernels.simd import WIDTH, Vector, full, get_lane, load, where
from driftwake.learners.auto.arithmetic import RandomGenerator, find_max_lane, view_as
from driftwake.learners.auto.feature_importance import SLOT_COUNT, FeatureImportance
from driftwake.learners.auto.scaling import MAX_CODE, MIN_CODE
from driftwake.learners.auto.window import Window
from driftwake.learners.base import NONE

# A node is four 16-bit fields. Codes in [LOW, HIGH] go to node CHILD, and others to node CHILD + 1.
# A leaf is its own CHILD for every code, and stores its leaf index in COLUMN.
COLUMN, LOW, HIGH, CHILD = range(4)
FIELD_COUNT = 4

MAX_NODES = 256
MAX_DEPTH = 11
MAX_SAMPLE_SIZE = 512
_MIN_SPLIT_SIZE = 6

_Shorts = NDArray[np.int16]


class TreeBuilder(State, frozen=True):
    """Each node is a range of `sample`, sorted by class so that class counts stay in registers."""

    stored_names: ClassVar = {"importance": "relevance"}

    random = RandomGenerator()
    importance = FeatureImportance()

    sample = declare_int_array("sample_size", scratch=True)  # window indexes
    sort_buffer = declare_int_array("sample_size", scratch=True)
    class_ends = declare_int_array("classes", scratch=True)
    node_class_count = declare_int(scratch=True)  # classes present in the current node
    node_ranges = declare_int_array("nodes", 3, scratch=True)  # start, end and depth
    thresholds = declare_simd_array(WIDTH, scratch=True)

    def draw_sample(self, window: Window, start: int, end: int, weights: Floats) -> int:
        """Sample records [start, end) systematically by `weights`, or all if they fit. Return the size."""
        size = min(end - start, len(self.sample))
        total_weight = 0.0
        for record in range(start, end):
            total_weight += weights[np.uint64(window.get_index(record))]
        step = total_weight / size
        record = start
        cumulative_weight = weights[window.get_index(start)] - self.random.draw_uniform() * step
        self.class_ends[:] = 0
        for index in range(size):
            while cumulative_weight < index * step and record < end - 1:
                record += 1
                cumulative_weight += weights[np.uint64(window.get_index(record))]
            self.sort_buffer[index] = window.get_index(record if size < end - start else start + index)
            self.class_ends[window.labels[self.sort_buffer[index]]] += 1
        for label in range(1, len(self.class_ends)):  # a counting sort by class
            self.class_ends[label] += self.class_ends[label - 1]
        for window_index in self.sort_buffer[:size]:
            self.class_ends[window.labels[window_index]] -= 1
            self.sample[self.class_ends[window.labels[window_index]]] = window_index
        return size

    def build_tree(self, window: Window, column_inputs: Ints, sample_size: int, fields: _Shorts) -> int:
        """Write the nodes to `fields`, breadth first, and return their count. Call after `draw_sample`."""
        self.importance.allocate_slots(len(column_inputs), self.random.draw_uniform())
        self.set_node_range(0, 0, sample_size, 0)
        node, node_count, leaf_count, max_nodes = 0, 1, 0, min(sample_size, MAX_NODES)
        while node < node_count:
            start, end = self.node_ranges[node, 0], self.node_ranges[node, 1]
            depth = self.node_ranges[node, 2]
            column, low, high, child = -1, MIN_CODE, MAX_CODE, node
            if end - start >= _MIN_SPLIT_SIZE and depth < MAX_DEPTH and node_count + 2 <= max_nodes:
                column, low, high = self.find_best_split(window, column_inputs, start, end)
            if column < 0:
                column, leaf_count = leaf_count, leaf_count + 1
            else:
                middle = self.partition_sample(view_as(window.words[column], np.int16), low, high, start, end)
                child, node_count = node_count, node_count + 2
                self.set_node_range(child, start, middle, depth + 1)
                self.set_node_range(child + 1, middle, end, depth + 1)
            offset = FIELD_COUNT * node
            fields[offset + COLUMN], fields[offset + CHILD] = column, child
            fields[offset + LOW], fields[offset + HIGH] = low, high
            node += 1
        return node_count

    def set_node_range(self, node: int, start: int, end: int, depth: int) -> None:
        self.node_ranges[node, 0], self.node_ranges[node, 1], self.node_ranges[node, 2] = start, end, depth

    def find_best_split(
        self, window: Window, column_inputs: Ints, start: int, end: int
    ) -> tuple[int, int, int]:
        """Return the column, low and high of the purest split, with column -1 if none raises the purity.

        The sqrt(column count) + 2 candidate columns are drawn alternately by importance and uniformly.
        """
        column_count, node_purity = len(column_inputs), self.compute_node_purity(window, start, end)
        best_purity, best_column, low, high = node_purity + 1e-3, -1, MIN_CODE, MAX_CODE
        candidate_count = min(column_count, int(math.sqrt(column_count)) + 2)
        for candidate in range(candidate_count if self.node_class_count > 1 else 0):
            important_column = self.importance.slot_columns[self.random.draw_int(SLOT_COUNT)]
            column = self.random.draw_int(column_count) if candidate & 1 else important_column
            codes, is_nominal = view_as(window.words[column], np.int16), column_inputs[column] == 0
            offset = self.random.draw_int(end - start)
            for lane_index in range(WIDTH):
                window_index = self.sample[np.uint64(start + (offset + lane_index * (end - start)) // WIDTH)]
                self.thresholds[lane_index] = codes[np.uint64(window_index)]
            highs = load(self.thresholds, 0)
            lows = highs if is_nominal else full(MIN_CODE)
            best_lane, purity = find_max_lane(self.compute_split_purities(codes, lows, highs, start, end))
            if purity > best_purity:
                best_purity, best_column = purity, column
                low, high = int(get_lane(lows, best_lane)), int(get_lane(highs, best_lane))
        if best_column >= 0:
            gain_by_chance = 4 * (1 - node_purity / (end - start)) / math.sqrt(self.node_class_count - 1)
            self.importance.gains[best_column] += max(0.0, best_purity - node_purity - gain_by_chance)
        return best_column, low, high

    def compute_node_purity(self, window: Window, start: int, end: int) -> float:
        """Return the purity of `sample[start:end]`, and set `class_ends` and `node_class_count` for it."""
        run_index, previous_label = 0, NONE
        for offset, window_index in enumerate(self.sample[start:end]):
            label = window.labels[np.uint64(window_index)]
            self.class_ends[np.uint64(run_index)] = start + offset
            run_index += (label != previous_label) & (offset > 0)
            previous_label = label
        self.class_ends[run_index] = end
        self.node_class_count = run_index + 1
        squares, class_start = 0, start
        for class_end in self.class_ends[: self.node_class_count]:
            squares, class_start = squares + (class_end - class_start) ** 2, class_end
        return squares / (end - start)

    def compute_split_purities(
        self, codes: _Shorts, lows: Vector, highs: Vector, start: int, end: int
    ) -> Vector:
        """Return the summed purity of both children, for the split in each lane."""
        inside_count, inside_squares, outside_squares, class_start = full(0), full(0), full(0), start
        for class_end in self.class_ends[: self.node_class_count]:
            inside = full(0)
            for window_index in self.sample[class_start:class_end]:
                code = full(codes[np.uint64(window_index)])
                inside += where((code >= lows) & (code <= highs), 1, 0)
            outside = (class_end - class_start) - inside
            inside_count, class_start = inside_count + inside, class_end
            inside_squares += inside * inside
            outside_squares += outside * outside
        outside_count = (end - start) - inside_count
        return where(outside_count > 0, inside_squares / inside_count + outside_squares / outside_count, 0)

    def partition_sample(self, codes: _Shorts, low: int, high: int, start: int, end: int) -> int:
        """Return where the second child starts. The partition is stable, so both stay sorted by class."""
        middle, outside_count = start, 0
        for window_index in self.sample[start:end]:
            code = codes[np.uint64(window_index)]
            is_inside = (low <= code) & (code <= high)
            self.sample[np.uint64(middle)] = self.sort_buffer[np.uint64(outside_count)] = window_index
            middle, outside_count = middle + is_inside, outside_count + 1 - is_inside
        for index in range(outside_count):
            self.sample[np.uint64(middle + index)] = self.sort_buffer[index]
        return middle
