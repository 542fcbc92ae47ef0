"""Parses the durations in options."""

import re

_UNIT_MS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}


def parse_duration_ms(text: str) -> int | None:
    """Return milliseconds, or None if `text` is not a duration.

    >>> parse_duration_ms("1.5m"), parse_duration_ms("soon")
    (90000, None)
    """
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(ms|[smhdw])", text.strip().lower())
    return round(float(match[1]) * _UNIT_MS[match[2]]) if match else None
