"""Online classifiers, one algorithm per file."""

from driftwake.learners.base import NONE, Learner
from driftwake.learners.registry import (
    DEFAULT_LEARNERS,
    LEARNERS,
    list_parameters,
    parse_learner,
    parse_learners,
)

__all__ = [
    "DEFAULT_LEARNERS",
    "LEARNERS",
    "NONE",
    "Learner",
    "list_parameters",
    "parse_learner",
    "parse_learners",
]
