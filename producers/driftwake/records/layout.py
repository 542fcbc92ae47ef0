"""Assigns a role to each field of a record."""

import re
from enum import StrEnum
from fnmatch import fnmatchcase

import msgspec

from driftwake.core.errors import InputError

FEATURES_FIELD = "features"  # the object that holds the features in the native format
NO_LABEL = "none"  # the value of `Layout.label` for a topic without labels
INDEX_COLUMN_NAMES = ("", "Unnamed: 0", "__index_level_0__")  # the names of pandas' and R's index column

# The version of the rules that type values and name models. A model keeps the one it was trained with.
READING_VERSION = 2

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_ID_NAME = re.compile(  # matched against a name's words
    r"(.* )?(id|uuid|guid)|id [a-z].*|(.* )?(timestamp|datetime)( .*)?|index|idx"
    r"|(.* )?(user|customer|client|account|order|transaction|txn|payment|invoice|session|event|request|device"
    r"|product|item|record|row|serial|sequence)(id| ?(no|nr|num|number))"
)


class Role(StrEnum):
    LABEL = "label"
    ID = "id"
    TIME = "time"
    PREDICTION = "prediction"
    MODEL = "model"
    CONCEPT = "concept"
    FEATURE = "feature"
    EXCLUDED = "excluded"
    IDENTIFIER = "id or timestamp"


class Layout(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Names the fields of a record. A nested field's path is joined by dots.

    If `label` is None, messages are in the native format and a table's label is its last column. The four
    tuples take names, `*` patterns, or the name of an object, which matches all of its fields.
    """

    label: str | None = None
    id: str | None = None
    time: str | None = None
    prediction: str | None = None
    model_per: str | None = None  # topic, key, partition, or a field (`field:key` for one called "key")
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    nominal: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if conflicts := set(self.numeric) & set(self.nominal):
            raise InputError(f"{min(conflicts)} is declared both numeric and nominal")
        if self.label is not None and self.label in (self.id, self.time, self.prediction, self.model_field):
            raise InputError(f"{self.label} is the label, so it cannot be another field as well")

    @property
    def is_native(self) -> bool:
        return self.label is None

    @property
    def model_scope(self) -> str:
        """The unit that has its own model: "topic", "key", "partition" or "field"."""
        if self.model_per is None:
            return "key" if self.is_native else "topic"
        return self.model_per if self.model_per in ("topic", "key", "partition") else "field"

    @property
    def model_field(self) -> str | None:
        is_field = self.model_scope == "field"
        return self.model_per.removeprefix("field:") if self.model_per and is_field else None

    @property
    def role_fields(self) -> dict[Role, str]:
        """The field name for each role other than feature."""
        fields = {
            Role.LABEL: "label" if self.is_native else self.label,
            Role.ID: self.id or ("id" if self.is_native else None),
            Role.TIME: self.time or ("time" if self.is_native else None),
            Role.PREDICTION: self.prediction,
            Role.MODEL: self.model_field,
            Role.CONCEPT: "concept" if self.is_native else None,
        }
        return {role: name for role, name in fields.items() if name is not None}

    def get_feature_name(self, field: str) -> str:
        return field.removeprefix(f"{FEATURES_FIELD}.") if self.is_native else field

    def get_roles(self, field: str) -> list[Role]:
        """Return the roles of `field`, which depend on its name only."""
        if roles := [role for role, name in self.role_fields.items() if name == field]:
            return roles
        name = self.get_feature_name(field)
        if (self.is_native and name == field) or matches_any(name, self.exclude):
            return [Role.EXCLUDED]
        if self.include and not matches_any(name, self.include):
            return [Role.EXCLUDED]
        if self.is_explicit_feature(name):
            return [Role.FEATURE]
        is_id_name = name in INDEX_COLUMN_NAMES or _ID_NAME.fullmatch(split_name_words(name))
        return [Role.IDENTIFIER if is_id_name else Role.FEATURE]

    def is_explicit_feature(self, name: str) -> bool:
        """Return whether `name` is listed explicitly, so that it is a feature even if named like an id."""
        return self.is_native or name in self.include or name in self.numeric or name in self.nominal


def matches_any(name: str, patterns: tuple[str, ...]) -> bool:
    return any(
        name == pattern or name.startswith(f"{pattern}.") or fnmatchcase(name, pattern)
        for pattern in patterns
    )


def split_name_words(name: str) -> str:
    """Return the words of the last component of a field path, in lower case.

    >>> [split_name_words(name) for name in ("user.paymentID", "created_at", "paid")]
    ['payment id', 'created at', 'paid']
    """
    return " ".join(_WORDS.findall(name.rstrip(".").rpartition(".")[2])).lower()
