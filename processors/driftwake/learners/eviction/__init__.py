"""Removes evicted features and values from a learner's state, so that their indexes can be reused.

Evictions are rare and come in bulk, so this is NumPy code and no kernel has to support it. Every array is
cleared along its `numeric`, `nominal` and `values` dimensions. A State that stores such an index as data
also needs an entry in `_HANDLERS`.
"""

from collections.abc import Callable

from driftwake.kernels import Buffer, State
from driftwake.kernels.state import list_parts
from driftwake.learners.auto import Auto
from driftwake.learners.ensembles.wm import Wm
from driftwake.learners.eviction.auto import release_inputs
from driftwake.learners.eviction.base import Eviction, PartView
from driftwake.learners.eviction.tree import prune_splits
from driftwake.learners.eviction.wm import remove_experts
from driftwake.learners.trees.hoeffding_tree import HoeffdingTree

__all__ = ["Eviction", "apply_eviction"]

# Each runs before the arrays are cleared, and returns the number of experts that it removed.
_HANDLERS: dict[type[State], Callable[[PartView, Eviction], int]] = {
    Auto: release_inputs,
    HoeffdingTree: prune_splits,
    Wm: remove_experts,
}


def apply_eviction(buffer: Buffer, eviction: Eviction) -> int:
    """Return the number of experts removed."""
    root, removed_count = PartView(buffer, buffer.state), 0
    for prefix, part in list_parts(buffer.state):
        for cls, handler in _HANDLERS.items():
            if isinstance(part, cls):
                removed_count += handler(PartView(buffer, part, prefix), eviction)
    for dimension in ("numeric", "nominal", "values"):
        for array in root.iterate_arrays(dimension):
            array[getattr(eviction, dimension)] = 0
    buffer.clear_scratch()  # some of it caches results that were derived from the evicted state
    return removed_count
