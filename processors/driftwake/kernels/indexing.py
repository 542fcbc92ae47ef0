"""Faster indexing for inner loops."""

from driftwake.kernels.inlining import inline_helper

_MAX_INT64 = 2**63 - 1


@inline_helper
def to_unsigned_index(index: int) -> int:
    """Clear the sign bit of a non-negative `index`, so that the compiler omits negative-index wraparound."""
    return index & _MAX_INT64
