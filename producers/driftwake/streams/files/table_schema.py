"""Converts tables with a fixed set of columns to batches, and chooses their label column."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from driftwake.core.errors import InputError
from driftwake.records.batch import MISSING, Batch
from driftwake.records.builder import EMPTY_RECORD_DETAIL, BatchBuilder, DecodeResult
from driftwake.records.columns import ParsedColumn
from driftwake.records.layout import INDEX_COLUMN_NAMES, Layout, Role
from driftwake.records.rejections import MAX_FIELDS
from driftwake.serialization.schema_report import OMITTED_TITLE, QUOTED_TITLE, SchemaReport, format_names

log = logging.getLogger(__name__)

LABEL_NAMES = ("label", "class", "target")

RowLocator = Callable[[int], str]  # from a row index to its location, such as "data.csv, line 7"


class FileContent(NamedTuple):
    layout: Layout  # with the label resolved
    batches: Iterator[Batch]
    nominal: Collection[str] = ()  # the columns that the file declares nominal


class TableSchema:
    """A layout resolved against a table's column names."""

    def __init__(self, source: str, names: Sequence[str], layout: Layout) -> None:
        self.source = source
        if len(names) > MAX_FIELDS:
            raise InputError(f"{source}: {len(names):,} columns, over the limit of {MAX_FIELDS:,}")
        if duplicates := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"{source}: more than one column is called {format_names(duplicates)}")
        self.layout = resolve_label(source, match_column_names(layout, names), names)
        self.roles = {name: self.layout.get_roles(name) for name in names}
        self._schema_report: SchemaReport | None = SchemaReport(self.layout)
        self._schema_report.add_fields(names)
        if unmatched := self._schema_report.list_unmatched_names():
            raise InputError(f"{source}: {unmatched[0]}")

    def is_read(self, name: str) -> bool:
        return self.roles[name] not in ([Role.EXCLUDED], [Role.IDENTIFIER])

    def is_feature(self, name: str) -> bool:
        return self.roles[name] == [Role.FEATURE]

    def build_batch(self, columns: Iterable[ParsedColumn], row_count: int, locate_row: RowLocator) -> Batch:
        builder = BatchBuilder(self.layout, row_count, ids=self.layout.id is not None, times=True)
        for column in columns:
            builder.add_column(column)
        batch = require_valid_batch(builder.build_batch(), locate_row)
        if self._schema_report and len(batch):
            self._schema_report.add_batch(batch)
            log_schema_report(self.source, self._schema_report)
            if (batch.labels.codes == MISSING).all():
                log.warning("%s: the first %d records have no %r", self.source, len(batch), self.layout.label)
            self._schema_report = None
        return batch


def resolve_label(source: str, layout: Layout, names: Sequence[str]) -> Layout:
    """If `layout` names no label, use the last candidate in LABEL_NAMES, or else the last candidate."""
    if layout.label is not None:
        return layout
    candidates = list_label_candidates(layout, names)
    if not candidates:
        raise InputError(f"{source}: no column is left to be the label")
    conventional_names = [name for name in candidates if name.lower() in LABEL_NAMES]
    label = (conventional_names or candidates)[-1]
    if _clear_label(layout).get_roles(label) == [Role.IDENTIFIER]:
        raise InputError(
            f"{source}: the last column, {label!r}, looks like an id; name the label with --label-field"
        )
    if label != candidates[-1] or not conventional_names:
        log.warning("%s: taking %r as the label (--label-field chooses another)", source, label)
    return replace(layout, label=label)


def list_label_candidates(layout: Layout, names: Iterable[str]) -> list[str]:
    get_roles = _clear_label(layout).get_roles
    return [name for name in names if get_roles(name) in ([Role.FEATURE], [Role.IDENTIFIER])]


def _clear_label(layout: Layout) -> Layout:
    return replace(layout, label="\0", include=(), exclude=layout.exclude + INDEX_COLUMN_NAMES)


def exclude_columns(layout: Layout, names: Iterable[str]) -> Layout:
    """Exclude `names` from the features and the label candidates. They can still be the time or the id."""
    return replace(layout, exclude=layout.exclude + tuple(names))


def require_valid_batch(decoded: DecodeResult, locate_row: RowLocator) -> Batch:
    """Return the batch, without empty rows. Raise InputError for any other rejected record."""
    for rejection in decoded.rejections:
        if rejection.detail != EMPTY_RECORD_DETAIL:
            raise InputError(f"{locate_row(rejection.index)}: {rejection.detail}")
    return decoded.batch


def log_schema_report(source: str, schema_report: SchemaReport) -> None:
    for title, names in schema_report.group_fields().items():
        level = logging.WARNING if title in (OMITTED_TITLE, QUOTED_TITLE) else logging.INFO
        log.log(level, "%s: %s: %s", source, title, format_names(names))


def match_column_names(layout: Layout, names: Sequence[str]) -> Layout:
    """Replace the field names in `layout` with the column `names` that match them case-insensitively."""
    column_names = {name.lower(): name for name in names} | {name: name for name in names}

    def match_name(name: str) -> str:
        return column_names.get(name, column_names.get(name.lower(), name))

    changes: dict[str, Any] = {}
    for key in ("label", "id", "time", "prediction", "include", "exclude", "numeric", "nominal"):
        if value := getattr(layout, key):
            changes[key] = match_name(value) if isinstance(value, str) else tuple(map(match_name, value))
    if layout.model_field:
        changes["model_per"] = f"field:{match_name(layout.model_field)}"
    return replace(layout, **changes)
