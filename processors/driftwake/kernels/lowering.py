"""Numba's representation of a State: one pointer into the layout's table, and one to the buffer.

A State's type includes the types of its parts, so a call on a part is resolved at compile time and inlined,
and one ensemble class serves every base learner. Numba's jitclass can be neither cached nor stored in a flat
buffer.
"""

import inspect
from functools import cache
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.typing import signature
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr
from numba.extending import intrinsic, models, register_model
lazy from numba.np.arrayobj import populate_array  # slow to import, and needed only to compile

from driftwake.core.fingerprint import compute_fingerprint
from driftwake.kernels.inlining import INLINE_OPTIONS, InlineOnlyCompiler
from driftwake.kernels.state import State, Variable, iterate_members

_WORD = ir.IntType(64)
_POINTER = _WORD.as_pointer()


class StateType(types.Type):
    def __init__(self, state: State) -> None:
        self.cls = type(state)
        # Each member's table index, Numba type, and `fixed_shape` (None unless it is a variable).
        self.members: dict[str, tuple[int, Any, Any]] = {}
        self.entry_count = 0
        for name, member in iterate_members(state):
            member_type, entry_count = _get_member_type(member)
            fixed_shape = member.fixed_shape if isinstance(member, Variable) else None
            self.members[name] = (self.entry_count, member_type, fixed_shape)
            self.entry_count += entry_count
        # The fingerprint distinguishes a redefined class, both in this process and in the kernel cache.
        self.description = f"{self.cls.__name__}:{_get_fingerprint(self.cls)}{self.members}"
        part_names = (part.name for _, part, _ in self.members.values() if isinstance(part, StateType))
        super().__init__("_".join([self.cls.__name__, *part_names]))

    @property
    def key(self) -> str:
        return self.description

    def __repr__(self) -> str:
        return self.description


@cache
def _get_fingerprint(cls: type) -> str:
    return compute_fingerprint(cls, InlineOnlyCompiler)


def _get_member_type(member: Any) -> tuple[Any, int]:
    if isinstance(member, State):
        part = StateType(member)
        return part, part.entry_count
    if isinstance(member, Variable):
        dtype, rank = getattr(types, member.dtype), len(member.dimensions)
        return (types.Array(dtype, rank, "C") if rank else dtype), 1 + rank
    return (types.float64 if isinstance(member, float) else types.int64), 1


@register_model(StateType)
class _StateModel(models.StructModel):
    def __init__(self, manager: Any, state_type: StateType) -> None:
        pointer = types.CPointer(types.int64)
        super().__init__(manager, state_type, [("table", pointer), ("words", pointer)])


def build_state_accessor(state_type: StateType) -> Any:
    """Build an intrinsic that converts a buffer's handle to the `self` of the State's methods."""

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        addresses = builder.inttoptr(arguments[0], _POINTER)
        words = (builder.load(_offset_pointer(builder, addresses, index)) for index in (0, 1))
        return cgutils.make_anonymous_struct(builder, [builder.inttoptr(word, _POINTER) for word in words])

    return intrinsic(lambda _, handle: (state_type(types.int64), generate_code))


@infer_getattr
class _StateAttributes(AttributeTemplate):
    key = StateType

    def generic_resolve(self, state_type: StateType, name: str) -> Any:
        if name in state_type.members:
            return state_type.members[name][1]
        if inspect.isfunction(function := getattr(state_type.cls, name, None)):
            return types.BoundFunction(_build_method_template(function), state_type)
        return None


@cache
def _build_method_template(function: Any) -> type:
    compiled = njit(**INLINE_OPTIONS)(function)

    class MethodTemplate(AbstractTemplate):
        key = (StateType, function)

        def generic(self, args: Any, kwargs: Any) -> Any:
            # One specialisation serves integers of every width, and literals.
            widened = [types.int64 if isinstance(t, types.Integer) else types.unliteral(t) for t in args]
            resolved = types.Dispatcher(compiled).get_call_type(self.context, (self.this, *widened), kwargs)
            return signature(resolved.return_type, *resolved.args[1:], recvr=self.this)

    @lower_builtin(MethodTemplate.key, StateType, types.VarArg(types.Any))
    def lower_call(context: Any, builder: Any, call_signature: Any, arguments: Any) -> Any:
        return context.get_function(types.Dispatcher(compiled), call_signature)(builder, arguments)

    return MethodTemplate


@lower_getattr_generic(StateType)
def _lower_getattr(context: Any, builder: Any, state_type: StateType, value: Any, name: str) -> Any:
    index, member, fixed_shape = state_type.members[name]
    if isinstance(member, StateType):
        part_table = _offset_pointer(builder, builder.extract_value(value, 0), index)
        return builder.insert_value(value, part_table, 0)
    if fixed_shape is None:
        return builder.bitcast(_load_table_entry(builder, value, index), context.get_value_type(member))
    if not isinstance(member, types.Array):
        return builder.load(_get_address(context, builder, value, index, member))
    sizes = enumerate(fixed_shape, index + 1)
    shape = [_WORD(size) if size else _load_table_entry(builder, value, entry) for entry, size in sizes]
    strides = [_WORD(8)]
    for size in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], size))
    array = context.make_array(member)(context, builder)
    data = _get_address(context, builder, value, index, member.dtype)
    populate_array(array, data=data, shape=shape, strides=strides, itemsize=_WORD(8), meminfo=None)
    return array._getvalue()


@lower_setattr_generic(StateType)
def _lower_setattr(context: Any, builder: Any, call_signature: Any, arguments: Any, name: str) -> None:
    index, member, fixed_shape = call_signature.args[0].members[name]
    if fixed_shape != ():
        raise TypeError(f"cannot assign to {name}: it is not a scalar variable")
    value = context.cast(builder, arguments[1], call_signature.args[1], member)
    builder.store(value, _get_address(context, builder, arguments[0], index, member))


def _offset_pointer(builder: Any, pointer: Any, index: int) -> Any:
    return builder.gep(pointer, [_WORD(index)], inbounds=True)


def _load_table_entry(builder: Any, state: Any, index: int) -> Any:
    entry = builder.load(_offset_pointer(builder, builder.extract_value(state, 0), index))
    entry.set_metadata("invariant.load", builder.module.add_metadata([]))  # allows hoisting out of loops
    return entry


def _get_address(context: Any, builder: Any, state: Any, index: int, dtype: Any) -> Any:
    offset = _load_table_entry(builder, state, index)
    word = builder.gep(builder.extract_value(state, 1), [offset], inbounds=True)
    return builder.bitcast(word, context.get_value_type(dtype).as_pointer())
