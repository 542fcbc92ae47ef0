"""SIMD vectors of eight floats for kernels, with the arithmetic and comparison operators of NumPy arrays.

Experts or features lie along an array's last axis, so one operation processes eight of them. LLVM does not
vectorise such short loops well. Every operation is exactly rounded, so results do not depend on the CPU's
vector width. Either operand of a binary operation may be a scalar.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
APPROXIMATE_LOG_ERROR = 0.0035

Vector = Any  # for annotations: the type exists only in compiled code

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
_INDEX = ir.IntType(32)


def round_up_to_vectors(length: int) -> int:
    return -(-length // WIDTH) * WIDTH


class _VectorType(types.Type):
    pass


_vector, _mask = _VectorType("vector"), _VectorType("mask")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, value_type: Any) -> None:
        super().__init__(
            manager, value_type, _FLOATS if value_type == _vector else ir.VectorType(ir.IntType(1), WIDTH)
        )


def _make_constant(value_type: Any, value: float) -> Any:
    return ir.Constant(value_type, [value] * WIDTH)


def _shuffle_lanes(builder: Any, vector: Any, lane_indexes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, WIDTH), lane_indexes))


def _broadcast_scalar(context: Any, builder: Any, value_type: Any, value: Any) -> Any:
    if isinstance(value_type, _VectorType):
        return value
    number = context.cast(builder, value, value_type, types.float64)
    return _shuffle_lanes(
        builder, builder.insert_element(_make_constant(_FLOATS, 0.0), number, _INDEX(0)), [0] * WIDTH
    )


def _lower_vector_op(emit_ir: Callable[..., Any]) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = zip(signature.args, values, strict=True)
        return emit_ir(builder, *(_broadcast_scalar(context, builder, *operand) for operand in operands))

    return generate_code


def _define_operator(name: str, result: Any, emit_ir: Callable[..., Any]) -> None:
    def infer_type(left: Any, right: Any) -> Any:
        return result if isinstance(left, _VectorType) or isinstance(right, _VectorType) else None

    for function in filter(None, (getattr(operator, f"__{prefix}{name}__", None) for prefix in ("", "i"))):
        type_callable(function)(lambda _: infer_type)
        for pair in ((_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)):
            lower_builtin(function, *pair)(_lower_vector_op(emit_ir))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(_name, _vector, getattr(ir.IRBuilder, _instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define_operator(_name, _mask, lambda builder, x, y, symbol=_symbol: builder.fcmp_ordered(symbol, x, y))
for _name in ("and", "or"):
    _define_operator(_name, _mask, getattr(ir.IRBuilder, f"{_name}_"))


def _get_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array_type, index_type = signature.args[:2]
    indexes, index_types = [values[1]], [index_type]
    if isinstance(index_type, types.BaseTuple):
        indexes, index_types = cgutils.unpack_tuple(builder, values[1]), list(index_type)
    if len(indexes) != array_type.ndim or array_type.dtype != types.float64 or array_type.layout != "C":
        raise TypeError(
            f"expected a C-contiguous float64 array and one index per axis, got {array_type}, {index_type}"
        )
    indexes = [context.cast(builder, *pair, types.intp) for pair in zip(indexes, index_types, strict=True)]
    array = context.make_array(array_type)(context, builder, values[0])
    check_bounds = context.enable_boundscheck
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, indexes, boundscheck=check_bounds)
    return builder.bitcast(pointer, _FLOATS.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return `array[..., i : i + WIDTH]` for the `index` `(..., i)`."""
    return _vector(array, index), lambda *arguments: arguments[1].load(_get_address(*arguments), align=8)


@intrinsic
def load_or_nan(_: Any, array: Any, start: Any) -> Any:
    """Load from a 1-dimensional `array` of any length, with NaN in the lanes past its end."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row = context.make_array(signature.args[0])(context, builder, values[0])
        remaining = builder.sub(builder.extract_value(row.shape, 0), values[1])
        first_lane = builder.insert_element(_make_constant(_INTEGERS, 0), remaining, _INDEX(0))
        limits = _shuffle_lanes(builder, first_lane, [0] * WIDTH)
        is_inside = builder.icmp_signed("<", ir.Constant(_INTEGERS, list(range(WIDTH))), limits)
        arguments = (
            builder.gep(row.data, [values[1]]),
            _INDEX(8),
            is_inside,
            _make_constant(_FLOATS, math.nan),
        )
        function_type = ir.FunctionType(_FLOATS, [argument.type for argument in arguments])
        name = f"llvm.masked.load.v{WIDTH}f64.p0"
        return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments)

    return _vector(types.Array(types.float64, 1, "C"), types.intp), generate_code


def _lower_store(combine: Callable[..., Any]) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _get_address(context, builder, signature, values)
        vector = _broadcast_scalar(context, builder, signature.args[2], values[2])
        builder.store(combine(builder, builder.load(address, align=8), vector), address, align=8)
        return context.get_dummy_value()

    return generate_code


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    return types.none(array, index, value), _lower_store(lambda _, old, new: new)


@intrinsic
def add(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Add `value` to the vector that is stored at `index`."""
    return types.none(array, index, value), _lower_store(ir.IRBuilder.fadd)


@intrinsic
def full(_: Any, number: Any) -> Any:
    return _vector(number), _lower_vector_op(lambda _, vector: vector)


@intrinsic
def arange(_: Any, start: Any) -> Any:
    """Return the vector `start`, `start + 1`, and so on."""
    steps = ir.Constant(_FLOATS, [float(step) for step in range(WIDTH)])
    return _vector(start), _lower_vector_op(lambda builder, vector: builder.fadd(vector, steps))


@intrinsic
def where(_: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    return _vector(mask, if_true, if_false), _lower_vector_op(ir.IRBuilder.select)


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    return _vector(left, right), _lower_vector_op(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))


@intrinsic
def minimum(_: Any, left: Any, right: Any) -> Any:
    return _vector(left, right), _lower_vector_op(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))


@intrinsic
def any_lane(_: Any, mask: Any) -> Any:
    """Return whether any lane of `mask` is true."""
    bits = ir.IntType(WIDTH)
    return types.boolean(mask), _lower_vector_op(
        lambda b, x: b.icmp_unsigned("!=", b.bitcast(x, bits), bits(0))
    )


@intrinsic
def get_lane(_: Any, vector: Any, index: Any) -> Any:
    return types.float64(vector, types.intp), lambda _, builder, __, values: builder.extract_element(*values)


@intrinsic
def sum_lanes(_: Any, vector: Any) -> Any:
    """Return the sum of the lanes, added pairwise in a fixed order."""

    def emit_ir(builder: Any, sums: Any) -> Any:
        for distance in (4, 2, 1):
            sums = builder.fadd(sums, _shuffle_lanes(builder, sums, [i ^ distance for i in range(WIDTH)]))
        return builder.extract_element(sums, _INDEX(0))

    return types.float64(vector), _lower_vector_op(emit_ir)


def _split_exponent(builder: Any, x: Any) -> tuple[Any, Any]:
    """Return k log 2 and m, where x = 2^k * m and m is within a factor of sqrt(2) of 1."""
    bits, shift = builder.bitcast(x, _INTEGERS), _make_constant(_INTEGERS, 52)
    k = builder.ashr(
        builder.sub(bits, builder.bitcast(_make_constant(_FLOATS, math.sqrt(0.5)), _INTEGERS)), shift
    )
    exponent_log = builder.sitofp(builder.trunc(k, ir.VectorType(_INDEX, WIDTH)), _FLOATS)
    m = builder.bitcast(builder.sub(bits, builder.shl(k, shift)), _FLOATS)
    return builder.fmul(exponent_log, _make_constant(_FLOATS, math.log(2))), m


def _evaluate_polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Horner's method. `coefficients` starts with the highest power."""
    value = _make_constant(_FLOATS, coefficients[0])
    for coefficient in coefficients[1:]:
        value = builder.fadd(builder.fmul(value, x), _make_constant(_FLOATS, coefficient))
    return value


@intrinsic
def log(_: Any, vector: Any) -> Any:
    """Return the natural logarithm of positive, normal numbers, within 1e-13. libm has only a scalar one."""

    def emit_ir(builder: Any, x: Any) -> Any:
        (exponent_log, m), one = _split_exponent(builder, x), _make_constant(_FLOATS, 1.0)
        s = builder.fdiv(builder.fsub(m, one), builder.fadd(m, one))  # log m = 2 atanh s
        series = _evaluate_polynomial(builder, builder.fmul(s, s), [2 / odd for odd in range(15, 0, -2)])
        return builder.fadd(exponent_log, builder.fmul(s, series))

    return _vector(vector), _lower_vector_op(emit_ir)


@intrinsic
def approximate_log(_: Any, vector: Any) -> Any:
    """Return `log` within APPROXIMATE_LOG_ERROR, in a quarter of the time."""

    def emit_ir(builder: Any, x: Any) -> Any:
        exponent_log, m = _split_exponent(builder, x)
        return builder.fadd(exponent_log, _evaluate_polynomial(builder, m, [-0.47811, 1.98481, -1.50757]))

    return _vector(vector), _lower_vector_op(emit_ir)
