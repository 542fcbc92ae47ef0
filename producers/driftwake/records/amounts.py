"""Numbers in text form, with or without a currency sign and digit grouping."""

import math
import re

from driftwake.records.rejections import WrongTypeError

NUMBER_PATTERN = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
NUMBER_REGEX = re.compile(NUMBER_PATTERN, re.ASCII)

# Zero-padded digits, a UUID, or a version or IP address.
_CODE = re.compile(r"0\d+|\w{32}|\d+(\.\d+){2,}", re.ASCII)
_AMOUNT = re.compile(
    r"(?P<open>\()?(?P<sign>[-+\u2212]?)\s?[$€£¥]?\s?(?P<inner>[-\u2212]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'\u2019\s]*[0-9])?)(?P<exponent>[eE][-+]?[0-9]+)?"
    r"(?P<after>-?)\s?(?:(?P<percent>%)|[$€£¥])?(?(open)\))"
)
_FULL_WIDTH_TO_ASCII = {code_point: code_point - 0xFEE0 for code_point in range(0xFF01, 0xFF3B)}
_DIGITS_BY_DECIMAL_MARK = {
    decimal_mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}([{separator}'\u2019\s]\d{{3}})+)([{decimal_mark}]\d+)?")
    for decimal_mark, separator in (".,", ",.")
}


def parse_amount_candidates(cell: str) -> dict[str, float]:
    """Return the value of `cell` for each decimal mark with which it is a valid number.

    >>> [parse_amount_candidates(cell) for cell in ("$1,200.50", "1,200", "(5%)")]
    [{'.': 1200.5}, {'.': 1200.0, ',': 1.2}, {'.': -0.05, ',': -0.05}]
    """
    candidates = {}
    if len(cell) < 100 and (
        match := _AMOUNT.fullmatch(cell if cell.isascii() else cell.translate(_FULL_WIDTH_TO_ASCII))
    ):
        is_negative = match["open"] or (match["sign"] + match["inner"] + match["after"]).strip("+")
        for decimal_mark, pattern in _DIGITS_BY_DECIMAL_MARK.items():
            if pattern.fullmatch(match["digits"]):
                digits = re.sub(rf"[^\d{decimal_mark}]", "", match["digits"]).replace(",", ".")
                power = int((match["exponent"] or "e0")[1:]) - (2 if match["percent"] else 0)
                candidates[decimal_mark] = float(f"{'-' if is_negative else ''}{digits}e{power}")
    return candidates


def parse_unformatted_number(text: str) -> float | None:
    """Return None unless `text` is a finite number. Zero-padded digits are a code, not a number.

    >>> [parse_unformatted_number(text) for text in ("12.50", "-3", "007", "$5", "1e999")]
    [12.5, -3.0, None, None, None]
    """
    is_number = NUMBER_REGEX.fullmatch(text) and not _CODE.fullmatch(text)
    return number if is_number and math.isfinite(number := float(text)) else None


def parse_amount(text: str) -> float | None:
    """Like `parse_unformatted_number`, with currency signs, digit grouping and either decimal mark.

    >>> [parse_amount(text) for text in ("1.200", "$1,200.50", "12,50", "192.168.100.200", "red")]
    [1.2, 1200.5, 12.5, None, None]
    """
    if _CODE.fullmatch(text):
        return None
    if NUMBER_REGEX.fullmatch(text):
        return float(text)
    remedy = "write numbers without digit grouping, or declare a category with --nominal"
    return select_amount(text, numbers, remedy) if (numbers := parse_amount_candidates(text)) else None


def select_amount(text: str, candidates: dict[str, float], remedy: str) -> float:
    """Return the value on which the `candidates` of `text` agree, or raise WrongTypeError with `remedy`."""
    if len(set(candidates.values())) > 1:
        raise WrongTypeError(f"{text!r} may be {candidates['.']:g} or {candidates[',']:g}; {remedy}")
    return next(iter(candidates.values()))
