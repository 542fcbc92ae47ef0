"""Access to Python dictionaries and numbers from a kernel that holds the GIL.

An object is passed as its `id`, and the caller must hold a reference to it. No function here leaves a Python
exception set.
"""

import math

import numpy as np
from numba import types

from driftwake.kernels.inlining import inline_helper
from driftwake.kernels.prefetch import load_word
from driftwake.kernels.state import Ints

NULL_OBJECT = 0

_TYPE_OFFSET = object.__basicsize__ - 8  # the last word of every object's header

get_dict_size = types.ExternalFunction("PyDict_Size", types.int64(types.int64))
unbox_integer = types.ExternalFunction("PyLong_AsSsize_t", types.int64(types.int64))
box_integer = types.ExternalFunction("PyLong_FromSsize_t", types.int64(types.int64))

_dict_get_item = types.ExternalFunction("PyDict_GetItemWithError", types.int64(types.int64, types.int64))
_dict_next = types.ExternalFunction("PyDict_Next", types.int32(*[types.int64] * 4))
_as_float = types.ExternalFunction("PyFloat_AsDouble", types.float64(types.int64))
_get_error = types.ExternalFunction("PyErr_Occurred", types.int64())
_clear_error = types.ExternalFunction("PyErr_Clear", types.void())


@inline_helper
def get_object_type(value: int) -> int:
    return load_word(value + _TYPE_OFFSET)


@inline_helper
def get_dict_item(dictionary: int, key: int) -> int:
    """Return the value of `key`, or NULL_OBJECT."""
    value = _dict_get_item(dictionary, key)
    if value == NULL_OBJECT:
        _clear_error()  # raised by an unhashable key
    return value


@inline_helper
def get_next_item(dictionary: int, cursor: Ints) -> tuple[int, int]:
    """Return the next key and value. `cursor` has three elements; set the first to 0 to start iterating."""
    address = np.int64(cursor.ctypes.data)
    _dict_next(dictionary, address, address + 8, address + 16)
    return cursor[1], cursor[2]


@inline_helper
def unbox_float(number: int) -> float:
    """Return `number` as a float, or infinity if it is an integer that overflows."""
    value = _as_float(number)
    if value == -1 and _get_error():
        _clear_error()
        return math.inf
    return value
