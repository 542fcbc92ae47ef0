"""Defines which labels are the same class, for files, messages and the Python API.

`format_class_name` gives a label's text form, independently of other labels. A model treats names with equal
`get_class_key` as one class, and reports that class under the first such name that it received.
"""

import logging
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from unicodedata import normalize

from driftwake.records.reading_rules import CURRENT_RULES, ReadingRules

log = logging.getLogger(__name__)

_NUMBER = re.compile(r"-?(0|[1-9]\d*)(?P<fraction>(\.\d+)?(?P<exponent>[eE][+-]?\d+)?)", re.ASCII)
# Soft hyphen, zero-width space, direction marks, word joiner and byte order mark.
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_SPACES = re.compile("[ \u00a0\u1680\u2000-\u200a\u202f\u205f\u3000]+")
_BOOLEAN_PAIRS = (("0", "1"), ("0.0", "1.0"), ("false", "true"), ("no", "yes"))
_BOOLEAN_KEYS = {name: key for pair in _BOOLEAN_PAIRS for name, key in zip(pair, "01", strict=True)}
_OPPOSITES = {name: opposite for pair in _BOOLEAN_PAIRS for name, opposite in (pair, pair[::-1])}


def normalize_text(text: str, rules: ReadingRules = CURRENT_RULES) -> str:
    r"""Trim `text`, put it in Unicode form NFC, and replace each run of Unicode spaces with one space.

    >>> normalize_text(" New\u00a0 York\u200b")
    'New York'
    """
    if text.isascii() and "  " not in text:
        return text.strip()
    if rules.normalizes_spaces:
        text = _SPACES.sub(" ", _INVISIBLE.sub("", text))
    return normalize("NFC", text.strip())


def format_class_name(
    label: object, rules: ReadingRules = CURRENT_RULES, *, is_code: bool = False
) -> str | None:
    """Return the text form of `label`, or None if it is missing.

    Text that represents an integer takes the integer's form, unless `is_code`.

    >>> list(map(format_class_name, (1, "1", 1.0, "1.0", True, "TRUE", "007", "2.50", "Up", "", None)))
    ['1', '1', '1', '1', 'true', 'true', '007', '2.50', 'Up', None, None]
    """
    text = normalize_text(str(label)) if rules.normalizes_spaces else str(label).strip()
    if is_absent(label) or not text or label != label:
        return None
    if text.lower() in ("true", "false"):
        return text.lower()
    number = _NUMBER.fullmatch(text)
    if not (number and number["fraction"] and abs(value := float(text)) < 2**53):
        return text
    is_code = is_code or not (value.is_integer() or number["exponent"])
    if is_code and rules.keeps_decimal_codes and isinstance(label, str):
        return text
    return str(int(value) if value.is_integer() else value)


@lru_cache(maxsize=4_096)
def get_class_key(name: str) -> str:
    """Return a key that is equal for names that differ only in letter case or in boolean notation.

    >>> [get_class_key(name) for name in ("UP", "Up", "Yes", "true", "1", "NO")]
    ['up', 'up', '1', '1', '1', '0']
    """
    key = normalize("NFC", name.casefold())
    return _BOOLEAN_KEYS.get(key, key)


def log_merged_classes(names: Sequence[str]) -> None:
    """Report names that share a key, in case they are meant as different classes."""
    first_names: dict[str, str] = {}
    for name in names:
        if (first_name := first_names.setdefault(get_class_key(name), name)) != name:
            _log_merged_pair(*sorted((first_name, name)))


@lru_cache(maxsize=4_096)
def _log_merged_pair(name: str, other_name: str) -> None:
    log.warning("The labels %r and %r are read as one class.", name, other_name)


def match_boolean_style(name: str, classes: Iterable[str]) -> str:
    """Write a new boolean class in the style of its opposite in `classes`. Other names are unchanged.

    >>> [match_boolean_style("false", [known]) for known in ("1", "YES", "Yes", "up")]
    ['0', 'NO', 'No', 'false']
    """
    if opposite_key := _OPPOSITES.get(get_class_key(name)):
        for class_name in classes:
            if get_class_key(class_name) == opposite_key:
                opposite = _OPPOSITES[class_name.casefold()]
                if class_name.isupper():
                    return opposite.upper()
                return opposite.title() if class_name.istitle() else opposite
    return name


def is_absent(value: object) -> bool:
    """Return whether `value` is None, or pandas' NaT or NA (which raises when used as a boolean)."""
    return value is None or type(value).__name__ in ("NAType", "NaTType")
