"""One model's variables in one flat array of 8-byte words, grown on demand."""

import ctypes
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from driftwake.kernels.layout import BufferLayout, Sizes, get_capacity_offsets, get_layout
from driftwake.kernels.simd import WIDTH
from driftwake.kernels.state import Ints, State

_MAX_CACHED_COPY_WORDS = 2048  # keyed models grow through the same small layouts, so their copies are cached


class Buffer:
    """Kernels access a buffer through `handle`, an address that stays valid while the Buffer exists."""

    __slots__ = ("_addresses", "_words", "handle", "layout", "sizes", "state")

    def __init__(self, state: State, sizes: Sizes) -> None:
        self.state = state
        self.sizes = sizes
        self._addresses = _Addresses()
        self.handle = ctypes.addressof(self._addresses)
        self._allocate_words(get_layout(state, sizes, (0,) * len(get_capacity_offsets(state))))

    def __getitem__(self, path: str) -> NDArray[Any]:
        """Return a view of one variable, valid until the buffer next grows. A scalar is 0-dimensional."""
        slot = self.layout.slots[path]
        return self._words[slot.span].view(slot.variable.dtype).reshape(slot.shape)

    def ensure_capacity(self, sizes: Sizes | None = None) -> None:
        """Grow to fit `sizes` and the capacities that the kernel has requested."""
        self.sizes = sizes or self.sizes
        old, new, words = self.layout, _get_requested_layout(self.state, self.sizes, self._words), self._words
        if new is not old:
            self._allocate_words(new)
            if new.word_count < _MAX_CACHED_COPY_WORDS:
                sources, targets = _get_copy_indexes(old, new)
                self._words[targets] = words[sources]
            else:
                _copy_variables(old, words, new, self._words)

    def clear_scratch(self) -> None:
        self._words[self.layout.saved_word_count :] = 0

    def iterate_digest_chunks(self) -> Iterator[bytes]:
        """Yield the indexes and values of nonzero elements, which do not depend on unused capacity."""
        for path, slot in self.layout.slots.items():
            variable = slot.variable
            if variable.is_hashed and not variable.scratch and variable.initial_capacity is None:
                values = np.atleast_1d(variable.transpose_values(self[path], variable.hashed_dimensions))
                indexes = np.nonzero(values)
                yield len(indexes[0]).to_bytes(8, "little")
                yield np.array(indexes).tobytes()
                yield values[indexes].tobytes()

    def to_bytes(self) -> bytes:
        return self._words[: self.layout.saved_word_count].tobytes()

    @classmethod
    def from_bytes(cls, state: State, sizes: Sizes, data: bytes) -> Self:
        """Raise ValueError if `data` would make a kernel access memory outside its arrays."""
        words = np.frombuffer(data, "<i8")
        try:
            layout = _get_requested_layout(state, sizes, words)
        except IndexError, OverflowError:
            raise ValueError("state buffer has a missing or oversized capacity") from None
        if len(words) != layout.saved_word_count:
            raise ValueError(f"state buffer has {len(words)} words, expected {layout.saved_word_count}")
        offsets, max_values = layout.bounds
        if (words[offsets].view(np.uint64) > max_values.view(np.uint64)).any():
            raise ValueError("state buffer has an index that is out of range")
        buffer = cls(state, sizes)
        buffer._allocate_words(layout)
        buffer._words[: len(words)] = words
        return buffer

    def convert_to(self, state: State) -> Self:
        """Return a buffer of `state`, with as much as fits of each saved variable that both schemas have.

        Axes are matched by name. A variable that only `state` has is zero.
        """
        new, old = type(self)(state, self.sizes), self.layout.slots
        for path in get_capacity_offsets(state).keys() & get_capacity_offsets(self.state):
            new[path][()] = max(self[path], old[path].variable.initial_capacity or 0)
        new.ensure_capacity()
        for path, slot in new.layout.slots.items():
            if path in old and not slot.variable.scratch and slot.variable.initial_capacity is None:
                values = old[path].variable.transpose_values(self[path], slot.variable.dimensions)
                region = tuple(map(slice, map(min, values.shape, slot.shape, strict=False)))
                new[path][region] = values[region]
        return new

    def _allocate_words(self, layout: BufferLayout) -> None:
        # A vector that straddles two cache lines costs two loads.
        block = np.zeros(layout.word_count + WIDTH, np.int64)
        address = ctypes.addressof(ctypes.c_char.from_buffer(block.data))
        padding = -address // 8 % WIDTH
        self._words: Ints = block[padding : padding + layout.word_count]
        self.layout = layout
        self._addresses[:] = [layout.address, address + 8 * padding, layout.word_count]


_Addresses = ctypes.c_int64 * 3  # layout table address, data address, word count


def _get_requested_layout(state: State, sizes: Sizes, words: Ints) -> BufferLayout:
    capacities = [int(words[offset]) for offset in get_capacity_offsets(state).values()]
    return get_layout(state, sizes, tuple(capacities))


def _copy_variables(old: BufferLayout, source: Ints, new: BufferLayout, target: Ints) -> None:
    """Copy each saved array to the lowest indexes of its enlarged array."""
    for old_span, old_shape, new_span, new_shape, region in _plan_copies(old, new):
        if region:
            target[new_span].reshape(new_shape)[region] = source[old_span].reshape(old_shape)
        else:
            target[new_span.start : new_span.start + old_span.stop - old_span.start] = source[old_span]


@lru_cache(maxsize=256)
def _plan_copies(old: BufferLayout, new: BufferLayout) -> list[tuple[Any, ...]]:
    """List each array's old and new span and shape, and its target region (False if contiguous)."""
    pairs = ((slot, new.slots[path]) for path, slot in old.slots.items() if not slot.variable.scratch)
    return [
        (a.span, a.shape, b.span, b.shape, a.shape[1:] != b.shape[1:] and tuple(map(slice, a.shape)))
        for a, b in pairs
    ]


@lru_cache(maxsize=1024)
def _get_copy_indexes(old: BufferLayout, new: BufferLayout) -> tuple[Ints, Ints]:
    """Return the source and target offset of each word that `_copy_variables` copies."""
    origins = np.full(new.word_count, -1)
    _copy_variables(old, np.arange(old.word_count), new, origins)
    targets = np.flatnonzero(origins >= 0)
    return origins[targets], targets
