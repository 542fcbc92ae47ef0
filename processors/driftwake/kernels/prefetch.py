"""Prefetches the buffers of the next models into the CPU cache.

With thousands of keys each model has a row or two in a batch, and a kernel would mostly wait for memory.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from driftwake.kernels.inlining import inline_helper
from driftwake.kernels.state import Ints

_CACHE_LINE_BYTES = 64
_MAX_WORDS = 512  # a larger model does enough work per row to hide the memory latency
_HANDLE_DISTANCE, _BUFFER_DISTANCE = 8, 2


@inline_helper
def prefetch_next_buffers(handles: Ints, model: int) -> None:
    if model + _HANDLE_DISTANCE < len(handles):
        prefetch_address(handles[model + _HANDLE_DISTANCE])
    if model + _BUFFER_DISTANCE < len(handles):
        handle = handles[model + _BUFFER_DISTANCE]
        start = load_word(handle + 8)
        for address in range(start, start + 8 * min(load_word(handle + 16), _MAX_WORDS), _CACHE_LINE_BYTES):
            prefetch_address(address)


@intrinsic
def load_word(_: Any, address: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(builder.inttoptr(values[0], ir.IntType(64).as_pointer()))

    return types.int64(types.int64), generate_code


@intrinsic
def prefetch_address(_: Any, address: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flag = cgutils.int32_t
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        read_access, max_locality, data_cache = flag(0), flag(3), flag(1)
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        pointer = builder.inttoptr(values[0], cgutils.voidptr_t)
        builder.call(function, [pointer, read_access, max_locality, data_cache])
        return context.get_dummy_value()

    return types.none(types.int64), generate_code
