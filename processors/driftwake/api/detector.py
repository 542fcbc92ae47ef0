"""A drift detector for any series of errors."""

from copy import deepcopy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftwake.api.conversions import format_spec
from driftwake.core.errors import InputError
from driftwake.core.parameters import parse_spec
from driftwake.detectors import DETECTORS, DRIFT, STABLE, WARNING
from driftwake.detectors.runner import DetectorRunner

_INVALID_ERROR_MESSAGE = "an error must be True or 1, and a correct prediction False or 0"


class Detector:
    """A detector by name, such as `Detector("eddm", drift=0.8)`.

    >>> detector = Detector("eddm")
    >>> detector.update_many([number % 20 == 0 for number in range(1, 1001)]).tolist()
    []
    >>> while not detector.drift_detected:
    ...     detector.update(True)
    """

    def __init__(self, name: str, **parameters: Any) -> None:
        self._runner = DetectorRunner(parse_spec(format_spec(name, parameters), DETECTORS, "detector"))
        self._level = STABLE

    def __copy__(self) -> Self:
        """A shallow copy would share the detector's state, but not its last level."""
        return deepcopy(self)

    @property
    def warning_detected(self) -> bool:
        return self._level == WARNING

    @property
    def drift_detected(self) -> bool:
        """Whether the last update detected a drift. The next update starts from a reset state."""
        return self._level == DRIFT

    def update(self, error: bool | int) -> None:
        if error not in (0, 1):
            raise InputError(f"{_INVALID_ERROR_MESSAGE}, not {error!r}")
        self._level = self._runner.update_one(bool(error))

    def update_many(self, errors: ArrayLike) -> NDArray[np.intp]:
        """Return the indexes in `errors` at which a drift was detected."""
        if not np.isin(errors, (0, 1)).all():
            raise InputError(_INVALID_ERROR_MESSAGE)
        levels = self._runner.update_many(errors)
        self._level = int(levels[-1]) if len(levels) else self._level
        return np.flatnonzero(levels == DRIFT)
