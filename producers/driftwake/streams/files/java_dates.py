"""Parses dates by a Java SimpleDateFormat pattern, as ARFF files declare them."""

import re
from datetime import datetime
from functools import cache
from reprlib import repr as abbreviate

from driftwake.records.times import convert_to_milliseconds, replace_zone_names

_TOKEN = re.compile(r"'(?P<quoted>(?:[^']|'')+)'|''|(?P<letter>[A-Za-z])(?P=letter)*|.")
_DIRECTIVES = {  # looked up by token, then by its letter
    **{"yy": "%y", "y": "%Y", "YY": "%y", "Y": "%Y", "u": "%u"},
    **{"M": "%m", "MM": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d", "D": "%j", "E": "%a", "EEEE": "%A"},
    **{"H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f", "z": "%z", "Z": "%z", "X": "%z"},
}


def parse_java_date(text: str, java_format: str) -> float:
    """Return milliseconds since the epoch.

    >>> parse_java_date("02/01/1970 at 1 AM", "dd/MM/yyyy 'at' h a")
    90000000.0
    """
    python_format = _translate_format(java_format)
    dated_text = replace_zone_names(text) if "%z" in python_format else text
    if "%y" not in python_format.lower():
        dated_text, python_format = f"1970 {dated_text}", f"%Y {python_format}"
    try:
        return convert_to_milliseconds(datetime.strptime(dated_text, python_format))
    except ValueError, re.PatternError:
        raise ValueError(f"{abbreviate(text)} does not have the declared format {java_format!r}") from None


@cache
def _translate_format(java_format: str) -> str:
    def translate_token(token: re.Match[str]) -> str:
        if not token["letter"]:
            return (token["quoted"] or token[0]).replace("''", "'").replace("%", "%%")
        if token["letter"] == "h" and "a" not in java_format:  # without AM or PM, "hh" is meant as "HH"
            return "%H"
        if directive := _DIRECTIVES.get(token[0], _DIRECTIVES.get(token["letter"])):
            return directive
        raise ValueError(f"{token[0]!r} in the date format {java_format!r} is not supported")

    return _TOKEN.sub(translate_token, java_format)
