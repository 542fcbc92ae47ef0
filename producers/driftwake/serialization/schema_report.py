"""Reports how a Layout applies to the first records. Decoding never depends on the report."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from difflib import get_close_matches

import numpy as np

from driftwake.records.amounts import NUMBER_PATTERN
from driftwake.records.batch import MISSING, Batch
from driftwake.records.layout import NO_LABEL, READING_VERSION, Layout, Role, matches_any
from driftwake.records.messages import Messages
from driftwake.records.rejections import MAX_FIELDS
from driftwake.serialization.class_sample import ClassSample
from driftwake.serialization.deserializer import Deserializer
lazy from driftwake.serialization.decoder import Decoder  # imports Numba, which reading a table does not need

SCHEMA_SAMPLE_SIZE = 1_000  # records that determine whether a topic is readable
OMITTED_TITLE = "left out as ids, timestamps or empty (--nominal or --numeric keeps one)"
QUOTED_TITLE = "numbers in quotes, read as categories (--numeric reads them as numbers)"

_MAX_LISTED_NAMES = 20
_TYPO_SIMILARITY = 0.8  # minimum difflib ratio at which a name counts as a typo of another
_OPTIONAL_NATIVE_ROLES = (Role.ID, Role.TIME, Role.CONCEPT)


class SchemaReport:
    """The fields of the first `SCHEMA_SAMPLE_SIZE` records, with their roles and types."""

    def __init__(
        self, layout: Layout, reading_version: int = READING_VERSION, deserializer: Deserializer | None = None
    ) -> None:
        self.layout, self._reading_version, self._deserializer = layout, reading_version, deserializer
        self.record_count = self.valid_count = 0
        self.fields: dict[str, None] = {}
        self._numeric: set[str] = set()
        self._nominal: set[str] = set()
        self._quoted: set[str] = set()
        self._rejection_counts: Counter[str] = Counter()
        self._wrong_formats: Counter[str | None] = Counter()
        self.class_sample = ClassSample(layout)

    @property
    def is_complete(self) -> bool:
        return self.record_count >= SCHEMA_SAMPLE_SIZE

    def add_messages(self, messages: Messages) -> SchemaReport:
        decoder = Decoder(self.layout, self._deserializer, reading_version=self._reading_version)
        deserializer, messages = decoder.deserializer, messages[: SCHEMA_SAMPLE_SIZE - self.record_count]
        for batch, rows, rejections in decoder.decode_chunks(messages):
            rejected_rows = np.array([rejection.index for rejection in rejections], np.intp)
            if len(self.fields) < MAX_FIELDS:
                chunk = messages[np.union1d(rows, rejected_rows)]
                columns = deserializer.deserialize_messages(chunk, all_fields=True).columns
                self.add_fields(column.name for column in columns if dict not in column.types)
            self.add_batch(batch)
            self.class_sample.add_batch(batch)
            self.record_count += len(rejections)
            self._rejection_counts.update(f"{reason}: {detail}" for _, reason, detail in rejections)
            self._wrong_formats.update(
                map(deserializer.describe_wrong_format, messages.values[rejected_rows])
            )
        return self

    def add_fields(self, fields: Iterable[str]) -> None:
        self.fields.update(dict.fromkeys(fields))

    def add_batch(self, batch: Batch) -> None:
        self.record_count += len(batch)
        self.valid_count += len(batch)
        if (batch.labels.codes != MISSING).any():
            self.add_fields([self.layout.role_fields[Role.LABEL]])
        if len(self._numeric) + len(self._nominal) > 2 * MAX_FIELDS:
            return
        self._numeric.update(batch.numeric)
        self._nominal.update(batch.nominal)
        for name, column in batch.nominal.items():
            has_fractions = any("." in value for value in column.names)
            if has_fractions and all(re.fullmatch(NUMBER_PATTERN, value) for value in column.names):
                self._quoted.add(name)

    def group_fields(self) -> dict[str, list[str]]:
        """Return the field names, grouped by role or feature kind."""
        groups: dict[str, list[str]] = {}
        for field in self.fields:
            name = self.layout.get_feature_name(field)
            for title in self._get_group_titles(name, self.layout.get_roles(field)):
                groups.setdefault(title, []).append(name)
        return dict(sorted(groups.items()))

    def format_lines(self) -> list[str]:
        """Return one line per group of fields, then one per name in the layout that matches no field."""
        return [
            *(f"{title}: {format_names(names)}" for title, names in self.group_fields().items()),
            *self.list_unmatched_names(),
        ]

    def list_unmatched_names(self, *, allow_later_fields: bool = False) -> list[str]:
        """With `allow_later_fields`, omit what later records may match: patterns, and the native label."""
        layout, absent_roles = self.layout, self._find_absent_roles()
        if layout.is_native:
            optional = (*_OPTIONAL_NATIVE_ROLES, Role.LABEL) if allow_later_fields else _OPTIONAL_NATIVE_ROLES
            absent_roles = {
                role: name for role, name in absent_roles.items() if role not in optional or name != role
            }
        features = [layout.get_feature_name(field) for field in self.fields]
        return [
            _describe_absent_field(f"{role} field", name, self.fields) for role, name in absent_roles.items()
        ] + [
            _describe_absent_field(f"field for --{option}", pattern, features)
            for option in ("include", "exclude", "numeric", "nominal")
            for pattern in getattr(layout, option)
            if not (allow_later_fields and "*" in pattern)
            and not any(matches_any(name, (pattern,)) for name in features)
        ]

    def find_problem(
        self, required_roles: Collection[Role] = (Role.LABEL,), *, awaits_labels: bool = False
    ) -> str | None:
        """Return why the input is unusable, once that is certain. With `awaits_labels`, labels may follow."""
        if not self.valid_count:
            return self._describe_unreadable_input()
        layout, prefix = self.layout, f"in the first {self.record_count:,} records"
        absent_roles = self._find_absent_roles()
        if layout.is_native:
            absent_roles.pop(Role.LABEL, None)
        implicit_features = [
            field
            for field in self.fields
            if layout.get_roles(field) == [Role.FEATURE] and not layout.is_explicit_feature(field)
        ]
        for role, name in absent_roles.items():
            if role in required_roles and (
                self.is_complete or _find_similar_names(name, self.fields, _TYPO_SIMILARITY)
            ):
                return f"{prefix}: {_describe_absent_field(f'{role} field', name, self.fields)}"
            if (
                role == Role.LABEL
                and awaits_labels
                and (similar_names := _find_similar_names(name, implicit_features, _TYPO_SIMILARITY))
            ):
                remedy = "If not, name that field in --numeric, --nominal or --exclude"
                return f"{prefix}: {_describe_absent_field('label field', name, similar_names)} {remedy}"
        return self.class_sample.find_problem(is_final=self.is_complete)

    def _find_absent_roles(self) -> dict[Role, str]:
        return {role: name for role, name in self.layout.role_fields.items() if name not in self.fields}

    def _describe_unreadable_input(self) -> str | None:
        if not self.record_count:
            return None
        wrong_format, count = self._wrong_formats.most_common(1)[0]
        if wrong_format and (self.is_complete or count == self.record_count >= 3):
            return wrong_format
        if not self.is_complete:
            return None
        cause = self._rejection_counts.most_common(1)[0][0]
        problem = f"the first {self.record_count:,} records all failed ({cause})"
        if not self.fields:
            return problem
        if not self.layout.is_native:
            return "; ".join([problem, *self.list_unmatched_names()])
        fields = format_names(self.fields)
        return f"{problem}; for your own layout, give --label-field {NO_LABEL} or one of: {fields}"

    def _get_group_titles(self, name: str, roles: list[Role]) -> list[str]:
        if roles not in ([Role.FEATURE], [Role.IDENTIFIER]):
            return list(map(str, roles))
        if name in self._quoted and not matches_any(name, self.layout.nominal):
            return [QUOTED_TITLE]
        kinds = {"numeric features": self._numeric, "nominal features": self._nominal}
        return [title for title, names in kinds.items() if name in names] or [OMITTED_TITLE]


def format_names(names: Collection[str]) -> str:
    listed = [name if name.isprintable() and name else repr(name) for name in list(names)[:_MAX_LISTED_NAMES]]
    omitted_count = len(names) - len(listed)
    return ", ".join(listed) + (f" and {omitted_count:,} more" if omitted_count else "")


def _find_similar_names(name: str, fields: Collection[str], cutoff: float = 0.6) -> list[str]:
    fields_by_form = {form.lower(): field for field in fields for form in (field.rpartition(".")[2], field)}
    matches = get_close_matches(name.lower(), fields_by_form, 3, cutoff)
    return list(dict.fromkeys(fields_by_form[form] for form in matches))


def _describe_absent_field(description: str, name: str, fields: Collection[str]) -> str:
    suggestions = format_names(_find_similar_names(name, fields))
    hint = f"did you mean {suggestions}?" if suggestions else f"the fields are {format_names(fields)}"
    return f"there is no {description} {name!r}; {hint}"
