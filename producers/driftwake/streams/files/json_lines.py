"""JSON Lines: one message per line, parsed by the same decoder as a topic."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from driftwake.core.errors import InputError
from driftwake.records.batch import Batch
from driftwake.records.binary_columns import BinaryColumn
from driftwake.records.layout import FEATURES_FIELD, Layout, Role
from driftwake.records.messages import Messages
from driftwake.records.rejections import RecordRejectedError
from driftwake.serialization.decoder import Decoder
from driftwake.serialization.json.fallback import parse_message
from driftwake.serialization.schema_report import SCHEMA_SAMPLE_SIZE, SchemaReport, format_names
from driftwake.streams.files.line_reader import LineReader, TextBlock
from driftwake.streams.files.table_schema import (
    LABEL_NAMES,
    FileContent,
    list_label_candidates,
    log_schema_report,
    require_valid_batch,
    resolve_label,
)


def read_json_lines(reader: LineReader, layout: Layout) -> FileContent:
    blocks = filter(None, (_build_messages(reader.name, block) for block in reader.read_blocks()))
    first_block = next(blocks)  # the format was recognised by its first object
    layout = _resolve_layout(layout, reader, first_block)
    return FileContent(layout, _decode_blocks(reader, layout, chain([first_block], blocks)))


def _decode_blocks(reader: LineReader, layout: Layout, blocks: Iterable[Messages]) -> Iterator[Batch]:
    decoder = Decoder(layout, ids=Role.ID in layout.role_fields, times=Role.TIME in layout.role_fields)
    for messages in blocks:
        for decoded in decoder.decode_chunks(messages):
            lines = messages.offsets
            batch = require_valid_batch(decoded, lambda row, lines=lines: f"{reader.name}, line {lines[row]}")  # type: ignore[misc]
            if batch.lacks_time is not None and (untimed := decoded.rows[batch.lacks_time]).size:
                raise reader.create_error(lines[untimed[0]], f"{layout.time} has no value")
            # A file has no message keys, and the native format's ids and times are optional.
            keys = batch.keys if layout.model_field else None
            ids = batch.ids if batch.ids and batch.ids.is_nonempty.any() else None
            times = batch.times if batch.times is not None and (layout.time or batch.times.any()) else None
            yield replace(batch, keys=keys, ids=ids, times=times)


def _build_messages(name: str, block: TextBlock) -> Messages:
    lines: list[Any] = list(map(bytes.strip, block.text.encode().split(b"\n")))
    line_numbers = block.first_line + np.flatnonzero(np.fromiter(map(len, lines), np.int64, len(lines)))
    message_count = len(line_numbers)
    keys, values = BinaryColumn.create_nulls(message_count), BinaryColumn.from_values(filter(None, lines))
    return Messages(name, 0, keys, values, line_numbers, np.zeros(message_count, np.int64))


def _resolve_layout(layout: Layout, reader: LineReader, messages: Messages) -> Layout:
    """Check `layout` against `messages`. Outside the native format, the label defaults to the last field."""
    try:
        first_record = parse_message(messages.values[0])
    except RecordRejectedError as error:
        cause = "this is an array (jq -c '.[]' converts it)" if messages.values[0].startswith(b"[") else error
        raise reader.create_error(messages.offsets[0], f"expected one JSON object a line: {cause}") from None
    if FEATURES_FIELD not in first_record and layout.label is None:
        layout = _choose_label(reader.name, layout, messages)
    report = SchemaReport(layout).add_messages(messages)
    if unmatched := report.list_unmatched_names(allow_later_fields=True):
        raise InputError(f"{reader.name}: in the first {report.record_count:,} records: {unmatched[0]}")
    log_schema_report(reader.name, report)
    return layout


def _choose_label(source: str, layout: Layout, messages: Messages) -> Layout:
    """The last field is the label if most records have it, and each of those ends with it."""
    field_lists: Counter[tuple[str, ...]] = Counter()
    for message in messages.values[:SCHEMA_SAMPLE_SIZE]:
        with suppress(RecordRejectedError):  # reported with its line when the record is decoded
            fields = parse_message(message).items()
            field_lists[tuple(name for name, value in fields if not isinstance(value, dict | list))] += 1
    candidates = list_label_candidates(layout, dict.fromkeys(chain.from_iterable(field_lists)))
    if any(name.lower() in LABEL_NAMES for name in candidates):
        return resolve_label(source, layout, candidates)
    last_fields: Counter[str] = Counter()
    is_candidate = set(candidates).__contains__
    for names, count in field_lists.items():
        if last_field := next(filter(is_candidate, reversed(names)), None):
            last_fields[last_field] += count
    if len(last_fields) > 1:
        label, count = last_fields.most_common(1)[0]
        occurrence_count = sum(count for names, count in field_lists.items() if label in names)
        if count < occurrence_count or 2 * count <= field_lists.total():
            raise InputError(
                f"{source}: records end with different fields ({format_names(last_fields)}); "
                "name the label with --label-field"
            )
    return resolve_label(source, layout, [name for name, _ in last_fields.most_common(1)])
