"""How a kernel class declares its parameters, variables and parts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any, ClassVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from driftwake.kernels.simd import round_up_to_vectors

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

Dimension = str | int


@dataclass(frozen=True)
class Variable:
    """A scalar or an array of 8-byte numbers. It is initialised to zero, and zero-filled when it grows."""

    dtype: str
    dimensions: tuple[Dimension, ...] = ()
    padded: bool = False  # the last axis is padded to a multiple of the SIMD width
    scratch: bool = False  # valid for one record; never saved or hashed
    below: str | None = None  # names of sizes that bound the values; checked on load, never in kernels
    at_most: str | None = None
    initial_capacity: int | None = None
    hashed_dimensions: tuple[Dimension, ...] = ()  # the axis order for digests, if it differs
    is_hashed: bool = True

    @property
    def fixed_shape(self) -> tuple[int | None, ...]:
        """The size of each axis if it is known at compile time, else None."""
        sizes = [size if isinstance(size, int) else None for size in self.dimensions]
        if self.padded and sizes[-1]:
            sizes[-1] = round_up_to_vectors(sizes[-1])
        return tuple(sizes)

    def transpose_values(self, values: NDArray[Any], dimensions: tuple[Dimension, ...]) -> NDArray[Any]:
        """Return `values` with axes in the order of `dimensions`, or unchanged if those are other axes."""
        is_reordering = dimensions != self.dimensions and set(dimensions) == set(self.dimensions)
        return values.transpose([*map(self.dimensions.index, dimensions)]) if is_reordering else values


class State(msgspec.Struct, frozen=True):
    """A class whose methods Numba compiles, with `self` bound to one model's buffer.

    In Python an instance is only a schema. Its members are:

    - parameters: annotated fields and properties that hold a number, read-only in methods;
    - parts: fields, attributes and properties that hold another State;
    - variables: attributes created by the `declare_*` functions.

    A dimension is a number or the name of a size: one from `derive_sizes`, or an integer parameter or
    capacity of this class or an enclosing one. Methods must not allocate, and take positional arguments only.
    Zero means empty: results must not depend on the unused capacity of an array.

    Buffers and digests list variables and parts in the order of their stored names. A member's stored name is
    its attribute name unless `stored_names` maps it to another, so a renamed member needs an entry there.
    """

    stored_names: ClassVar[Mapping[str, str]] = {}  # merged with those of the base classes

    def derive_sizes(self, sizes: Mapping[str, int]) -> Mapping[str, int]:
        """Return additional named sizes, computed from `sizes`. Runs in Python."""
        return {}


def iterate_members(state: State) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each parameter, part and variable, in the order of their stored names."""
    for name in get_stored_names(type(state)):
        if isinstance(value := getattr(state, name), int | float | State | Variable):
            yield name, value


@lru_cache(maxsize=256)
def list_parts(state: State, prefix: str = "") -> list[tuple[str, State]]:
    """List `state` and all its nested parts, each with the prefix of its variables' dotted paths."""
    children = ((name, member) for name, member in iterate_members(state) if isinstance(member, State))
    return [(prefix, state), *[*list_parts(child, f"{prefix}{name}.") for name, child in children]]


@cache
def get_stored_names(cls: type[State]) -> dict[str, str]:
    """Map each public attribute of `cls` to its stored name, sorted by stored name."""
    names = {name: name for name in dir(cls) if not name.startswith("_")}
    for base in reversed(cls.__mro__):
        names |= vars(base).get("stored_names", {})
    return dict(sorted(names.items(), key=itemgetter(1)))


def declare_float(*, scratch: bool = False) -> Any:
    return Variable("float64", scratch=scratch)


def declare_int(*, scratch: bool = False, below: str | None = None, at_most: str | None = None) -> Any:
    return Variable("int64", scratch=scratch, below=below, at_most=at_most)


def declare_float_array(*dimensions: Dimension, scratch: bool = False) -> Any:
    return Variable("float64", dimensions, scratch=scratch)


def declare_int_array(
    *dimensions: Dimension,
    padded: bool = False,
    scratch: bool = False,
    below: str | None = None,
    at_most: str | None = None,
) -> Any:
    """An array that holds indexes or loop bounds must name its limit in `below` or `at_most`."""
    return Variable("int64", dimensions, padded=padded, scratch=scratch, below=below, at_most=at_most)


def declare_simd_array(*dimensions: Dimension, scratch: bool = False) -> Any:
    """Declare floats for `simd.load` and `simd.store`, with the last axis padded to a multiple of WIDTH."""
    return Variable("float64", dimensions, padded=True, scratch=scratch)


def declare_transposed(original: Variable, *dimensions: Dimension, padded: bool = False) -> Any:
    """Declare `original` with its axes in the order of `dimensions`. Both give the same digest."""
    return replace(original, dimensions=dimensions, padded=padded, hashed_dimensions=original.dimensions)


def exclude_from_digest(variable: Variable) -> Any:
    """Save `variable` but do not hash it, so that adding it leaves the digests of stored models unchanged."""
    return replace(variable, is_hashed=False)


def declare_capacity(initial: int) -> Any:
    """Declare a size that grows on demand: a method assigns the requested size, then stops its kernel.

    The value is only the request. Read the allocated size from the shape of an array.
    """
    return Variable("int64", initial_capacity=initial)
