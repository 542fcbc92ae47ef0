"""The description of an eviction, and access to the variables that it changes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftwake.kernels import Buffer, Ints, State
from driftwake.kernels.layout import get_variables


class Eviction(NamedTuple):
    """The freed indexes along each dimension."""

    numeric: Ints
    nominal: Ints
    values: Ints
    stale_values: Ints  # unused but possibly not freed; a learner with its own limit may drop them


@dataclass(frozen=True)
class PartView:
    """The variables of one part of a buffer's State, by their paths within that part."""

    buffer: Buffer
    state: State
    prefix: str = ""

    def __getitem__(self, path: str) -> NDArray[Any]:
        return self.buffer[self.prefix + path]

    def iterate_arrays(self, dimension: str, *prefixes: str) -> Iterator[NDArray[Any]]:
        """Yield a view of each saved array that has `dimension`, with that axis first.

        With `prefixes`, only variables that belong directly to those parts are included.
        """
        for path, variable in get_variables(self.state).items():
            is_included = not prefixes or path.rpartition(".")[0] in prefixes
            for axis, name in enumerate(variable.dimensions):
                if name == dimension and is_included and not variable.scratch:
                    yield np.moveaxis(self[path], axis, 0)


def compact_rows(array: NDArray[Any], is_retained: NDArray[np.bool_]) -> None:
    """Among the first `len(is_retained)` rows, move the retained ones to the front and clear the rest."""
    retained_rows = array[: len(is_retained)][is_retained]
    array[: len(retained_rows)], array[len(retained_rows) : len(is_retained)] = retained_rows, 0
