"""The inner loop of the neighbour search, in LLVM IR, because LLVM does not vectorize the plain loop."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANE_COUNT = 32

_INT16 = ir.IntType(16)
_ROW = ir.VectorType(_INT16, LANE_COUNT)
_BROADCAST_MASK = ir.VectorType(ir.IntType(32), LANE_COUNT)(None)


@intrinsic
def find_min_rows(_: Any, distances: Any, newest_row: Any, output: Any) -> Any:
    """Read `distances` as a ring buffer of rows of LANE_COUNT, and write each lane's argmin to `output`.

    Both arrays are uint16, and the row count must be a power of two. A tie goes to the newer row.
    """

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        source, target = (context.make_array(distances)(context, builder, array) for array in arguments[::2])
        rows, int64 = builder.bitcast(source.data, _ROW.as_pointer()), source.nitems.type
        row_count = builder.udiv(source.nitems, int64(LANE_COUNT))
        oldest_row, row_mask = builder.add(arguments[1], int64(1)), builder.sub(row_count, int64(1))
        minima, min_rows = (cgutils.alloca_once_value(builder, _ROW([fill] * LANE_COUNT)) for fill in (-1, 0))
        with cgutils.for_range(builder, row_count) as loop:
            row_index = builder.and_(builder.add(oldest_row, loop.index), row_mask)
            row = builder.load(builder.gep(rows, [row_index]), align=2)
            is_minimum = builder.icmp_unsigned("<=", row, builder.load(minima))
            indexes = builder.insert_element(_ROW(None), builder.trunc(row_index, _INT16), int64(0))
            indexes = builder.shuffle_vector(indexes, indexes, _BROADCAST_MASK)
            for pointer, candidate in ((minima, row), (min_rows, indexes)):
                builder.store(builder.select(is_minimum, candidate, builder.load(pointer)), pointer)
        builder.store(builder.load(min_rows), builder.bitcast(target.data, _ROW.as_pointer()), align=2)
        return context.get_dummy_value()

    return types.none(distances, types.int64, distances), generate_code
