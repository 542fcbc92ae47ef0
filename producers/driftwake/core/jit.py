"""Numba compilation options and the on-disk kernel cache."""

import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import llvmlite
import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.extending import register_jitable
from platformdirs import user_cache_path

from driftwake.core.fingerprint import compute_fingerprint

# Without reference counting and calls, a helper is as fast as the same code written inline.
_KERNEL_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
FORCE_INLINE_OPTIONS = {**_KERNEL_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}


def jit_helper(function: Any) -> Any:
    """Make `function` callable from kernels, which inline it."""
    return register_jitable(**FORCE_INLINE_OPTIONS)(function)


def jit_kernel(function: Any, **options: bool) -> Any:
    """Compile `function` on first use. It runs without the GIL and must not allocate."""
    dispatcher = numba.njit(nogil=True, **_KERNEL_OPTIONS | options)(function)
    dispatcher._cache = _KernelCache(function, repr((FORCE_INLINE_OPTIONS, options)))
    return dispatcher


class _KernelCache(NullCache):
    """Stores machine code in one file per fingerprint and signature.

    Numba's own cache tracks only the kernel's file, and imports the whole compiler to load an entry, which
    takes half of a short run. Skipping that import is safe because kernels do not use Numba's runtime.
    """

    def __init__(self, function: Any, options: str) -> None:
        self._function, self._name, self._options = function, function.__qualname__, options

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the cached result, or None. Numba calls this before every compilation."""
        versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
        target = context.codegen().magic_tuple(), numba.config.BOUNDSCHECK, self._options
        fingerprint = compute_fingerprint(self._function, tuple(signature), versions, target)
        # Cached functions that share a name can resolve to each other's machine code (numba issue 10486).
        self._function.__qualname__ = f"{self._name}_{fingerprint}"
        # An entry cannot be loaded if it names a module that is not importable, such as one made by `exec`.
        with suppress(OSError, EOFError, ImportError, pickle.UnpicklingError):
            return CompileResult._rebuild(context, *pickle.loads(self._get_path().read_bytes()))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # the code contains addresses of this process
            return
        path, data = self._get_path(), serialize.dumps(result._reduce())
        with suppress(OSError):  # without a writable directory, every start compiles
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary_path = path.with_suffix(f".{uuid4().hex}")
            temporary_path.write_bytes(data)
            temporary_path.replace(path)

    def _get_path(self) -> Path:
        directory = Path(numba.config.CACHE_DIR or user_cache_path("driftwake"), "kernels")
        return directory / f"{self._function.__qualname__.rpartition('.')[2]}.nbc"
