"""The drift detector interface."""

from typing import ClassVar

from driftwake.kernels import State, declare_int

STABLE, WARNING, DRIFT = range(3)


class DriftDetector(State, frozen=True):
    """Monitors the sequence of a model's prediction errors.

    Declare each parameter as `name: Annotated[type, Meta(..., description=...)] = default`.
    """

    stored_names: ClassVar = {"record_count": "records", "error_count": "errors"}

    record_count = declare_int()  # the subclass updates both counts
    error_count = declare_int()

    def update_level(self, is_error: bool) -> int:
        """Observe one prediction and return STABLE, WARNING or DRIFT. Reset the state on DRIFT."""
        raise NotImplementedError
