"""Synthetic stream generators, one per file."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING

from driftwake.core.registry import Registry
from driftwake.streams.generators.base import Generator
from driftwake.streams.generators.hyperplane import Hyperplane
from driftwake.streams.generators.sea import Sea
from driftwake.streams.generators.sine1g import Sine1g
from driftwake.streams.generators.stagger import Stagger

# Each name equals the class's msgspec tag.
GENERATORS = Registry[type[Generator]](
    "generator", {cls.__name__.lower(): cls for cls in (Stagger, Sea, Hyperplane, Sine1g)}
)

if TYPE_CHECKING:
    AnyGenerator = Generator
else:  # a tagged union, so that decoded data can name only the classes above
    AnyGenerator = reduce(or_, GENERATORS.values())
