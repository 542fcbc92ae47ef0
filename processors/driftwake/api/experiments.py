"""`driftwake trials` as a function."""

from collections.abc import Sequence
from typing import Any

lazy from driftwake.trials import TrialResults, run_trials  # importing SciPy takes a second


def trials(
    streams: str | Sequence[str], *, kafka: str | None = None, threads: int | None = None, **options: Any
) -> TrialResults:
    """Run every learner on every stream, locally or on the workers at `kafka`.

    `options` are named as the command's options. The result maps table names to Arrow tables, and its
    `save` method writes them with the figures and the report.

    >>> trials("stagger", learners=["nb", "dwm:period=1"], trials=5)["trials"].num_rows
    10
    """
    return run_trials(streams, kafka=kafka, threads=threads, **options)
