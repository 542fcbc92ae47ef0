"""The kernel that compares each feature, and each learner's predictions, with a reference window.

A column's histogram is eight fractions of a window's records, counted with one vector comparison per value:
those at or below each of seven quantiles (or equal to each of seven frequent values), and those with any
value. The score is the largest effect size, Cohen's h, between a fraction and its reference.
"""

import math
from typing import ClassVar, NamedTuple

from driftwake.kernels import (
    Floats,
    Ints,
    State,
    declare_float,
    declare_float_array,
    declare_int,
    declare_int_array,
    inline_helper,
    simd,
)
from driftwake.learners.base import Codes

NUMERIC, NOMINAL, PREDICTION = range(3)  # a column's kind, which is the low two bits of its hash
SAMPLING, MEASURING, COMPARING = range(3)  # a column's stage: choose edges, count the reference, compare

MIN_SHIFTED_WINDOWS = 2  # consecutive windows at or above the threshold, for a column to count as shifted
_MAX_SHIFTED_WINDOWS = 100  # after these, a shifted column gets a new reference

# The offsets of a histogram's three vectors. While SAMPLING, the same memory holds the sorted samples.
_EDGES, _REFERENCE, _COUNTS, _SAMPLE_SIZE = 0, 8, 16, 24
_EDGE_COUNT = 7  # the eighth lane has an infinite edge
_UNKNOWN = -1

PRESENT_COUNT = _COUNTS + _EDGE_COUNT  # the offset of the current window's count of records with any value


class ShiftArrays(NamedTuple):
    numeric: Floats  # features x rows, with NaN where missing
    nominal: Floats  # the same, with a hash for each value
    predictions: Codes
    column_hashes: Ints  # ascending
    source_indexes: Ints  # each column's index in the array of its kind
    slots: Ints  # scratch: each column's slot in the current model
    times: Ints
    threshold: float
    window_size: int


class ColumnHistograms(State, frozen=True):
    """Stops at a row that has a new column, and at the last row of a window in which a column shifts.

    Once `is_full`, it stops for new columns only before a window's last row, so they can replace absent ones.
    """

    stored_names: ClassVar = {
        "max_feature_score": "score",
        "shifted_feature_count": "moved",
        "shift_count": "shifts",
        "record_count": "records",
        "window_size": "window",
        "is_full": "full",
        "column_hashes": "symbols",
        "sorted_slots": "ranked",
        "sample_counts": "samples",
        "histograms": "profiles",
    }

    max_feature_score = declare_float()
    shifted_feature_count = declare_int()
    shift_count = declare_int()
    shift_time = declare_int()
    record_count = declare_int()
    window_size = declare_int()
    is_full = declare_int()  # whether the number of columns has reached MAX_FEATURES
    replacement_record = declare_int(scratch=True)  # the last record, from 1, at which columns were replaced
    has_pending_event = declare_int(scratch=True)

    column_hashes = declare_int_array("columns")
    sorted_slots = declare_int_array("columns", below="columns")  # by column hash
    stages = declare_int_array("columns")
    sample_counts = declare_int_array("columns", at_most="sample_size")
    # While SAMPLING, the next record that may be sampled; later, consecutive windows above the threshold.
    ages = declare_int_array("columns")
    scores = declare_float_array("columns")
    histograms = declare_float_array("columns", _SAMPLE_SIZE)

    sample_size = _SAMPLE_SIZE

    def process_rows(self, io: ShiftArrays, rows: Ints) -> int:
        start, self.has_pending_event = self.has_pending_event, 0  # the event's row is already counted
        if self.window_size != io.window_size:
            self.window_size = io.window_size
            for slot in range(len(self.column_hashes)):
                self.reset_column(slot)
        stop = self.find_slots(io, rows)
        while start < stop:
            remaining_count = io.window_size - self.record_count % io.window_size
            if self.is_full and self.replacement_record != self.record_count + remaining_count:
                remaining_count -= 1
                if remaining_count == 0:
                    self.replacement_record = self.record_count + 1
                    return start
            end = min(stop, start + remaining_count)
            for column in range(len(io.slots)):
                slot, kind, source = io.slots[column], io.column_hashes[column] & 3, io.source_indexes[column]
                if slot != _UNKNOWN and kind == PREDICTION:
                    self.count_values(slot, io.predictions[source], rows[start:end])
                elif slot != _UNKNOWN:
                    features = io.numeric if kind == NUMERIC else io.nominal
                    self.count_values(slot, features[source], rows[start:end])
            self.record_count += end - start
            start = end
            if self.record_count % io.window_size == 0 and self.close_window(io.threshold):
                self.shift_count += 1
                self.shift_time = io.times[rows[end - 1]]
                self.has_pending_event = 1
                return end - 1
        return start

    def find_slots(self, io: ShiftArrays, rows: Ints) -> int:
        """Fill `io.slots`, and return the number of `rows` before the first value of an unknown column."""
        stop, rank, slot_count = len(rows), 0, len(self.sorted_slots)
        for column in range(len(io.slots)):
            column_hash = io.column_hashes[column]
            while rank < slot_count and self.column_hashes[self.sorted_slots[rank]] < column_hash:
                rank += 1
            is_known = rank < slot_count and self.column_hashes[self.sorted_slots[rank]] == column_hash
            io.slots[column] = self.sorted_slots[rank] if is_known else _UNKNOWN
            if is_known or self.is_full:
                continue
            kind = column_hash & 3
            features = io.numeric if kind == NUMERIC else io.nominal
            for index in range(stop):
                if kind == PREDICTION or not math.isnan(features[io.source_indexes[column], rows[index]]):
                    stop = index
                    break
        return stop

    def count_values(self, slot: int, values: Floats | Codes, rows: Ints) -> None:
        if self.stages[slot] == SAMPLING:
            self.sample_values(slot, values, rows)
            return
        upper_edges = simd.load(self.histograms, (slot, _EDGES))
        is_exact = (simd.arange(0) < _EDGE_COUNT) & (simd.full(self.column_hashes[slot] & 3) != NUMERIC)
        lower_edges = simd.where(is_exact, upper_edges, -math.inf)
        counts = simd.load(self.histograms, (slot, _COUNTS))
        for row in rows:
            value = simd.full(values[row])
            counts += simd.where((value <= upper_edges) & (value >= lower_edges), 1.0, 0.0)
        simd.store(self.histograms, (slot, _COUNTS), counts)

    def sample_values(self, slot: int, values: Floats | Codes, rows: Ints) -> None:
        """Insertion-sort samples from across most of a window, since adjacent records are correlated."""
        samples, stride = self.histograms[slot], self.window_size // 32
        # An untrained learner's null predictions are negative, and must not become its reference.
        min_value = 0.0 if self.column_hashes[slot] & 3 == PREDICTION else -math.inf
        for index in range(len(rows)):
            record, rank = self.record_count + index, self.sample_counts[slot]
            if rank < _SAMPLE_SIZE and record >= self.ages[slot] and values[rows[index]] >= min_value:
                while rank and samples[rank - 1] > values[rows[index]]:
                    samples[rank] = samples[rank - 1]
                    rank -= 1
                samples[rank] = values[rows[index]]
                self.sample_counts[slot] += 1
                self.ages[slot] = record + stride

    def close_window(self, threshold: float) -> bool:
        """Score the current window, and return whether any column has just become shifted."""
        has_new_shift, self.max_feature_score, self.shifted_feature_count = False, 0.0, 0
        for slot in range(len(self.column_hashes)):
            histogram, kind, stage = self.histograms[slot], self.column_hashes[slot] & 3, self.stages[slot]
            if stage == SAMPLING:
                if self.sample_counts[slot] == _SAMPLE_SIZE:
                    _choose_edges(histogram, kind)
                    self.stages[slot], self.ages[slot] = MEASURING, 0
                continue
            is_learner_removed = kind == PREDICTION and not histogram[PRESENT_COUNT]
            self.scores[slot] = _score_window(histogram, kind, self.window_size, stage == MEASURING)
            self.stages[slot] = COMPARING
            # Hysteresis: a shifted column stays shifted until its score is below half the threshold.
            min_score = threshold / 2 if self.ages[slot] >= MIN_SHIFTED_WINDOWS else threshold
            self.ages[slot] = self.ages[slot] + 1 if self.scores[slot] >= min_score else 0
            if is_learner_removed or self.ages[slot] > _MAX_SHIFTED_WINDOWS:
                self.reset_column(slot)
            has_new_shift |= self.ages[slot] == MIN_SHIFTED_WINDOWS
            if kind != PREDICTION:
                self.max_feature_score = max(self.max_feature_score, self.scores[slot])
                self.shifted_feature_count += self.ages[slot] >= MIN_SHIFTED_WINDOWS
        return has_new_shift

    def reset_column(self, slot: int) -> None:
        self.stages[slot], self.sample_counts[slot], self.ages[slot], self.scores[slot] = SAMPLING, 0, 0, 0.0


@inline_helper
def _choose_edges(histogram: Floats, kind: int) -> None:
    """Keep every third sample if NUMERIC; else the distinct values, or the repeated ones if too many."""
    edge_count = 0
    if kind == NUMERIC:
        for edge in range(_EDGE_COUNT):
            value = histogram[3 * edge + 2]
            # A frequent value gets an edge on each side, or a decrease from it would be undetectable.
            is_frequent = edge + 1 < _EDGE_COUNT and value == histogram[3 * edge + 5]
            histogram[edge] = math.nextafter(value, -math.inf) if is_frequent else value
        edge_count = _EDGE_COUNT
    else:
        distinct_count = 1
        for index in range(1, _SAMPLE_SIZE):
            distinct_count += histogram[index] != histogram[index - 1]
        for index in range(_SAMPLE_SIZE):
            is_repeated = index + 1 < _SAMPLE_SIZE and histogram[index + 1] == histogram[index]
            if edge_count and histogram[edge_count - 1] == histogram[index]:
                continue
            if edge_count < _EDGE_COUNT and (is_repeated or edge_count + distinct_count <= _EDGE_COUNT):
                histogram[edge_count] = histogram[index]
                edge_count += 1
            distinct_count -= 1
    for index in range(edge_count, _SAMPLE_SIZE):
        histogram[index] = math.inf if index <= _EDGE_COUNT else 0.0


@inline_helper
def _score_window(histogram: Floats, kind: int, window_size: int, is_reference: bool) -> float:
    """Return the largest effect size between the counts and the reference, and clear the counts."""
    score = 0.0
    if kind != NUMERIC:  # the last lane becomes the count of all other values
        for lane in range(_EDGE_COUNT):
            histogram[PRESENT_COUNT] -= histogram[_COUNTS + lane]
    for lane in range(_EDGE_COUNT + 1):
        # Anscombe's transform, whose variance is the same for every fraction.
        angle = 2 * math.asin(math.sqrt((histogram[_COUNTS + lane] + 0.375) / (window_size + 0.75)))
        if is_reference:
            histogram[_REFERENCE + lane] = angle
        score = max(score, abs(angle - histogram[_REFERENCE + lane]))
        histogram[_COUNTS + lane] = 0.0
    return score
