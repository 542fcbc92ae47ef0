"""Parses record times to milliseconds since the epoch. A time without a zone is in UTC."""

import re
import reprlib
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import compress, repeat
from operator import is_not, sub
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray
lazy from dateutil import parser  # slow to import, and rarely needed

from driftwake.records.amounts import NUMBER_REGEX
from driftwake.records.columns import ParsedColumn
from driftwake.records.rejections import WrongTypeError
from driftwake.records.values import SPREADSHEET_DAYS, ValueParser, has_date_name, to_finite_float

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = 25_569  # 1 January 1970
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)\b")
_DATE = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(?:\d{6})?")
_DATE_WITH_ZONE = re.compile(r"(\d{4}-?\d\d-?\d\d)(Z|[+-]\d\d:?\d\d)")
_ORDINAL_DATE = re.compile(r"\d{4}-\d{3}(?!\d)")
_ANNOTATION = re.compile(r"\[[^]=]+=[^]]*\]|(?<=[+-]\d{4}) \(.*\)$")  # RFC 9557's and JavaScript's
_REGION = re.compile(r"\[!?(?P<name>[^]]+)\]$|\s(?P<suffix_name>[A-Z][A-Za-z]+/[A-Z][\w/+-]+)$")
_PREFIXED_OFFSET = re.compile(r"(?:GMT|UTC?) ?([+-])(\d\d?)(?::?(\d\d))?\b")
# Abbreviations with one common meaning. CST, IST and BST each have several.
_ZONE_HOURS = {"UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_ZONE_HOURS |= {"EDT": -4, "EST": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8, "SAST": 2, "MSK": 3}
_ZONE_HOURS |= {"HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_ZONE_ABBREVIATION = re.compile(rf"(?<![A-Za-z])(?:{'|'.join(_ZONE_HOURS)})\b")


def _convert_numeric_times(numbers: NDArray[np.float64], field: str) -> NDArray[np.float64]:
    """Convert Unix times to milliseconds, inferring the unit (seconds to nanoseconds) from the magnitude."""
    magnitude = np.abs(numbers)
    scale = np.select([magnitude < bound for bound in (1e11, 1e14, 1e17, 1e20)], [1e3, 1, 1e-3, 1e-6], np.nan)
    times = np.array(np.rint(numbers * scale))
    # As a Unix time, yyyyMMddHHmmss is in the 27th century, but yyyyMMdd is a plausible count of seconds.
    is_compact = (numbers >= 19e12) & (numbers < 21e12)
    if has_date_name(field):
        is_day = (numbers >= SPREADSHEET_DAYS[0]) & (numbers < SPREADSHEET_DAYS[1])
        times[is_day] = convert_spreadsheet_days(numbers[is_day])
        is_compact |= (numbers >= 19e6) & (numbers < 21e6)
    if is_compact.any():
        distinct_numbers, indexes = np.unique(numbers[is_compact], return_inverse=True)
        parsed = np.array(list(map(_parse_compact_number, distinct_numbers.tolist())))[indexes]
        times[is_compact] = np.where(np.isnan(parsed), times[is_compact], parsed)
    return times


def _parse_compact_number(number: float) -> float:
    """Parse yyyyMMdd or yyyyMMddHHmmss, or return NaN."""
    digits = f"{number:.0f}"
    try:
        return convert_to_milliseconds(datetime.fromisoformat(f"{digits[:8]}T{digits[8:] or '00'}"))
    except ValueError:
        return np.nan


def convert_spreadsheet_days(days: Any) -> Any:
    """Return milliseconds since the epoch."""
    return np.rint((days - _SPREADSHEET_EPOCH) * 86_400_000)


def convert_to_milliseconds(timestamp: datetime) -> float:
    return float(round(timestamp.replace(tzinfo=timestamp.tzinfo or UTC).timestamp() * 1000))


def parse_time_column(column: ParsedColumn) -> NDArray[np.float64] | None:
    """Parse `column` in bulk, or return None unless it is all numbers or all ISO 8601 times with a zone."""
    if datetime in column.types:  # already in milliseconds
        return column.to_floats()
    if (numbers := column.to_floats()) is not None:
        return _convert_numeric_times(numbers, column.name)
    codes, values = column.encode_dictionary()
    with suppress(ValueError, TypeError):  # a time with no zone fails the subtraction
        times = np.full(len(values), np.nan)
        is_present = np.fromiter(map(is_not, values, repeat(None)), bool, len(values))
        timestamps = map(datetime.fromisoformat, compress(values, is_present.tolist()))
        elapsed_times = map(sub, timestamps, repeat(_EPOCH))
        times[is_present] = np.fromiter(map(timedelta.total_seconds, elapsed_times), np.float64)
        return np.rint(times * 1000)[codes]
    return None


def parse_time_ms(value: Any, field: str = "") -> float | None:
    """Parse one time, or return None if it is missing. The name `field` disambiguates numeric dates.

    >>> [parse_time_ms(time) for time in ("1970-01-02T01:00+01:00", "2 Jan 1970", 86400, "")]
    [86400000.0, 86400000.0, 86400000.0, None]
    """
    if isinstance(value, str):
        if ValueParser().parse_feature(text := value.strip()) is None:
            return None
        if not NUMBER_REGEX.fullmatch(text) or _DATE.fullmatch(text):
            return convert_to_milliseconds(_parse_time_text(text))
        value = float(text)
    if isinstance(value, list):
        return convert_to_milliseconds(_parse_time_array(value))
    if isinstance(value, bool):
        raise WrongTypeError(f"{value} is not a time")
    if value is None:
        return None
    return to_finite_float(_convert_numeric_times(np.array(to_finite_float(value), float), field))


def detect_day_first(times: Iterable[str | None]) -> bool | None:
    """Return whether dates such as 01/02/2026 start with the day, or None if unknown or inconsistent."""
    dates = filter(None, map(_YEAR_LAST.match, filter(None, times)))
    orders = {int(date[1]) > 12 for date in dates if max(int(date[1]), int(date[3])) > 12}
    return orders.pop() if len(orders) == 1 else None


def reorder_date(time: str, day_first: bool) -> str:
    """Rewrite a date that ends with its year in an unambiguous order.

    >>> reorder_date("1/2/2026 10:00", day_first=False)
    '2026-01-02 10:00'
    """
    if not (date := _YEAR_LAST.match(time)):
        return time
    day, month = date.group(1, 3) if day_first else date.group(3, 1)
    reordered = f"{date[4]}-{month:0>2}-{day:0>2}" if len(date[4]) == 4 else f"{day}.{month}.{date[4]}"
    return reordered + time[date.end() :]


def replace_zone_names(text: str) -> str:
    """Write zones as plain offsets. dateutil would read GMT+8 as POSIX does, with the opposite sign.

    >>> [replace_zone_names(text) for text in ("10:00 GMT+8", "10:00 CEST 2026")]
    ['10:00 +0800', '10:00 +0200 2026']
    """
    text = _PREFIXED_OFFSET.sub(lambda offset: f"{offset[1]}{offset[2]:0>2}{offset[3] or '00'}", text)
    if re.search(r":\d\d[.\d ]*[+-]\d\d", text):  # an offset overrides an abbreviation, as in "+0200 CEST"
        return re.sub(r" [A-Z]{2,5}$", "", text)
    return _ZONE_ABBREVIATION.sub(lambda name: f"{_ZONE_HOURS[name[0]]:+03}00", text)


def _parse_time_array(components: list[Any]) -> datetime:
    """Parse Jackson's [year, month, day, hour, minute, second, fraction]; the first three are required."""
    if 3 <= len(components) <= 7 and all(type(component) is int for component in components):
        fraction = components[6] if len(components) == 7 else 0
        microseconds = fraction * 1000 if fraction < 1000 else fraction // 1000  # milliseconds or nanoseconds
        with suppress(ValueError, OverflowError):
            return datetime(*components[:6]).replace(microsecond=microseconds)
    raise WrongTypeError(f"{reprlib.repr(components)} is not [year, month, day, hour, minute, second]")


def _parse_time_text(text: str) -> datetime:
    """Parse a time with an optional region, as in 10:00+02:00[Europe/Paris]. An offset takes precedence."""
    text = _ANNOTATION.sub("", text[:100])
    if not (region := _REGION.search(text)):
        return _parse_datetime(text)
    timestamp, name = _parse_datetime(text[: region.start()]), region["name"] or region["suffix_name"]
    try:
        return timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=ZoneInfo(name))
    except KeyError, ValueError, OSError:
        raise WrongTypeError(f"{reprlib.repr(name)} is not a known time zone") from None


def _parse_datetime(text: str) -> datetime:
    with suppress(ValueError):
        if ordinal := _ORDINAL_DATE.match(text):
            text = f"{datetime.strptime(ordinal[0], '%Y-%j').date()}{text[ordinal.end() :]}"
        if zoned_date := _DATE_WITH_ZONE.fullmatch(text):  # `fromisoformat` would read the offset as the hour
            text = "T00:00".join(zoned_date.groups())
        return datetime.fromisoformat(text)
    date = _YEAR_LAST.match(text)
    day_first = date is not None and date[2] == "."
    if date and not day_first and int(date[1]) != int(date[3]) and max(int(date[1]), int(date[3])) <= 12:
        raise WrongTypeError(f"{reprlib.repr(text)} may be day or month first; write it as YYYY-MM-DD")
    try:
        return parser.parse(
            replace_zone_names(text),
            default=datetime(1970, 1, 1),
            dayfirst=day_first,
            tzinfos=_resolve_utc_offset,
        )
    except ValueError, ArithmeticError:
        raise WrongTypeError(f"{reprlib.repr(text)} is not a time") from None


def _resolve_utc_offset(name: str | None, offset: int | None) -> int:
    if (name and offset is None) or abs(offset or 0) >= 86400:  # an ambiguous name, such as CST
        raise ValueError(name)
    return offset or 0
