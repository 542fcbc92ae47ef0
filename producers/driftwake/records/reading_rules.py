"""The differences between reading versions. A model reads input by the version that it was trained with."""

from dataclasses import dataclass

from driftwake.records.layout import READING_VERSION


@dataclass(frozen=True, slots=True)
class ReadingRules:
    """Each default is the behaviour of version 1."""

    normalizes_spaces: bool = False  # a no-break space equals a space, and a zero-width space is removed
    merges_class_spellings: bool = False  # `yes`, `Yes`, `true` and `1` are one class
    reads_na_as_class: bool = False  # the labels `NA` and `INF` are not missing
    keeps_decimal_codes: bool = False  # the texts `250.1` and `250.10` differ
    parses_amounts: bool = False  # outside the native format, the undeclared text `12.50` is a number
    escapes_keys: bool = False  # different message keys always have different model names


READING_RULES = {
    1: ReadingRules(),
    2: ReadingRules(
        normalizes_spaces=True,
        merges_class_spellings=True,
        reads_na_as_class=True,
        keeps_decimal_codes=True,
        parses_amounts=True,
        escapes_keys=True,
    ),
}
CURRENT_RULES = READING_RULES[READING_VERSION]
