"""The syntax `name:parameter=value,...`, shared by streams, learners and detectors.

A parameter declares its default, range and help once, as a field of a msgspec Struct:
`beta: Annotated[float, Meta(gt=0, lt=1, description="...")] = 0.5`.
"""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, get_args, get_origin

import msgspec

from driftwake.core.errors import InputError

_LEADING_DECIMAL_POINT = re.compile(r"(?<!\w)\.(?=\d)")  # as in .5, which msgspec does not read as a number


def split_spec(text: str) -> tuple[str, dict[str, str]]:
    """Split a spec into its name and its arguments.

    >>> split_spec("DWM:period=1, beta=0.5")
    ('dwm', {'period': '1', 'beta': '0.5'})
    """
    name, _, argument_text = text.partition(":")
    arguments: dict[str, str] = {}
    for assignment in filter(str.strip, argument_text.split(",")):
        parameter, equals, value = map(str.strip, assignment.partition("="))
        if not equals:
            raise InputError(f"{text}: write {parameter!r} as parameter=value")
        if parameter in arguments:
            raise InputError(f"{text}: {parameter} is given twice")
        arguments[parameter] = value
    return name.strip().lower(), arguments


def get_choice(name: str, choices: Mapping[str, Any], kind: str) -> Any:
    """Return `choices[name]`, or raise InputError listing the valid names of this `kind`."""
    if name not in choices:
        raise InputError(f"unknown {kind} {name!r}; choose from: {', '.join(choices) or 'none'}")
    return choices[name]


def require_integer(name: str, value: Any, minimum: int) -> int:
    with suppress(TypeError, ValueError, OverflowError):
        if minimum <= int(value) == value:
            return int(value)
    raise InputError(f"{name} must be an integer, {minimum} or more, not {value!r}")


def build_struct[T: msgspec.Struct](cls: type[T], arguments: Mapping[str, Any], error_prefix: str) -> T:
    """Build `cls` from text or typed `arguments`. In text, a tuple's items are separated by `/`."""
    types = {field.name: field.type for field in msgspec.structs.fields(cls)}
    try:
        return cls(**{name: _convert_argument(name, value, types) for name, value in arguments.items()})
    except ValueError as error:
        raise InputError(f"{error_prefix}: {error}") from None


def parse_spec[T: msgspec.Struct](text: str, choices: Mapping[str, type[T]], kind: str) -> T:
    name, arguments = split_spec(text)
    return build_struct(get_choice(name, choices, kind), arguments, text)


def _convert_argument(name: str, value: Any, types: Mapping[str, Any]) -> Any:
    annotation = get_choice(name, types, "parameter")
    if isinstance(value, str):
        value = _LEADING_DECIMAL_POINT.sub("0.", value)
        if any(get_origin(member_type) is tuple for member_type in (annotation, *get_args(annotation))):
            value = value.split("/")
    try:
        converted = msgspec.convert(value, annotation, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{name}={value}: {error}") from None
    if isinstance(converted, float) and not math.isfinite(converted):
        raise InputError(f"{name}={value}: expected a finite number")
    return converted
