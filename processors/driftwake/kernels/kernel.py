"""Runs a State's `process_rows` method over the rows of many models, in one call that releases the GIL."""

import logging
from collections.abc import Callable
from functools import cache, lru_cache
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
from numba import typeof
from numba.core import event

from driftwake.core.jit import jit_kernel
from driftwake.kernels.lowering import StateType, build_state_accessor
from driftwake.kernels.prefetch import prefetch_next_buffers
from driftwake.kernels.state import Ints, State

log = logging.getLogger(__name__)

_get_state_type = lru_cache(maxsize=1024)(StateType)

_access_state: Any = None  # bound per State type, in each dispatcher's own copy of the globals


class RowGroups(NamedTuple):
    """Model `m` has the rows `order[starts[m]:ends[m]]`."""

    order: Ints
    starts: Ints
    ends: Ints


class Kernel:
    """Calls the State's `process_rows(io, rows)`, which takes `rows` in order and returns the count done.

    It stops early when it needs Python, for example to grow its buffer.
    """

    def __init__(self, state: State) -> None:
        self._dispatcher = _build_dispatcher(_get_state_type(state))

    def __call__(
        self, io: Any, handles: Ints, groups: RowGroups, on_stop: Callable[[int, int], None] | None = None
    ) -> None:
        """If a model stops early, call `on_stop(model, row)` and then retry from that row."""
        cursors = groups.starts.copy()
        while self._call_dispatcher(io, handles, groups.order, cursors, groups.ends):
            assert on_stop, "the kernel stopped early, but on_stop is None"
            for model in np.flatnonzero(cursors < groups.ends).tolist():
                on_stop(model, int(groups.order[cursors[model]]))

    def bind_single_row(self, io: Any, handle: int) -> Callable[[], None]:
        """Return a low-overhead function that runs one model on row 0. The model must never stop early."""
        cursors = np.zeros(1, np.int64)
        arguments = io, np.array([handle]), np.arange(1), cursors, np.zeros(1, np.int64)
        entry_point, cursor = self._compile_overload(*arguments).entry_point, cursors.data
        arguments[-1][0] = 1

        def run_row() -> None:
            cursor[0] = 0
            entry_point(*arguments)  # bypasses Numba's type dispatch

        return run_row

    def get_address(self, *arguments: Any) -> int:
        """Return the address for `call_address`, given example io, handles, order, cursors and ends."""
        compiled = self._compile_overload(*arguments)
        return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)

    def _compile_overload(self, *arguments: Any) -> Any:
        """`cursors` must equal `ends`, so that no row is processed."""
        self._call_dispatcher(*arguments)
        return self._dispatcher.overloads[tuple(map(typeof, arguments))]

    def _call_dispatcher(self, *arguments: Any) -> int:
        if self._dispatcher.overloads:
            return self._dispatcher(*arguments)
        with event.install_listener("numba:compile", _CompileLogger()):
            return self._dispatcher(*arguments)


def _run_models(io: Any, handles: Ints, order: Ints, cursors: Ints, ends: Ints) -> int:
    stopped_count = 0
    for model in range(len(handles)):
        if cursors[model] < ends[model]:
            prefetch_next_buffers(handles, model)
            cursors[model] += _access_state(handles[model]).process_rows(
                io, order[cursors[model] : ends[model]]
            )
            stopped_count += cursors[model] < ends[model]
    return stopped_count


@cache
def _build_dispatcher(state_type: StateType) -> Any:
    namespace = globals() | {"_access_state": build_state_accessor(state_type)}
    function = FunctionType(_run_models.__code__, namespace)
    function.__qualname__ = state_type.cls.__name__
    return jit_kernel(function)


class _CompileLogger(event.Listener):
    def on_start(self, _: Any) -> None:
        _log_compilation_once()

    def on_end(self, _: Any) -> None:
        pass


@cache
def _log_compilation_once() -> None:
    log.info("Compiling kernels for this machine. This takes some seconds; the result is cached.")
