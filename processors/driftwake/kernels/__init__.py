"""Compiles classes whose state is one flat buffer.

A `State` declares variables and methods, a `Buffer` holds one model's variables, and a `Kernel` runs the
State's `process_rows` method over the rows of many models.
"""

from driftwake.kernels.buffer import Buffer
from driftwake.kernels.indexing import to_unsigned_index
from driftwake.kernels.inlining import inline_helper
from driftwake.kernels.kernel import Kernel, RowGroups
from driftwake.kernels.scalars import read_scalars
from driftwake.kernels.state import (
    Floats,
    Ints,
    State,
    declare_capacity,
    declare_float,
    declare_float_array,
    declare_int,
    declare_int_array,
    declare_simd_array,
    declare_transposed,
    exclude_from_digest,
)

__all__ = [
    "Buffer",
    "Floats",
    "Ints",
    "Kernel",
    "RowGroups",
    "State",
    "declare_capacity",
    "declare_float",
    "declare_float_array",
    "declare_int",
    "declare_int_array",
    "declare_simd_array",
    "declare_transposed",
    "exclude_from_digest",
    "inline_helper",
    "read_scalars",
    "to_unsigned_index",
]
