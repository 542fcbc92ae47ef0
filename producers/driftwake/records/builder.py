"""Builds a batch from parsed columns. This is the only code that applies a Layout to values."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftwake.records.batch import MISSING, Batch, DictionaryColumn
from driftwake.records.binary_columns import StringColumn
from driftwake.records.columns import DistinctValues, Indexes, ParsedColumn
from driftwake.records.layout import FEATURES_FIELD, READING_VERSION, Layout, Role
from driftwake.records.rejections import Reason, RecordRejectedError, Rejection, RowRejections, WrongTypeError
from driftwake.records.times import parse_time_column, parse_time_ms
from driftwake.records.values import FeatureKind, ValueParser, format_identifier

EMPTY_RECORD_DETAIL = "neither a feature nor a label"


class DecodeResult(NamedTuple):
    batch: Batch  # the valid records
    rows: Indexes  # the input index of each valid record
    rejections: list[Rejection]  # in input order


@lru_cache(maxsize=4_096)
def _resolve_field(
    layout: Layout, reading_version: int, field: str, declared: FeatureKind | None
) -> tuple[list[Role], ValueParser]:
    name = layout.get_feature_name(field)
    return layout.get_roles(field), ValueParser.for_field(layout, name, declared, reading_version)


class BatchBuilder:
    """Collects the columns of `row_count` records, rejects invalid records and builds a batch of the rest."""

    def __init__(
        self,
        layout: Layout,
        row_count: int,
        *,
        ids: bool,
        times: bool,
        reading_version: int = READING_VERSION,
    ) -> None:
        self.layout, self.row_count = layout, row_count
        self._resolve_field = partial(_resolve_field, layout, reading_version)
        self._reads_ids, self._reads_times = ids, times
        self.rejections = RowRejections()
        self._numeric: dict[str, NDArray[np.float64]] = {}
        self._nominal: dict[str, DictionaryColumn] = {}
        self._role_columns: dict[Role, list[ParsedColumn]] = {role: [] for role in layout.role_fields}
        self._has_features = np.zeros(row_count, bool)

    def add_column(self, column: ParsedColumn) -> None:
        roles, parser = self._resolve_field(column.name, column.declared)
        if self.layout.is_native and column.name == FEATURES_FIELD and dict in column.types:
            self._has_features[_get_row_selector(column)] = True
        elif self.layout.is_native and column.name == FEATURES_FIELD and list not in column.types:
            self._parse_values(column, _reject_non_null)
        elif roles == [Role.TIME] and list in column.types and len(column):  # a Parquet list has no values
            assert isinstance(column.values, list)
            time_arrays = DistinctValues(np.arange(len(column)), column.values)  # lists are not hashable
            self._role_columns[Role.TIME].append(replace(column, values=time_arrays))
        elif not column.types.isdisjoint((dict, list)):
            if roles[0] in self._role_columns or (
                self.layout.is_native and (roles == [Role.FEATURE] or column.name == FEATURES_FIELD)
            ):
                detail = f"{column.name}: expected a number, string or boolean"
                self.rejections.reject_rows(self._get_rows(column), Reason.WRONG_TYPE, detail)
        elif roles == [Role.FEATURE]:
            self._add_feature(self.layout.get_feature_name(column.name), column, parser)
        elif roles[0] in self._role_columns:
            for role in roles:
                self._role_columns[role].append(column)

    def build_batch(
        self, keys: DictionaryColumn | None = None, times: NDArray[np.int64] | None = None
    ) -> DecodeResult:
        """`keys` and `times` are the defaults for records without a model field or a time field."""
        labels = self._build_classes(Role.LABEL)
        predictions = self._build_classes(Role.PREDICTION) if Role.PREDICTION in self._role_columns else None
        ids = self._build_ids() if self._reads_ids else None
        label_only = self._classify_rows(labels, predictions, ids)
        if Role.MODEL in self._role_columns:
            keys = self._build_string_column(Role.MODEL, format_identifier)
            if ids is not None and (is_keyless := keys.codes == MISSING).any():
                # A label needs no model field: it goes to the model of its record.
                is_label = is_keyless & (labels.codes != MISSING) & ids.is_nonempty
                label_only = is_label if label_only is None else label_only | is_label
                codes = np.where(is_label, np.int32(len(keys.names)), keys.codes)
                keys = DictionaryColumn(codes, [*keys.names, ""])
            self._require_field(keys.codes != MISSING, Role.MODEL)
        times, lacks_time = self._build_times(times) if self._reads_times else (None, None)
        concepts = self._build_concepts()
        batch = Batch(
            self._numeric,
            self._nominal,
            labels,
            keys,
            concepts,
            times,
            ids,
            predictions,
            lacks_time,
            label_only,
        )
        rows = np.arange(self.row_count)
        if self.rejections:
            rows = np.delete(rows, list(self.rejections))
            batch = batch[rows]
        return DecodeResult(batch, rows, sorted(self.rejections.values()))

    def _add_feature(self, name: str, column: ParsedColumn, parser: ValueParser) -> None:
        numbers = None if parser.is_nominal else column.to_floats()
        if numbers is None:
            codes, values = self._parse_values(column, parser.parse_feature)
            types = set(map(type, values))
            if str in types:
                strings = [value if type(value) is str else None for value in values]
                self._nominal[name] = self._merge_strings(self._nominal.get(name), column, codes, strings)
            if float not in types:
                return
            numbers = np.array([value if type(value) is float else np.nan for value in values])[codes]
        is_present = np.isfinite(numbers)
        if parser.upper_bound < np.inf:
            is_present &= numbers < parser.upper_bound
        if not is_present.all():
            if not is_present.any():
                return
            numbers = np.where(is_present, numbers, np.nan)
        self._numeric[name] = self._scatter_values(self._numeric.get(name), column, numbers, np.nan)

    def _parse_values(
        self, column: ParsedColumn, parse_value: Callable[[Any], Any]
    ) -> tuple[NDArray[np.integer], list[Any]]:
        """Parse each distinct value once, and reject the rows whose value is invalid."""
        codes, values = column.encode_dictionary()
        parsed_values, errors = [], {}
        for code, value in enumerate(values):
            try:
                parsed_values.append(parse_value(value))
            except RecordRejectedError as error:
                parsed_values.append(None)
                errors[code] = error.reason, f"{column.name}: {error}"
        if errors:
            is_invalid = np.isin(codes, list(errors))
            for row, code in zip(self._get_rows(column)[is_invalid], codes[is_invalid].tolist(), strict=True):
                self.rejections.reject_rows([row], *errors[code])
        return codes, parsed_values

    def _scatter_values(
        self, merged: Any, column: ParsedColumn, column_values: NDArray[Any], missing: Any
    ) -> NDArray[Any]:
        """Write `column_values` to the rows of `column`. A column for all rows must be added first."""
        if column.rows is None:
            return column_values
        if merged is None:
            merged = np.full(self.row_count, missing, column_values.dtype)
        merged[column.rows] = column_values
        return merged

    def _merge_strings(
        self, merged: DictionaryColumn | None, column: ParsedColumn, codes: Any, strings: list[str | None]
    ) -> DictionaryColumn:
        existing_names = () if merged is None else merged.names
        dictionary = DictionaryColumn.from_values([*existing_names, *strings])
        codes = dictionary.codes[len(existing_names) :].take(codes)
        codes = self._scatter_values(None if merged is None else merged.codes, column, codes, MISSING)
        return DictionaryColumn(codes, dictionary.names)

    def _build_string_column(self, role: Role, parse_value: Callable[[Any], str | None]) -> DictionaryColumn:
        merged = None
        for column in self._role_columns[role]:
            merged = self._merge_strings(merged, column, *self._parse_values(column, parse_value))
        return DictionaryColumn(np.full(self.row_count, MISSING, np.int32), []) if merged is None else merged

    def _build_classes(self, role: Role) -> DictionaryColumn:
        declared = next((column.declared for column in self._role_columns[role]), None)
        _, parser = self._resolve_field(self.layout.role_fields[role], declared)
        return self._build_string_column(role, parser.parse_label)

    def _build_ids(self) -> StringColumn:
        id_columns = []
        for column in self._role_columns.get(Role.ID, ()):
            if not isinstance(column_values := column.values, StringColumn):
                codes, values = self._parse_values(column, format_identifier)
                column_values = StringColumn.from_values(values)[codes]
            id_columns.append((_get_row_selector(column), column_values))
        return StringColumn.interleave_columns(id_columns, self.row_count)

    def _build_times(self, default: NDArray[np.int64] | None) -> tuple[NDArray[np.int64] | None, Any]:
        """Return `Batch.times` and `Batch.lacks_time`."""
        if Role.TIME not in self._role_columns:
            return default, None
        times = np.full(self.row_count, np.nan)
        for column in self._role_columns[Role.TIME]:
            if (column_values := parse_time_column(column)) is None:
                codes, values = self._parse_values(column, partial(parse_time_ms, field=column.name))
                column_values = np.array(values, np.float64)[codes]
            times = self._scatter_values(times, column, column_values, np.nan)
        has_time = ~np.isnan(times)
        if default is None:
            self._require_field(has_time, Role.TIME)
        lacks_time = ~has_time if self.layout.time and not has_time.all() else None
        return np.where(has_time, times, 0 if default is None else default).astype(np.int64), lacks_time

    def _build_concepts(self) -> NDArray[np.int64] | None:
        merged = None
        for column in self._role_columns.get(Role.CONCEPT, ()):
            codes, values = self._parse_values(column, _parse_concept)
            merged = self._scatter_values(merged, column, np.array(values, np.int64).take(codes), MISSING)
        return merged

    def _classify_rows(
        self, labels: DictionaryColumn, predictions: DictionaryColumn | None, ids: StringColumn | None
    ) -> NDArray[np.bool_] | None:
        """Return `Batch.label_only`, and reject the rows that give nothing to predict, score or join."""
        is_record = self._has_features
        if predictions is not None:
            is_record |= predictions.codes != MISSING
        if not self.layout.is_native:
            for numbers in self._numeric.values():
                if is_record.all():
                    break
                is_record |= ~np.isnan(numbers)
            for strings in self._nominal.values() if not is_record.all() else ():
                is_record |= strings.codes != MISSING
        if is_record.all():
            return None
        has_label = labels.codes != MISSING
        label_only = ~is_record & has_label & (ids or self._build_ids()).is_nonempty
        is_valid = is_record | (label_only if self.layout.is_native else has_label)
        detail = f'no "{FEATURES_FIELD}" object' if self.layout.is_native else EMPTY_RECORD_DETAIL
        self.rejections.reject_rows(np.flatnonzero(~is_valid), Reason.MISSING_FIELD, detail)
        return label_only

    def _require_field(self, is_present: NDArray[np.bool_], role: Role) -> None:
        detail = f"{self.layout.role_fields[role]} has no value"
        self.rejections.reject_rows(np.flatnonzero(~is_present), Reason.MISSING_FIELD, detail)

    def _get_rows(self, column: ParsedColumn) -> Indexes:
        return np.arange(self.row_count) if column.rows is None else column.rows


def _get_row_selector(column: ParsedColumn) -> Indexes | slice:
    return slice(None) if column.rows is None else column.rows


def _reject_non_null(value: Any) -> None:
    if value is not None:
        raise WrongTypeError("expected an object")


def _parse_concept(value: Any) -> int:
    return int(value) if type(value) in (int, float) and 0 <= value < 2**53 else MISSING
