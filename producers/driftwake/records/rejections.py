"""Rejection reasons, and the size limits on records."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

MAX_MESSAGE_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_FIELDS = 10_000
MAX_NAME_LENGTH = 1_000  # characters in a field name, class name, id or model key


class Reason(StrEnum):
    TOMBSTONE = "tombstone"
    NOT_JSON = "not_json"
    NOT_AN_OBJECT = "not_an_object"
    WRONG_TYPE = "wrong_type"
    MISSING_FIELD = "missing_field"
    TOO_LARGE = "too_large"
    TOO_DEEP = "too_deep"
    TOO_MANY_KEYS = "too_many_keys"
    TOO_MANY_CLASSES = "too_many_classes"


class Rejection(NamedTuple):
    index: int  # type: ignore[assignment]
    reason: Reason
    detail: str


class RowRejections(dict[int, Rejection]):
    """The first rejection of each row, by row index."""

    def reject_rows(self, rows: Iterable[int], reason: Reason, detail: str) -> None:
        for row in map(int, rows):
            self.setdefault(row, Rejection(row, reason, detail))


class RecordRejectedError(ValueError):
    """A value or message is invalid, so its record is rejected."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class WrongTypeError(RecordRejectedError):
    def __init__(self, detail: str) -> None:
        super().__init__(Reason.WRONG_TYPE, detail)
