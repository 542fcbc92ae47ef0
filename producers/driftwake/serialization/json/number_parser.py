"""Parses a JSON number to the nearest float, or reports that the fallback parser must."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from driftwake.core.jit import jit_helper
from driftwake.records.binary_columns import WORD_SIZE
from driftwake.records.byte_access import broadcast_byte, find_first_high_bit, read_byte, read_word

SCAN_FAILED = -1  # returned as the end offset of a value that is malformed or unsupported

_MINUS, _PLUS, _POINT, _ZERO, _E, _LOWER_CASE_BIT = b"-+.0e "
_MAX_LENGTH, _MAX_EXPONENT_DIGITS = 40, 2  # so nothing overflows
_MAX_EXACT_DIGITS = 19  # fit in 64 bits
_MIN_POWER = -_MAX_LENGTH - 10**_MAX_EXPONENT_DIGITS
_ZEROS, _ABOVE_NINE = broadcast_byte(_ZERO), broadcast_byte(0x80 - 10)
_INTEGER_POWERS = 10 ** np.arange(WORD_SIZE + 1, dtype=np.uint64)
_PAIRINGS = (1, np.uint64(0x00FF00FF00FF00FF)), (2, np.uint64(0x0000FFFF0000FFFF)), (4, np.uint64(0xFFFFFFFF))
_ERROR_BOUND = 2.0**-90  # far above the relative error of a double-double product


def _to_double_double(number: Fraction) -> tuple[float, float]:
    return float(number), float(number - Fraction(float(number)))


_POWERS = np.array(
    [_to_double_double(Fraction(10) ** power) for power in range(_MIN_POWER, 10**_MAX_EXPONENT_DIGITS)]
)


@jit_helper
def parse_number(data: Any, start: int, end: int) -> tuple[float, bool, int]:
    """Return the value (NaN if rounding is uncertain), whether it is a canonical integer, and its end."""
    is_negative = read_byte(data, start, end) == _MINUS
    digits_start = start + is_negative
    digits, offset = _parse_digits(data, digits_start, end, np.uint64(0))
    digit_count, power, integer_end = offset - digits_start, 0, offset
    is_valid = digit_count == 1 or (digit_count > 1 and read_byte(data, digits_start, end) != _ZERO)
    if read_byte(data, offset, end) == _POINT:
        digits, offset = _parse_digits(data, offset + 1, end, digits)
        power = integer_end + 1 - offset
        digit_count, is_valid = digit_count - power, is_valid and power < 0
    while digit_count > _MAX_EXACT_DIGITS and read_byte(data, digits_start, end) in (_ZERO, _POINT):
        digit_count -= read_byte(data, digits_start, end) == _ZERO  # a leading zero is not significant
        digits_start += 1
    if read_byte(data, offset, end) | _LOWER_CASE_BIT == _E:
        sign = read_byte(data, offset + 1, end)
        digits_start = offset + 1 + (sign in (_MINUS, _PLUS))
        exponent, offset = _parse_digits(data, digits_start, end, np.uint64(0))
        magnitude: Any = np.int64(exponent)
        power += -magnitude if sign == _MINUS else magnitude
        is_valid = is_valid and 0 < offset - digits_start <= _MAX_EXPONENT_DIGITS
    if not is_valid or offset - start > _MAX_LENGTH or (is_negative and offset == integer_end and not digits):
        return math.nan, False, SCAN_FAILED
    value = _scale_digits(digits, power) if digit_count <= _MAX_EXACT_DIGITS else math.nan
    return -value if is_negative else value, offset == integer_end, offset


@jit_helper
def _parse_digits(data: Any, offset: int, end: int, number: Any) -> tuple[Any, int]:
    """Append a run of digits to `number`, up to eight at a time. Return it and the end offset."""
    while True:
        values = read_word(data, offset, end) ^ _ZEROS
        digit_count = find_first_high_bit((values + _ABOVE_NINE) | values)
        if not digit_count:
            return number, offset
        values <<= np.uint64(8 * (WORD_SIZE - digit_count))
        for width, mask in _PAIRINGS:  # combine digits into groups of 2, then 4, then 8
            values = (values * _INTEGER_POWERS[width] + (values >> np.uint64(8 * width))) & mask
        number, offset = number * _INTEGER_POWERS[digit_count] + values, offset + digit_count
        if digit_count < WORD_SIZE:
            return number, offset


@jit_helper
def _scale_digits(digits: Any, power: int) -> float:
    """Compute `digits * 10**power` to about 100 bits. Return NaN if it is nearly midway between floats."""
    high = float(digits)
    if not power:
        return high
    low = float(np.int64(digits - np.uint64(high)))
    scale, scale_low = _POWERS[power - _MIN_POWER, 0], _POWERS[power - _MIN_POWER, 1]
    product = high * scale
    remainder = _fused_multiply_add(high, scale, -product) + (high * scale_low + low * scale)
    lower_bound = product + (remainder - product * _ERROR_BOUND)
    upper_bound = product + (remainder + product * _ERROR_BOUND)
    return lower_bound if lower_bound == upper_bound else math.nan


@intrinsic
def _fused_multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """Return `left * right + addend`, rounded once."""
    return types.float64(left, right, addend), lambda _, builder, __, values: builder.fma(*values)
