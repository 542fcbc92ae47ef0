"""The JSON Deserializer: routes messages to the scanner or the fallback, and adapts the inferred schema."""

from driftwake.records.batch import MAX_BATCH_CELLS
from driftwake.records.binary_columns import BinaryColumn
from driftwake.records.columns import ParsedColumn
from driftwake.records.layout import Layout
from driftwake.records.messages import Messages
from driftwake.records.rejections import MAX_MESSAGE_BYTES, RowRejections
from driftwake.serialization.deserializer import ParsedColumns
from driftwake.serialization.flatten import PathColumn, flatten_records, parse_records
from driftwake.serialization.json.fallback import parse_message
from driftwake.serialization.json.inferred_schema import InferredSchema

_TOLERATED_MISMATCH_RATE = 1 / 64
_MISMATCH_THRESHOLD = 16  # mismatches above the tolerated rate at which the schema is updated
_MAX_SCHEMA_AGE = 20_000_000  # records after which the schema is inferred again, to drop obsolete fields
_MAX_SCHEMA_FIELDS = 2_048


class JsonDeserializer:
    """`layout` tells the scanner which fields to skip, and in which form to return the others."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._schema: InferredSchema | None = None
        self._mismatch_excess = 0.0
        self._schema_age = 0
        self._chunk_size = 1_000  # small at first, because the fallback parses all until there is a schema

    def deserialize_messages(
        self, messages: Messages, *, allow_partial: bool = False, all_fields: bool = False
    ) -> ParsedColumns:
        while True:
            values = messages.values
            if allow_partial and len(values) > self._chunk_size:
                values = values[: self._chunk_size]
            schema = None if all_fields else self._schema
            columns, mismatches = schema.scan_values(values) if schema else ([], list(range(len(values))))
            if allow_partial and not self._limit_fallback_bytes(values, mismatches):
                continue
            rejections = RowRejections()
            records = parse_records(values, mismatches, parse_message, rejections)
            fallback_columns = flatten_records(records, rejections)
            columns += [column for _, column in fallback_columns]
            if not all_fields:
                self._adapt_schema(fallback_columns, len(records), len(values), columns)
            if not allow_partial or self._limit_cells(columns, len(values)):
                return ParsedColumns(columns, rejections, len(values))

    def describe_wrong_format(self, value: bytes | None) -> str | None:
        name = _detect_binary_format(value) if value and value.lstrip()[:1] != b"{" else None
        return name and f"the messages look like {name}, and only JSON is read"

    def _limit_fallback_bytes(self, values: BinaryColumn, mismatches: list[int]) -> bool:
        """Set the next chunk size, and return whether the mismatches are small enough to parse at once."""
        sizes = values.sizes[mismatches]
        byte_count = int(sizes[sizes <= MAX_MESSAGE_BYTES].sum())  # larger messages are rejected unparsed
        max_chunk_size = len(values) * MAX_MESSAGE_BYTES // max(1, byte_count)
        self._chunk_size = max(1, min(2 * self._chunk_size, max_chunk_size))
        return byte_count <= 2 * MAX_MESSAGE_BYTES

    def _limit_cells(self, columns: list[ParsedColumn], row_count: int) -> bool:
        """Cap the next chunk size, and return whether a dense batch of `columns` is small enough.

        A batch has a cell per field and row, so its size is quadratic if each record has new field names.
        """
        sparse_count = sum(len(column) * 8 < row_count for column in columns)
        field_count = sparse_count + (len(self._schema.fields) if self._schema else 0)
        self._chunk_size = min(self._chunk_size, max(1, MAX_BATCH_CELLS // max(1, field_count)))
        return sparse_count * row_count <= 2 * MAX_BATCH_CELLS

    def _adapt_schema(
        self,
        fallback_columns: list[PathColumn],
        mismatch_count: int,
        row_count: int,
        columns: list[ParsedColumn],
    ) -> None:
        """Update the schema once mismatches are frequent. A rare field does not justify a slower scan."""
        tolerated_count = row_count * _TOLERATED_MISMATCH_RATE
        self._mismatch_excess = max(0, self._mismatch_excess + mismatch_count - tolerated_count)
        self._schema_age += row_count
        if self._schema_age > _MAX_SCHEMA_AGE:
            self._schema, self._schema_age = None, 0
        if not fallback_columns or (self._schema and self._mismatch_excess < _MISMATCH_THRESHOLD):
            return
        self._mismatch_excess = 0
        known_fields = self._schema.fields if self._schema else {}
        # The scanner's cost grows with the fields of the schema, and the fallback's with those of the record.
        max_field_count = min(max(64, 6 * sum(map(len, columns)) / row_count), _MAX_SCHEMA_FIELDS)
        is_mostly_mismatched = mismatch_count * 2 > row_count
        for base_fields in (known_fields, {}) if is_mostly_mismatched else (known_fields,):
            fields = dict(base_fields)
            for path, column in fallback_columns:
                fields[path] = fields.get(path, frozenset()) | column.types
            if len(fields) <= max_field_count:
                if fields != known_fields:
                    self._schema = InferredSchema(self._layout, fields)
                return
        if is_mostly_mismatched:
            self._schema = None


def _detect_binary_format(value: bytes) -> str | None:
    if value[0] == 0 and len(value) > 5:
        payload = "JSON" if value[5:6] == b"{" else "Avro or Protobuf"
        return f"{payload} behind a Confluent Schema Registry header (schema {int.from_bytes(value[1:5])})"
    if value.startswith((b"Obj\x01", b"\xc3\x01")):
        return "Avro"
    text = value[:200].decode(errors="replace")
    if "\ufffd" in text[:-1] or not "".join(text.split()).isprintable():
        return "a binary format such as Avro or Protobuf"
    return None
