"""Three votes from the window: its nearest records, its recent records by distance, and its recent labels."""

import numpy as np

from driftwake.kernels import Floats, Ints, State, declare_int_array, declare_simd_array
from driftwake.kernels.simd import WIDTH, full, load, store, sum_lanes, where
from driftwake.learners.auto.arithmetic import build_vector, view_as
from driftwake.learners.auto.example import Example
from driftwake.learners.auto.nearest_search import LANE_COUNT, find_min_rows
from driftwake.learners.auto.window import Window
from driftwake.learners.base import NONE

_GAP_SHIFT, _MAX_GAP = 4, 255  # a gap is shifted right and capped, so that gap * SLOT_COUNT fits 16 bits
_NOMINAL_GAP = 48  # between two different nominal values: 1.5 scales
_VOTER_COUNT = LANE_COUNT
_AGE_DECAY = 0.9  # per record
_AGE_WEIGHTS = tuple(_AGE_DECAY**age for age in range(WIDTH))
_SMOOTHING = 3.0  # added to every distance, so that an exact match does not take all the weight
_EXCLUDED = 2**16 - 1  # greater than any distance


class Neighbours(State, frozen=True):
    """Distance is the weighted L1 distance between codes, and similarity is min distance / distance.

    The distance loops use only 16-bit integers, so that LLVM processes 16 or 32 records per instruction.
    """

    distances = declare_int_array("quarter", padded=True, scratch=True)  # uint16, by window index
    nearest_rows = declare_int_array(LANE_COUNT // 4, scratch=True)  # uint16
    voter_labels = declare_simd_array(_VOTER_COUNT, scratch=True)
    voter_distances = declare_simd_array(_VOTER_COUNT, scratch=True)
    voter_weights = declare_simd_array(_VOTER_COUNT, scratch=True)

    def compute_distances(self, window: Window, example: Example, column_inputs: Ints, weights: Ints) -> None:
        distances = view_as(self.distances, np.uint16)[: window.get_size()]
        distances[:] = 0
        for column in range(len(column_inputs)):
            codes = view_as(window.words[column], np.int16)
            code, weight = np.int16(example.codes[column]), np.uint16(weights[column])
            if weight == 0:
                continue
            if column_inputs[column]:
                for index in range(len(distances)):
                    gap = np.uint16(abs(np.int16(codes[index] - code)))
                    distances[index] += min(np.uint16(gap >> _GAP_SHIFT), np.uint16(_MAX_GAP)) * weight
            else:
                mismatch = np.uint16(_NOMINAL_GAP * weight)
                for index in range(len(distances)):
                    distances[index] += mismatch if codes[index] != code else np.uint16(0)

    def vote_nearest(self, window: Window, delay: int, votes: Floats) -> None:
        """Weight voters by similarity^3. The newest `delay` records are excluded, and ties go to the newer.

        Voter i is the nearest record with window index i mod 32, which cheaply approximates the 32 nearest.
        """
        distances, rows = view_as(self.distances, np.uint16), view_as(self.nearest_rows, np.uint16)
        newest_record = window.record_count - 1
        for index in range(window.get_size(), len(distances)):
            distances[index] = _EXCLUDED
        for age in range(delay):
            distances[np.uint64(window.get_index(newest_record - age))] = _EXCLUDED
        find_min_rows(distances, window.get_index(newest_record) // LANE_COUNT, rows)
        min_distance = _EXCLUDED
        for voter in range(_VOTER_COUNT):
            window_index = np.uint64(rows[voter] * LANE_COUNT + voter)
            distance, label = distances[window_index], window.labels[window_index]
            min_distance = min(min_distance, distance)
            self.voter_distances[voter] = distance
            self.voter_labels[voter] = NONE if distance == _EXCLUDED else label
        for start in range(0, _VOTER_COUNT, WIDTH):
            similarity = (min_distance + _SMOOTHING) / (load(self.voter_distances, start) + _SMOOTHING)
            store(self.voter_weights, start, similarity * similarity * similarity)
        self.sum_votes(window.class_count, votes)

    def vote_recent(self, window: Window, delay: int, nearest_votes: Floats, label_votes: Floats) -> None:
        """The voters are the 32 records before the newest `delay`.

        Weights are (1 - decay) decay^age in `label_votes`, and decay^age similarity^4 in `nearest_votes`.
        """
        distances, weights = view_as(self.distances, np.uint16), self.voter_weights
        newest_record = window.record_count - 1 - delay
        voter_count, min_distance = min(_VOTER_COUNT, window.get_size() - delay), _EXCLUDED
        for age in range(voter_count, _VOTER_COUNT):
            self.voter_distances[age], self.voter_labels[age] = 0.0, NONE
        for age in range(voter_count):
            distance = distances[np.uint64(window.get_index(newest_record - age))]
            min_distance = min(min_distance, distance)
            self.voter_distances[age] = distance
            self.voter_labels[age] = window.get_label(newest_record - age)
        age_weights = build_vector(_AGE_WEIGHTS)
        for start in range(0, _VOTER_COUNT, WIDTH):
            store(weights, start, age_weights * (1 - _AGE_DECAY))
            age_weights *= _AGE_DECAY**WIDTH
        self.sum_votes(window.class_count, label_votes)
        for start in range(0, _VOTER_COUNT, WIDTH):
            similarity = (min_distance + _SMOOTHING) / (load(self.voter_distances, start) + _SMOOTHING)
            squared = similarity * similarity
            store(weights, start, load(weights, start) * (1 / (1 - _AGE_DECAY)) * squared * squared)
        self.sum_votes(window.class_count, nearest_votes)

    def sum_votes(self, class_count: int, votes: Floats) -> None:
        """Loop over classes, because in a loop over voters each addition would depend on the previous one."""
        for label in range(class_count):
            weight_sum = full(0)
            for start in range(0, _VOTER_COUNT, WIDTH):
                is_label = load(self.voter_labels, start) == label
                weight_sum += where(is_label, load(self.voter_weights, start), 0)
            votes[label] = sum_lanes(weight_sum)
