"""Assigns a type to one value, for files, messages and the Python API, independently of other records."""

import math
import re
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, cached_property
from numbers import Real
from typing import Any, Literal, Self
from unicodedata import normalize

from driftwake.core.errors import InputError
from driftwake.records.amounts import NUMBER_REGEX, parse_amount
from driftwake.records.labels import format_class_name, is_absent, normalize_text
from driftwake.records.layout import READING_VERSION, Layout, Role, matches_any, split_name_words
from driftwake.records.reading_rules import CURRENT_RULES, READING_RULES, ReadingRules
from driftwake.records.rejections import MAX_NAME_LENGTH, Reason, RecordRejectedError, WrongTypeError

FeatureKind = Literal["numeric", "nominal"]

SPREADSHEET_DAYS = (20_000, 80_000)  # 1954 to 2119, as spreadsheet serial dates

_EMPTY_PATTERN = r"\??"
_MISSING_WORDS = (
    r"NA|NaT|\\N|(?i:#?n/a|<na>|null|[+-]?(?:nan|inf|infinity))|#(?:DIV/0|VALUE|REF|NUM|NULL)!|#NAME\?"
)
_CLASS_WORDS = ("na", "inf", "infinity")  # also names of regions, log levels and so on
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}"
_UUID = "[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}"
_TIMESTAMP = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    rf"|(?:[a-zA-Z]{{3,9}},? )?(?:\d\d?[- ]{_MONTH}[- ]|{_MONTH} \d\d?,? )\d{{2,4}})(?:[T ,]+\d\d?:\d\d.*)?"
)
_DATE_WORDS = {"at", "date", "created", "updated"}
_TIME_WORDS = {"on", "ts", "time", "epoch", "ms", "millis", "utc"}
_MIN_UNIX_TIME = 1e8  # 1973 in seconds; a smaller value of a field such as `time` is a duration or an hour


@dataclass(frozen=True)
class ValueParser:
    """Parses the values of one field."""

    is_numeric: bool = False  # declared by the layout or the file
    is_nominal: bool = False  # declared by the layout or the file
    is_literal: bool = False  # "NA" is not a missing value
    omits_ids: bool = False  # text that is a UUID or a date is missing
    upper_bound: float = math.inf  # a number at or above this is a timestamp, and is missing
    is_code: bool = False  # the label "1.0" is not the number 1
    parses_amounts: bool = False  # the text "12.50" is a number
    rules: ReadingRules = CURRENT_RULES

    @classmethod
    def for_field(
        cls,
        layout: Layout,
        name: str,
        declared: FeatureKind | None = None,
        reading_version: int = READING_VERSION,
    ) -> Self:
        """An exact name in `layout` overrides a pattern, which overrides the file's `declared` kind."""
        rules = READING_RULES[reading_version]
        if name == layout.prediction and rules.keeps_decimal_codes and not matches_any(name, layout.nominal):
            name = layout.role_fields[Role.LABEL]  # predictions must be parsed like the labels
        if is_code := name not in layout.numeric and matches_any(name, layout.nominal):
            declared = "nominal"
        elif matches_any(name, layout.numeric):
            declared = "numeric"
        omits_ids = not layout.is_explicit_feature(name)
        return cls(
            is_numeric=declared == "numeric",
            is_nominal=declared == "nominal",
            is_literal=layout.is_native or declared == "nominal",
            omits_ids=omits_ids,
            upper_bound=_get_upper_bound(name) if omits_ids else math.inf,
            is_code=is_code,
            parses_amounts=rules.parses_amounts
            and (declared == "numeric" or not (declared or layout.is_native)),
            rules=rules,
        )

    def parse_feature(self, value: Any) -> float | str | None:
        """Return a float for a numeric value, a string for a nominal one, or None if it is missing."""
        if isinstance(value, str):
            return self._parse_text(normalize_text(value, self.rules))
        if isinstance(value, bool):
            return float(value) if self.is_numeric else str(value).lower()
        if value is None or (number := to_finite_float(value)) is None:
            return None
        if self.is_nominal:
            return self.parse_label(value)
        return number if number < self.upper_bound else None

    def parse_label(self, value: Any) -> str | None:
        if isinstance(value, float):
            value = int(value) if value.is_integer() else to_finite_float(value)
        if (name := format_class_name(value, self.rules, is_code=self.is_code)) is None:
            return None
        is_literal = self.is_literal or (self.rules.reads_na_as_class and name.lower() in _CLASS_WORDS)
        is_missing = _get_missing_matcher(is_literal, False)(name)
        return None if is_missing else check_name_length(normalize("NFC", name))

    @cached_property
    def _is_missing_text(self) -> Callable[[str], object]:
        return _get_missing_matcher(
            self.is_literal and not self.is_numeric, self.omits_ids and not self.is_numeric
        )

    def _parse_text(self, text: str) -> float | str | None:
        if self.parses_amounts and not text[:1].isalpha() and (amount := parse_amount(text)) is not None:
            return amount if -math.inf < amount < self.upper_bound else None
        if self._is_missing_text(text):
            return None
        if text.lower() in ("true", "false"):
            return self.parse_feature(text.lower() == "true")
        if self.is_nominal:
            return format_class_name(text, self.rules, is_code=True)
        if not self.is_numeric:
            return text
        if NUMBER_REGEX.fullmatch(text):
            return self.parse_feature(float(text))
        raise WrongTypeError(f"{reprlib.repr(text)} is not a number")


@cache
def _get_missing_matcher(is_literal: bool, omits_ids: bool) -> Callable[[str], object]:
    words, ids = [] if is_literal else [_MISSING_WORDS], [_UUID, _TIMESTAMP] if omits_ids else []
    return re.compile("|".join([_EMPTY_PATTERN, *words, *ids]), re.ASCII).fullmatch


def has_date_name(name: str) -> bool:
    return split_name_words(name).rpartition(" ")[2] in _DATE_WORDS


def _get_upper_bound(name: str) -> float:
    """Return the number from which a value of the field `name` is treated as a timestamp."""
    if has_date_name(name):
        return SPREADSHEET_DAYS[0]
    return _MIN_UNIX_TIME if split_name_words(name).rpartition(" ")[2] in _TIME_WORDS else math.inf


def to_finite_float(number: Any) -> float | None:
    try:
        return float(number) if math.isfinite(number) else None
    except OverflowError:
        return None


def format_identifier(value: Any) -> str | None:
    """Format an id or a model key. Text is unchanged, and the number 7 becomes "7"."""
    name = value if isinstance(value, str) else ValueParser().parse_label(value)
    return check_name_length(name) if name else None


def check_name_length(name: str) -> str:
    if len(name) > MAX_NAME_LENGTH:
        raise RecordRejectedError(
            Reason.TOO_LARGE, f"{reprlib.repr(name)} is longer than {MAX_NAME_LENGTH:,} characters"
        )
    return name


def split_features_by_type(
    features: Mapping[Any, Any], reading_version: int = READING_VERSION
) -> tuple[dict[str, float], dict[str, str]]:
    """Split one record's features into numeric and nominal ones, as the native format does.

    >>> split_features_by_type({"a": 1, "b": "red", "c": True, "d": None, "e": float("nan")})
    ({'a': 1.0}, {'b': 'red', 'c': 'true'})
    """
    if not hasattr(features, "items"):
        raise InputError(f"expected a dictionary of features, not {reprlib.repr(features)}")
    numeric, nominal, parser = {}, {}, _NATIVE_PARSERS[reading_version]
    for name, value in features.items():
        if getattr(value, "shape", None) == ():  # a NumPy scalar
            value = value.item()
        if not isinstance(value, float | str | Real | Decimal):
            if is_absent(value):
                continue
            message = f"feature {name}: expected a number, string or boolean, not {reprlib.repr(value)}"
            hint = f'; name nested fields with dots, as in "{name}.field"'
            raise InputError(message + hint if isinstance(value, Mapping) else message)
        parsed = parser.parse_feature(value)
        if isinstance(parsed, str):
            nominal[str(name)] = parsed
        elif parsed is not None:
            numeric[str(name)] = parsed
    return numeric, nominal


_NATIVE_PARSERS = {
    version: ValueParser(is_literal=True, rules=rules) for version, rules in READING_RULES.items()
}
