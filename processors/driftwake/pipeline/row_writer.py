"""The kernel that writes one record from a Python dictionary into an encoded row.

A labelled row is buffered, and learned in the same learner call as the next prediction.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from driftwake.kernels import Ints, inline_helper
from driftwake.kernels.direct_call import BuiltinKernel, build_unpacker, call_address
from driftwake.kernels.prefetch import load_word
from driftwake.kernels.python_objects import (
    NULL_OBJECT,
    box_integer,
    get_dict_item,
    get_dict_size,
    get_next_item,
    get_object_type,
    unbox_float,
    unbox_integer,
)
from driftwake.learners import NONE
from driftwake.learners.prequential import LearnerArrays
from driftwake.models.encoding.symbol_table import MAX_MAGNITUDE

# Error codes: the record has an unknown name or an unsupported value; the `RowBuffer` has no free row; the
# learner state must grow.
UNSUPPORTED_RECORD, BUFFER_FULL, NEEDS_CAPACITY = range(NONE - 3, NONE)

BUILTIN_TYPE_IDS = tuple(map(id, (dict, str, float, int, np.float64)))
_DICT, _STR, _FIRST_NUMERIC = range(3)


class FeatureArrays(NamedTuple):
    """The numeric or the nominal features of a model. A Python object is represented by its `id`."""

    indexes: int  # a dictionary from feature name to index
    names: Ints  # by index
    cached_indexes: Ints  # the feature index that each position in a record last had


class RowBuffer(NamedTuple):
    # The learner's kernel, and its arguments.
    kernel_address: int
    arrays: LearnerArrays
    handles: Ints
    order: Ints
    cursors: Ints  # the first row that has not been learned
    ends: Ints

    labelled_count: Ints  # one element, which is also the index of the current row
    builtin_type_ids: tuple[int, ...]
    dict_iterator: Ints
    numeric: FeatureArrays
    nominal: FeatureArrays
    value_indexes: Ints  # for each nominal feature, a dictionary from value to index
    classes: int  # a dictionary {label type: {label: class index}}, or NULL_OBJECT to predict only


def _handle_call(buffer_address: int, arguments: int, argument_count: int) -> int:
    features, label = load_word(arguments), load_word(arguments + 8 * (argument_count - 1))
    return box_integer(_process_record(_unpack_buffer(buffer_address), features, label))


@inline_helper
def _process_record(buffer: RowBuffer, features: int, label: int) -> int:
    """Return the predicted class, NONE for a labelled record, or an error code."""
    arrays, row, class_index = buffer.arrays, buffer.labelled_count[0], NONE
    if row == len(buffer.order):
        return BUFFER_FULL
    if buffer.classes != NULL_OBJECT:
        class_index = _look_up_index(get_dict_item(buffer.classes, get_object_type(label)), label)
        if class_index == NONE:
            return UNSUPPORTED_RECORD
    if get_object_type(features) != buffer.builtin_type_ids[_DICT] or not _write_row(buffer, features, row):
        return UNSUPPORTED_RECORD
    arrays.labels[row] = class_index
    if class_index != NONE:
        buffer.labelled_count[0] += 1
        return NONE
    buffer.ends[0] = row + 1
    arguments = arrays, buffer.handles, buffer.order, buffer.cursors, buffer.ends
    if call_address(buffer.kernel_address, arguments):
        return NEEDS_CAPACITY
    buffer.cursors[0] = row
    return arrays.predictions[row]


@inline_helper
def _write_row(buffer: RowBuffer, features: int, row: int) -> bool:
    """Return whether the whole record was written. An unchanged row keeps its prediction."""
    arrays, feature_count = buffer.arrays, get_dict_size(features)
    numeric_values, nominal_indexes = arrays.numeric_values[row], arrays.nominal_indexes[row]
    previous_prediction, arrays.predictions[row], buffer.dict_iterator[0] = arrays.predictions[row], NONE, 0
    if feature_count > len(buffer.numeric.cached_indexes):
        return False
    is_unchanged = feature_count == len(numeric_values) + len(nominal_indexes)
    if not is_unchanged:
        numeric_values[:], nominal_indexes[:] = math.nan, NONE
    for position in range(feature_count):
        name, value = get_next_item(features, buffer.dict_iterator)
        # With exact builtin types, no Python code can run and modify the record.
        if get_object_type(name) != buffer.builtin_type_ids[_STR]:
            return False
        if get_object_type(value) in buffer.builtin_type_ids[_FIRST_NUMERIC:]:
            index, number = _find_feature_index(buffer.numeric, position, name), unbox_float(value)
            if index == NONE or abs(number) > MAX_MAGNITUDE:
                return False
            is_unchanged &= number == numeric_values[index]
            numeric_values[index] = number
        elif get_object_type(value) != buffer.builtin_type_ids[_STR]:
            return False
        else:
            index = _find_feature_index(buffer.nominal, position, name)
            value_index = NONE if index == NONE else _look_up_index(buffer.value_indexes[index], value)
            if value_index == NONE:
                return False
            is_unchanged &= value_index == nominal_indexes[index]
            nominal_indexes[index] = value_index
    if is_unchanged:
        arrays.predictions[row] = previous_prediction
    return True


@inline_helper
def _find_feature_index(features: FeatureArrays, position: int, name: int) -> int:
    """Consecutive records usually have identical key objects in the same order, which avoids a lookup."""
    index = features.cached_indexes[position]
    if index == NONE or features.names[index] != name:
        index = features.cached_indexes[position] = _look_up_index(features.indexes, name)
    return index


@inline_helper
def _look_up_index(indexes: int, key: int) -> int:
    index = NULL_OBJECT if indexes == NULL_OBJECT else get_dict_item(indexes, key)
    return NONE if index == NULL_OBJECT else unbox_integer(index)


def _create_example_buffer() -> RowBuffer:
    floats, ints = np.empty((0, 0)), np.empty(0, np.int64)
    codes, table = np.empty(0, np.int32), np.empty((0, 0), np.int32)
    arrays = LearnerArrays(floats, table, codes, codes, codes, codes, table, floats)
    features = FeatureArrays(0, ints, ints)
    return RowBuffer(
        0, arrays, ints, ints, ints, ints, ints, BUILTIN_TYPE_IDS, ints, features, features, ints, 0
    )


_unpack_buffer = build_unpacker(_create_example_buffer())


@cache
def get_row_writer() -> BuiltinKernel:
    """Once bound to a `RowBuffer`, the kernel takes features, and a label if the buffer has `classes`."""
    return BuiltinKernel(_handle_call)
