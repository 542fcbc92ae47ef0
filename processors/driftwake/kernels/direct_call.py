"""Low-overhead kernel calls, for callers that process one record at a time.

Numba unboxes every argument on every call, which for a dozen arrays costs more than learning a record. Here
the arguments are packed once and bound to a built-in function.
"""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numba import typeof, types
from numba.core import cgutils
from numba.extending import intrinsic

from driftwake.core.jit import jit_kernel

_BYTES_DATA_OFFSET = bytes.__basicsize__ - 1
_METH_FASTCALL = 0x80


class _PackedArguments(bytes):
    """Nested tuples of arrays and integers, in the memory layout that compiled code uses."""

    references: tuple[Any, ...]

    def __new__(cls, value: tuple[Any, ...], *references: Any) -> Self:
        packed = super().__new__(cls, np.fromiter(_iterate_words(value), np.int64).tobytes())
        packed.references = value, *references  # prevents garbage collection of the addressed memory
        return packed


def _iterate_words(value: Any) -> Iterator[int]:
    if isinstance(value, tuple):
        for element in value:
            yield from _iterate_words(element)
    elif isinstance(value, np.ndarray):
        owners = 0, 0  # null `meminfo` and `parent`: no reference counting
        yield from (*owners, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides)
    else:
        yield value


class BuiltinKernel(ctypes.Structure):
    """A kernel exposed as a METH_FASTCALL built-in function, which holds the GIL.

    The kernel takes the `id` of a packed value, the address of its arguments' ids, and their count. It
    returns the `id` of a new object.
    """

    _fields_ = (  # a PyMethodDef
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )

    def __init__(self, function: Any) -> None:
        dispatcher = jit_kernel(function, no_cfunc_wrapper=False)
        argument_types = (types.int64,) * 3
        dispatcher.compile(argument_types)
        self._compiled = compiled = dispatcher.overloads[argument_types]
        address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_cfunc_wrapper_name)
        super().__init__(function.__name__.encode(), address, _METH_FASTCALL, None)

    def bind_arguments(self, value: tuple[Any, ...], *references: Any) -> Callable[..., Any]:
        """Return a function bound to `value`. `references` are the objects whose addresses it contains."""
        prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
        create_function = prototype(("PyCFunction_NewEx", ctypes.pythonapi))
        return create_function(ctypes.addressof(self), _PackedArguments(value, self, *references), None)


def build_unpacker(example: tuple[Any, ...]) -> Any:
    """Build an intrinsic that loads a packed value, of the same type as `example`, from its `id`."""
    value_type = typeof(example)

    def generate_code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        contents = builder.add(values[0], values[0].type(_BYTES_DATA_OFFSET))
        pointer_type = context.get_value_type(value_type).as_pointer()
        return builder.load(builder.inttoptr(contents, pointer_type), align=8)

    return intrinsic(lambda _, packed: (value_type(types.int64), generate_code))


@intrinsic
def call_address(_: Any, address: Any, arguments: Any) -> Any:
    """Call an address from `Kernel.get_address`, so that one compiled caller serves every learner."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, argument_types = context.call_conv, list(signature.args[1])
        function_type = convention.get_function_type(types.int64, argument_types)
        function = builder.inttoptr(values[0], function_type.as_pointer())
        call_arguments = cgutils.unpack_tuple(builder, values[1])
        return convention.call_function(builder, function, types.int64, argument_types, call_arguments)[1]

    return types.int64(types.int64, arguments), generate_code
