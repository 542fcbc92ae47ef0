"""Compiles a function to LLVM IR only, because every caller inlines it.

By default Numba optimises it and emits machine code, and repeats both at each level of callers.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import register_jitable

from driftwake.core.jit import FORCE_INLINE_OPTIONS


class InlineOnlyCompiler(Compiler):
    """A `pipeline_class` for functions that Python never calls."""

    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx
        self.state.flags.no_compile = True
        self.state.library = _UnoptimizedLibrary(context.codegen(), function.__qualname__)
        result = super().compile_extra(function)
        # Numba looks a function up by its entry point, so supply a unique built-in that is never called.
        key = object().__sizeof__
        context.insert_user_function(key, result.fndesc, [result.library])
        return result._replace(entry_point=key)


class _UnoptimizedLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


INLINE_OPTIONS = {**FORCE_INLINE_OPTIONS, "pipeline_class": InlineOnlyCompiler}


def inline_helper(function: Any) -> Any:
    """Make `function` callable from compiled code, without generating machine code of its own.

    Use this for helpers of State methods, whose deep call chains compile slowly otherwise. Use
    `core.jit.jit_helper` for helpers of a `jit_kernel` function, and in packages below `kernels`.
    """
    return register_jitable(**INLINE_OPTIONS)(function)
