"""Eviction for `auto`, which has its own indexes: columns and inputs (see `auto.encoder`)."""

import numpy as np
from numpy.typing import NDArray

from driftwake.kernels import Ints
from driftwake.learners.auto import encoder
from driftwake.learners.auto.scaling import MAX_CODE, MIN_CODE
from driftwake.learners.auto.tree_builder import CHILD, COLUMN, FIELD_COUNT, HIGH, LOW
from driftwake.learners.eviction.base import Eviction, PartView, compact_rows

_Mask = NDArray[np.bool_]


def release_inputs(auto: PartView, eviction: Eviction) -> int:
    """Drop the evicted columns and inputs, and renumber the rest so that the encoder can append new ones.

    In the window and the forest, an evicted value becomes a missing one.
    """
    column_count, last_input = int(auto["encoder.column_count"]), int(auto["encoder.last_input"])
    column_inputs = auto["encoder.column_inputs"][:column_count]
    numeric_columns, nominal_columns = auto["encoder.numeric_columns"], auto["encoder.nominal_columns"]
    value_inputs = auto["encoder.value_inputs"]

    # Both numberings count from 1, and 0 means none.
    is_column_retained = np.ones(column_count + 1, bool)
    is_column_retained[numeric_columns[eviction.numeric]] = False
    is_column_retained[nominal_columns[eviction.nominal]] = False
    is_input_retained = np.ones(last_input + 1, bool)
    is_input_retained[column_inputs[~is_column_retained[1:]]] = False
    is_input_retained[value_inputs[eviction.values]] = False
    if last_input >= encoder.MAX_INPUTS:
        is_input_retained[value_inputs[eviction.stale_values]] = False
    new_columns, new_inputs = (
        _build_index_map(is_column_retained[1:]),
        _build_index_map(is_input_retained[1:]),
    )
    is_input_retained[0] = True  # the bias

    _renumber_splits(auto, column_inputs, new_columns, new_inputs)
    window_codes = auto["window.words"].view(np.int16)
    for column in np.flatnonzero(column_inputs == 0):
        window_codes[column] = new_inputs.take(window_codes[column], mode="clip")
    for indexes in (column_inputs, value_inputs):
        indexes[:] = new_inputs.take(indexes, mode="clip")
    for indexes in (numeric_columns, nominal_columns):
        indexes[:] = new_columns.take(indexes, mode="clip")
    for dimension, is_retained in (("columns", is_column_retained[1:]), ("inputs", is_input_retained)):
        for array in auto.iterate_arrays(dimension):
            compact_rows(array, is_retained)
    auto["encoder.column_count"][()], auto["encoder.last_input"][()] = new_columns.max(), new_inputs.max()
    auto["network.input_count"][()] = is_input_retained[: auto["network.input_count"]].sum()
    return 0


def _build_index_map(is_retained: _Mask) -> Ints:
    """Map each 1-based index to its rank among the retained ones, or to 0 if it is not retained."""
    return np.append(0, is_retained.cumsum() * is_retained)


def _renumber_splits(auto: PartView, column_inputs: Ints, new_columns: Ints, new_inputs: Ints) -> None:
    """A split on an evicted column or value becomes constant: all records go where missing values do."""
    trees = auto["forest.nodes"]
    nodes = trees.view(np.int16).reshape(*trees.shape, FIELD_COUNT)
    # A constant split has the range (MIN_CODE, MAX_CODE) or (MAX_CODE, MIN_CODE), and is left unchanged.
    is_split = nodes[..., CHILD] > np.arange(trees.shape[1])
    is_split &= (nodes[..., LOW] != MAX_CODE) & (nodes[..., HIGH] != MAX_CODE)
    splits = nodes[is_split]
    columns, lows, highs = (splits[:, field].astype(np.int64) for field in (COLUMN, LOW, HIGH))
    accepts_missing = (lows <= 0) & (highs >= 0)
    is_nominal = np.append(column_inputs, 0).take(columns, mode="clip") == 0
    columns, codes = new_columns.take(columns + 1, mode="clip") - 1, new_inputs.take(lows, mode="clip")
    is_constant = (columns < 0) | (is_nominal & (codes == 0) & ~accepts_missing)
    splits[:, COLUMN] = np.where(is_constant, 0, columns)
    splits[is_nominal, LOW] = splits[is_nominal, HIGH] = codes[is_nominal]
    splits[is_constant, LOW] = np.where(accepts_missing[is_constant], MIN_CODE, MAX_CODE)
    splits[is_constant, HIGH] = np.where(accepts_missing[is_constant], MAX_CODE, MIN_CODE)
    nodes[is_split] = splits
