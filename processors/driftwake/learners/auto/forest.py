"""A forest whose trees are rebuilt in rotation. It suits rules, interactions and irrelevant features."""

from typing import ClassVar

import numpy as np

from driftwake.kernels import Floats, Ints, State, declare_float_array, declare_int, declare_int_array
from driftwake.learners.auto.arithmetic import NEGLIGIBLE_ERROR, view_as
from driftwake.learners.auto.example import Example
from driftwake.learners.auto.scaling import MAX_CODE, MIN_CODE, Scaling
from driftwake.learners.auto.tree_builder import CHILD, COLUMN, FIELD_COUNT, HIGH, LOW, MAX_DEPTH, TreeBuilder
from driftwake.learners.auto.window import Window

_MAX_TREES = 16
_MAX_REBUILD_INTERVAL = 192  # training records between two new trees
_LEAF_DECAY = 0.93  # of a leaf's weight, per record that reaches it
_MIN_SAMPLING_WEIGHT = 0.1


class Forest(State, frozen=True):
    """The vote is the mean of the trees' leaf distributions, each a moving average of the leaf's labels.

    The oldest tree is periodically rebuilt from the window, with record i sampled in proportion to
    1 - P(label i) + _MIN_SAMPLING_WEIGHT. A batch tree needs far fewer records than a Hoeffding tree to find
    the same rule.
    """

    stored_names: ClassVar = {
        "builder": "planter",
        "tree_count": "planted",
        "records_until_rebuild": "waiting",
        "leaf_weights": "masses",
        "leaf_probabilities": "shares",
        "sampling_weights": "difficulty",
    }

    builder = TreeBuilder()

    tree_count = declare_int()  # includes the trees that have been replaced
    records_until_rebuild = declare_int()
    nodes = declare_int_array(_MAX_TREES, "nodes")
    leaf_weights = declare_float_array(_MAX_TREES, "leaves")
    leaf_probabilities = declare_float_array(_MAX_TREES, "leaves", "classes")
    sampling_weights = declare_float_array("window_capacity")
    reached = declare_int_array(_MAX_TREES, scratch=True)  # per tree: the current node, and finally the leaf
    probabilities = declare_float_array("classes", scratch=True)

    def count_active_trees(self) -> int:
        return min(self.tree_count, _MAX_TREES)

    def compute_scores(self, example: Example, class_count: int) -> None:
        """Descend all trees one level at a time, so that the CPU overlaps their memory loads.

        Loading a snapshot does not check the bounds of packed fields, so each index is masked to its range.
        """
        codes, reached, active_count = example.codes, self.reached, self.count_active_trees()
        fields, capacity = view_as(self.nodes, np.int16), self.nodes.shape[1]
        reached[:] = 0
        for _ in range(MAX_DEPTH):
            changed_bits = 0
            for tree in range(active_count):
                node = reached[tree]
                offset = FIELD_COUNT * (tree * capacity + node)
                code = codes[np.uint64(fields[np.uint64(offset + COLUMN)] & (len(codes) - 1))]
                low, high = fields[np.uint64(offset + LOW)], fields[np.uint64(offset + HIGH)]
                outside = ((code - low) | (high - code)) >> 63  # -1 or 0, with no branch to mispredict
                reached[tree] = (fields[np.uint64(offset + CHILD)] - outside) & (capacity - 1)
                changed_bits |= reached[tree] ^ node
            if not changed_bits:
                break
        for tree in range(active_count):
            offset = FIELD_COUNT * (tree * capacity + reached[tree])
            reached[tree] = fields[offset + COLUMN] & (capacity // 2 - 1)
        for label in range(class_count):
            probability_sum = 0.0
            for tree in range(active_count):
                probability_sum += self.leaf_probabilities[tree, np.uint64(reached[tree]), label]
            self.probabilities[label] = probability_sum / max(active_count, 1)

    def write_votes(self, class_count: int, votes: Floats) -> None:
        for label in range(class_count):
            votes[label] = self.probabilities[label]

    def update_leaves(self, window_index: int, label: int, class_count: int) -> None:
        """Call after `compute_scores` on the example at `window_index`."""
        self.sampling_weights[window_index] = 1 - self.probabilities[label] + _MIN_SAMPLING_WEIGHT
        for tree in range(self.count_active_trees()):
            leaf = np.uint64(self.reached[tree])
            weight = self.leaf_weights[tree, leaf] = self.leaf_weights[tree, leaf] * _LEAF_DECAY + 1
            for class_index in range(class_count):
                error = 1.0 * (class_index == label) - self.leaf_probabilities[tree, leaf, class_index]
                self.leaf_probabilities[tree, leaf, class_index] += error * (1 / weight)

    def skip_record(self, window_index: int) -> None:
        """Replaces `update_leaves` for a record that was predicted correctly without the forest."""
        self.sampling_weights[window_index] = _MIN_SAMPLING_WEIGHT

    def has_negligible_error(self, window_index: int) -> bool:
        return self.sampling_weights[window_index] < _MIN_SAMPLING_WEIGHT + 2 * NEGLIGIBLE_ERROR

    def rebuild_oldest_tree(self, window: Window, column_inputs: Ints, start: int, end: int) -> None:
        """Rebuild it from records [start, end) if the interval has elapsed. The interval grows with `end`."""
        self.records_until_rebuild -= 1
        if self.records_until_rebuild > 0:
            return
        self.records_until_rebuild = min(_MAX_REBUILD_INTERVAL, 1 + end // _MAX_TREES)
        builder, tree = self.builder, self.tree_count % _MAX_TREES
        self.tree_count += 1
        self.nodes[tree, :], self.leaf_weights[tree, :], self.leaf_probabilities[tree, :, :] = 0, 0.0, 0.0
        fields = view_as(self.nodes[tree], np.int16)
        sample_size = builder.draw_sample(window, start, end, self.sampling_weights)
        for node in range(builder.build_tree(window, column_inputs, sample_size, fields)):
            if fields[FIELD_COUNT * node + CHILD] == node:
                leaf = fields[FIELD_COUNT * node + COLUMN]
                leaf_sample = builder.sample[builder.node_ranges[node, 0] : builder.node_ranges[node, 1]]
                self.leaf_weights[tree, leaf] = len(leaf_sample)
                for window_index in leaf_sample:
                    self.leaf_probabilities[tree, leaf, window.labels[window_index]] += 1 / len(leaf_sample)

    def rescale_column(self, column: int, scaling: Scaling) -> None:
        """Convert the thresholds on a numeric `column` to its new scaling."""
        for tree in range(self.count_active_trees()):
            fields = view_as(self.nodes[tree], np.int16)
            for offset in range(0, len(fields), FIELD_COUNT):
                low, high = fields[offset + LOW], fields[offset + HIGH]
                if fields[offset + COLUMN] == column and low == MIN_CODE and high != MAX_CODE:
                    fields[offset + HIGH] = scaling.rescale_code(high)
