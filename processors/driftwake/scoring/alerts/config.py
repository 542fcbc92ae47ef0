"""The sensitivity of error and shift alerts. It is not stored in a model, so it can change at any restart."""

from dataclasses import dataclass

from driftwake.core.errors import InputError

_RANGES = {"false_alarm_every": (1e3, 1e30), "smallest_rise": (0.0001, 0.9), "smallest_shift": (0.01, 1.0)}


@dataclass(frozen=True)
class AlertConfig:
    false_alarm_every: float = 1e9  # the minimum mean number of stationary records between false alerts
    smallest_rise: float = 0.05  # in the error rate
    smallest_shift: float = 0.3  # Cohen's h

    def __post_init__(self) -> None:
        for name, (minimum, maximum) in _RANGES.items():
            if not minimum <= (value := getattr(self, name)) <= maximum:
                option = name.replace("_", "-")
                raise InputError(f"--{option} must be from {minimum:g} to {maximum:g}, and is {value:g}")


DEFAULT_ALERT_CONFIG = AlertConfig()
