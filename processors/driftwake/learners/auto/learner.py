"""The order in which the parts of `auto` predict and learn."""

from collections.abc import Mapping
from typing import ClassVar

from driftwake.detectors import STABLE
from driftwake.kernels import Floats, declare_capacity, declare_int
from driftwake.kernels.simd import WIDTH, store
from driftwake.learners.auto.arithmetic import RandomGenerator
from driftwake.learners.auto.encoder import MAX_INPUTS, InputEncoder
from driftwake.learners.auto.example import Example
from driftwake.learners.auto.forest import Forest
from driftwake.learners.auto.label_transitions import LabelTransitionModel
from driftwake.learners.auto.linear import Linear
from driftwake.learners.auto.neighbours import Neighbours
from driftwake.learners.auto.network import Network
from driftwake.learners.auto.stacker import (
    CONCEPT_LINEAR,
    EXPERT_COUNT,
    FAST_LINEAR,
    FOREST,
    NEAREST,
    NETWORK,
    RECENT_LABELS,
    RECENT_NEAREST,
    TRANSITIONS,
    Stacker,
)
from driftwake.learners.auto.tree_builder import MAX_NODES, MAX_SAMPLE_SIZE
from driftwake.learners.auto.window import MAX_WINDOW_SIZE, Window
from driftwake.learners.base import NONE, EncodedRow, Learner, LearnResult, find_best_class

_REPLAY_COUNT = 3  # window records drawn, per new record, to train the network again
_LAG_DIVISOR, _MAX_LAG = 8, 32  # the experts train delay / _LAG_DIVISOR records behind the labels
_MAX_DELAY = MAX_WINDOW_SIZE // 2
_UNIT_RESET_INTERVAL = 1024  # records between two resets of a hidden unit
_ACTIVATION_SAMPLE_SIZE = 128  # window records on which that unit is chosen


class Auto(Learner, frozen=True):
    """Diverse experts, weighted by their recent accuracy, with a memory of earlier concepts. No parameters.

    The inexpensive experts vote first. The forest, and then the neighbours, vote only if they could change
    the prediction, and otherwise abstain.

    With delayed labels, an expert that depends on the latest labels appears accurate at training time, but
    it did not have those labels at prediction time. So the experts train a few records behind the labels, and
    votes from the window exclude its newest `row.delay` records.
    """

    stored_names: ClassVar = {"transitions": "succession", "window_capacity": "places"}

    linear = Linear()
    network = Network()
    forest = Forest()
    neighbours = Neighbours()
    stacker = Stacker()
    transitions = LabelTransitionModel()
    encoder = InputEncoder()
    example = Example()
    window = Window()
    random = RandomGenerator()

    window_capacity = declare_capacity(32)
    lag = declare_int(at_most="window_capacity")  # newest window records that have not trained the experts
    vote_count = declare_int(scratch=True)  # the experts with a lower index voted on the current record

    def derive_sizes(self, sizes: Mapping[str, int]) -> Mapping[str, int]:
        capacity = min(1 << (sizes["window_capacity"] - 1).bit_length(), MAX_WINDOW_SIZE)
        column_count = min(sizes["numeric"] + sizes["nominal"], MAX_INPUTS)
        node_count = min(capacity, MAX_NODES)
        return {
            "window_capacity": capacity,
            "quarter": capacity // 4,  # the words that hold 16 bits per window record
            "stride": capacity // 4 + WIDTH,  # a power of two would map all columns to one CPU cache set
            "sample_size": min(capacity, MAX_SAMPLE_SIZE),
            "nodes": node_count,
            "leaves": node_count // 2,
            "columns": column_count,
            "padded_columns": 1 << column_count.bit_length(),  # a power of two, so an index can be masked
            "terms": column_count + 1,
            "inputs": 1 + min(sizes["numeric"] + sizes["values"], MAX_INPUTS),
        }

    def check_capacity(self) -> bool:
        if self.window.record_count == len(self.window.labels) < MAX_WINDOW_SIZE:
            self.window_capacity = 2 * self.window.record_count
            return False
        return True

    def predict_row(self, row: EncodedRow) -> int:
        window, stacker, class_count = self.window, self.stacker, self.window.class_count
        if class_count == 0:
            return NONE
        self.encoder.encode_row(row, self.example)
        self.linear.compute_scores(self.example, class_count)
        self.network.compute_scores(self.example, class_count)
        votes, delay = stacker.votes, min(row.delay, window.get_size(), _MAX_DELAY)
        for label in range(class_count):
            store(votes, (label, 0), 0)
        self.transitions.write_votes(window, delay, votes[:, TRANSITIONS])
        self.linear.write_votes(class_count, votes[:, FAST_LINEAR], votes[:, CONCEPT_LINEAR])
        self.network.write_votes(class_count, votes[:, NETWORK])
        # Three stages: the experts before FOREST, then also the forest, then also the neighbours.
        for vote_count in (FOREST, NEAREST, EXPERT_COUNT):
            self.vote_count = vote_count
            if vote_count == FOREST and stacker.requires_expert(FOREST):
                continue
            if vote_count == NEAREST:
                self.forest.compute_scores(self.example, class_count)
                self.forest.write_votes(class_count, votes[:, FOREST])
            elif vote_count == EXPERT_COUNT:
                column_inputs = self.encoder.column_inputs[: self.encoder.column_count]
                neighbours, weights = self.neighbours, self.forest.builder.importance.slot_counts
                neighbours.compute_distances(window, self.example, column_inputs, weights)
                neighbours.vote_nearest(window, delay, votes[:, NEAREST])
                neighbours.vote_recent(window, delay, votes[:, RECENT_NEAREST], votes[:, RECENT_LABELS])
            stacker.combine_votes(class_count)
            if vote_count == EXPERT_COUNT or stacker.can_exit_early(class_count, vote_count):
                break
        return find_best_class(stacker.probabilities[:class_count])

    def add_probabilities(self, out: Floats) -> None:
        for label in range(self.window.class_count):
            out[label] += self.stacker.probabilities[label]

    def learn_row(self, row: EncodedRow, label: int) -> LearnResult:
        window, class_count = self.window, self.window.class_count
        if class_count == 0:
            self.stacker.initialize_weights()
        elif class_count > 1 and label < class_count:
            self.stacker.update_weights(label, class_count, row.delay)
        is_encoding_unchanged = not self.update_encoding(row) and label < class_count
        if not is_encoding_unchanged:
            self.encoder.encode_row(row, self.example)
            self.network.initialize_new_inputs(self.encoder.last_input + 1, self.encoder.column_count)
        window.append_example(self.example, self.encoder.column_count, label)

        has_scores = is_encoding_unchanged and self.lag == 0
        self.lag += 1
        for _ in range(2):  # `lag` changes by at most 1, so it converges to the median of a varying target
            if self.lag <= min(row.delay // _LAG_DIVISOR, _MAX_LAG, window.record_count // 2):
                break
            record = window.record_count - self.lag
            self.train_experts(record, has_scores)
            self.transitions.update_probabilities(window, record, min(row.delay, _MAX_DELAY))
            self.lag -= 1
        return LearnResult(STABLE, 0 if class_count else EXPERT_COUNT, 0)

    def update_encoding(self, row: EncodedRow) -> bool:
        """Return whether `row` added an input or changed the scaling of a column."""
        has_changed = self.encoder.register_nominal_values(row)
        for feature in range(len(self.encoder.numeric_columns)):
            column = self.encoder.update_scaling(feature, row.numeric_values[feature])
            if column != NONE:
                self.window.rescale_column(column, self.encoder.scaling)
                self.forest.rescale_column(column, self.encoder.scaling)
                has_changed = True
        return has_changed

    def train_experts(self, record: int, has_scores: bool) -> None:
        """If `has_scores`, the experts that voted still hold their probabilities for `record`."""
        window, example, class_count = self.window, self.example, self.window.class_count
        window_index, label = window.get_index(record), window.get_label(record)
        oldest_record = window.record_count - window.get_size()
        if not has_scores:
            self.replay_record(record)
            self.linear.compute_scores(example, class_count)
        self.linear.update_weights(example, label, class_count)
        if has_scores and self.vote_count == FOREST and self.stacker.probabilities[label] > 0.5:
            self.forest.skip_record(window_index)
        else:
            if not has_scores or self.vote_count == FOREST:
                self.forest.compute_scores(example, class_count)
            self.forest.update_leaves(window_index, label, class_count)
            column_inputs = self.encoder.column_inputs[: self.encoder.column_count]
            self.forest.rebuild_oldest_tree(window, column_inputs, oldest_record, record + 1)
        for replay in range(1 + _REPLAY_COUNT):
            if replay:
                sampled_record = oldest_record + self.random.draw_int(record + 1 - oldest_record)
                if self.forest.has_negligible_error(window.get_index(sampled_record)):
                    continue
                label = self.replay_record(sampled_record)
            self.network.update_weights(example, label, class_count, record)
        if (record + 1) % _UNIT_RESET_INTERVAL == 0:
            stride = 1 + (record - oldest_record) // _ACTIVATION_SAMPLE_SIZE
            for sampled_record in range(record, oldest_record, -stride):
                self.replay_record(sampled_record)
                self.network.accumulate_activations()
            self.network.reset_weakest_unit(self.encoder.column_count)

    def replay_record(self, record: int) -> int:
        """Load `record` from the window into `example`, run the network on it, and return its label."""
        self.encoder.load_example(self.window, self.window.get_index(record), self.example)
        self.network.compute_scores(self.example, self.window.class_count)
        return self.window.get_label(record)
