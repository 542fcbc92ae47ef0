"""The kernel that encodes a batch's rows with each model's own feature, value and class indexes.

A symbol is the hash of a feature, value or class. Hashes differ between processes, so a symbol table is
rebuilt from the vocabulary's names and never saved.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from driftwake.kernels import Floats, Ints, State, declare_int_array, inline_helper, to_unsigned_index
from driftwake.learners import NONE
from driftwake.learners.base import REJECTED, Codes
from driftwake.models.encoding.usage import NOMINAL, NUMERIC, VALUES, Usage, find_candidate_time, record_use

UNKNOWN_SYMBOL = -2

# Symbols are odd. When a group (the features, the classes, or the values of one feature) reaches its limit,
# a limit marker is inserted under the even key `group - 1`. The marker's value is the earliest `Usage.time`
# at which the group may have capacity for a candidate.
FEATURES, CLASSES = 3, 5
EXACT_CLASSES = 7  # present in a model that matches classes by name, not by class key

MAX_MAGNITUDE = 1e100  # larger numeric values are compressed

LABELS, EXTERNAL_PREDICTIONS, FIRST_NOMINAL = range(3)  # indexes into `EncodedBatch.codes`

_BLOCK_ROW_COUNT = 64  # rows that are encoded together, column by column
_VISIT, _INDEX = range(2)


def get_symbol_id(*name: str) -> int:
    return hash(name[:-1]) ^ hash(name[-1]) | 1


def compute_symbols(prefix: tuple[str, ...], names: Iterable[str]) -> list[int]:
    """Return `get_symbol_id(*prefix, name)` for each name, without a Python call per name."""
    prefix_hash = hash(prefix)
    return [prefix_hash ^ hash(name) | 1 for name in names]


class EncodedBatch(NamedTuple):
    # Input, as columns x rows.
    numeric: Floats
    codes: Codes
    # Each numeric column's symbol, then each nominal one's.
    column_symbols: Ints
    # The symbol of each code. Code 0 of column c is at `starts[c]`, preceded by a 0 for MISSING.
    # Class symbols are hashes of class keys; the hashes of the exact names follow `starts[-1]` entries later.
    symbols: Ints
    starts: Ints
    # Parallel to `column_symbols` and `symbols`, and filled only if a model has reached a limit.
    column_fingerprints: Ints
    fingerprints: Ints
    # Scratch, initially zero. A visit is one kernel call, and so concerns one model.
    feature_indexes: Ints  # of each column in the current model
    lookup_cache: Ints  # parallel to `symbols`: the visit that last looked it up, and the resulting index
    visit_count: Ints
    rejected_fingerprints: Ints  # of the current row
    # Output, with rows along the first axis.
    numeric_values: Floats
    nominal_indexes: Codes
    labels: Codes
    external_predictions: Codes


class SymbolTable(State, frozen=True):
    """An open-addressing hash table from symbol to index. It stops at a labelled row with a new name."""

    usage = Usage()

    slots = declare_int_array("slot_count", 2)

    def process_rows(self, io: EncodedBatch, rows: Ints) -> int:
        io.visit_count[0] += 1
        known_count = 0
        for column in range(len(io.feature_indexes)):
            io.feature_indexes[column] = self.look_up_index(io.column_symbols[column], FEATURES)
            known_count += io.feature_indexes[column] >= 0
        offset = 0 if self.find_symbol(EXACT_CLASSES) == UNKNOWN_SYMBOL else io.starts[len(io.starts) - 1]
        for start in range(0, len(rows), _BLOCK_ROW_COUNT):
            block = rows[start : start + _BLOCK_ROW_COUNT]
            if known_count < io.numeric_values.shape[1] + io.nominal_indexes.shape[1]:
                _fill_missing(io, block)
            encoded_count = self.encode_block(io, block, offset)
            if self.usage.time:
                encoded_count = self.track_rows(io, block[:encoded_count])
            if encoded_count < len(block):
                return start + encoded_count
        return len(rows)

    def encode_block(self, io: EncodedBatch, rows: Ints, class_offset: int) -> int:
        """Return the number of rows before the first that has a new name."""
        encoded_count = self.encode_classes(io, rows, class_offset)
        for column in range(len(io.numeric)):
            encoded_count = _encode_numeric(io, column, rows[:encoded_count])
        for column in range(FIRST_NOMINAL, len(io.codes)):
            encoded_count = self.encode_nominal(io, column, rows[:encoded_count])
        return encoded_count

    def encode_classes(self, io: EncodedBatch, rows: Ints, offset: int) -> int:
        has_predictions = io.starts[FIRST_NOMINAL] - io.starts[EXTERNAL_PREDICTIONS] > 1
        visit = io.visit_count[0]
        label_start, prediction_start = io.starts[LABELS] + offset, io.starts[EXTERNAL_PREDICTIONS] + offset
        for position in range(len(rows)):
            row = to_unsigned_index(rows[position])
            label = self.look_up_cached(io, label_start + io.codes[LABELS, row], CLASSES, visit)
            if label == UNKNOWN_SYMBOL:
                return position
            io.labels[row] = label
            if has_predictions:
                entry = prediction_start + io.codes[EXTERNAL_PREDICTIONS, row]
                prediction = self.look_up_cached(io, entry, CLASSES, visit)
                if prediction == UNKNOWN_SYMBOL and label != REJECTED:
                    return position
                io.external_predictions[row] = max(prediction, NONE)
        return len(rows)

    def encode_nominal(self, io: EncodedBatch, column: int, rows: Ints) -> int:
        feature_column = len(io.numeric) + column - FIRST_NOMINAL
        start, visit = io.starts[column], io.visit_count[0]
        feature_index, feature_symbol = io.feature_indexes[feature_column], io.column_symbols[feature_column]
        if feature_index == REJECTED:
            return len(rows)
        for position in range(len(rows)):
            row = to_unsigned_index(rows[position])
            value = self.look_up_cached(io, start + io.codes[column, row], feature_symbol, visit)
            if value == UNKNOWN_SYMBOL and io.labels[row] >= 0:
                return position
            if 0 <= feature_index < io.nominal_indexes.shape[1]:
                io.nominal_indexes[row, feature_index] = max(value, NONE)
        return len(rows)

    def track_rows(self, io: EncodedBatch, rows: Ints) -> int:
        """Update `usage` from encoded rows. Return the number before the first with a candidate to add."""
        usage = self.usage
        for position in range(len(rows)):
            row = to_unsigned_index(rows[position])
            if io.labels[row] < 0:
                continue
            rejected_count = 0
            for column in range(len(io.feature_indexes)):
                group, fingerprint = self.track_cell(io, column, row)
                if group:
                    is_candidate = find_candidate_time(usage.candidates, fingerprint) != 0
                    if is_candidate and usage.time >= self.find_symbol(group - 1):
                        return position
                    io.rejected_fingerprints[rejected_count] = fingerprint
                    rejected_count += 1
            for fingerprint in io.rejected_fingerprints[:rejected_count]:
                usage.record_candidate(fingerprint)
            usage.time += 1
        return len(rows)

    def track_cell(self, io: EncodedBatch, column: int, row: int) -> tuple[int, int]:
        """Record the use of known names. Return the group and fingerprint of a rejected name, or zeros."""
        is_numeric, feature_index, entry = column < len(io.numeric), io.feature_indexes[column], 0
        if is_numeric:
            is_present = math.isfinite(io.numeric[column, row])
        else:
            code_column = column - len(io.numeric) + FIRST_NOMINAL
            entry = io.starts[code_column] + io.codes[code_column, row]
            is_present = io.symbols[entry] != 0
        if not is_present:
            return 0, 0
        if feature_index < 0:
            return FEATURES, io.column_fingerprints[column]
        record_use(self.usage.history, NUMERIC if is_numeric else NOMINAL, feature_index, self.usage.time)
        if not is_numeric:
            if io.lookup_cache[entry, _INDEX] < 0:
                return io.column_symbols[column], io.fingerprints[entry]
            record_use(self.usage.history, VALUES, io.lookup_cache[entry, _INDEX], self.usage.time)
        return 0, 0

    def look_up_cached(self, io: EncodedBatch, entry: int, group: int, visit: int) -> int:
        cache_index = to_unsigned_index(entry)
        if io.lookup_cache[cache_index, _VISIT] != visit:
            symbol, io.lookup_cache[cache_index, _VISIT] = io.symbols[cache_index], visit
            io.lookup_cache[cache_index, _INDEX] = self.look_up_index(symbol, group) if symbol else NONE
        return io.lookup_cache[cache_index, _INDEX]

    def look_up_index(self, symbol: int, group: int) -> int:
        index = self.find_symbol(symbol)
        is_rejected = index == UNKNOWN_SYMBOL and self.find_symbol(group - 1) != UNKNOWN_SYMBOL
        return REJECTED if is_rejected else index

    def find_symbol(self, symbol: int) -> int:
        mask = len(self.slots) - 1
        slot = (symbol >> 1) & mask
        while self.slots[slot, 0] != symbol:
            if self.slots[slot, 0] == 0:
                return UNKNOWN_SYMBOL
            slot = (slot + 1) & mask
        return self.slots[slot, 1]


def insert_symbol(slots: Ints, symbol: int, index: int) -> None:
    """Insert `symbol`, or replace its index if it is present."""
    slot = _find_slot(slots, symbol)
    slots[slot, 0], slots[slot, 1] = symbol, index


def delete_symbol(slots: Ints, symbol: int) -> None:
    """Delete `symbol` and reinsert the rest of its cluster, because a search ends at an empty slot."""
    slot = _find_slot(slots, symbol)
    slots[slot, 0] = 0
    while slots[slot := (slot + 1) % len(slots), 0]:
        entry = slots[slot].tolist()
        slots[slot, 0] = 0
        insert_symbol(slots, *entry)


def _find_slot(slots: Ints, symbol: int) -> int:
    slot = (symbol >> 1) % len(slots)
    while slots.item(slot, 0) not in (0, symbol):
        slot = (slot + 1) % len(slots)
    return slot


@inline_helper
def _fill_missing(io: EncodedBatch, rows: Ints) -> None:
    for row in rows:
        for feature_index in range(io.numeric_values.shape[1]):
            io.numeric_values[row, feature_index] = math.nan
        for feature_index in range(io.nominal_indexes.shape[1]):
            io.nominal_indexes[row, feature_index] = NONE


@inline_helper
def _encode_numeric(io: EncodedBatch, column: int, rows: Ints) -> int:
    feature_index = io.feature_indexes[column]
    if 0 <= feature_index < io.numeric_values.shape[1]:
        for row in rows:
            value = io.numeric[column, to_unsigned_index(row)]
            value = _compress_large_value(value) if abs(value) > MAX_MAGNITUDE else value
            io.numeric_values[to_unsigned_index(row), feature_index] = value
    elif feature_index == UNKNOWN_SYMBOL:
        for position in range(len(rows)):
            if io.labels[rows[position]] >= 0 and math.isfinite(io.numeric[column, rows[position]]):
                return position
    return len(rows)


@inline_helper
def _compress_large_value(value: float) -> float:
    """Scale `value` monotonically so that its square is finite. Infinity becomes NaN (missing)."""
    magnitude = MAX_MAGNITUDE * (1 + math.log(abs(value) / MAX_MAGNITUDE))
    return math.copysign(magnitude, value) if math.isfinite(value) else math.nan
