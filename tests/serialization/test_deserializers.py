"""The conformance suite for Deserializer. Add each implementation to FORMATS."""

import json
from collections.abc import Callable
from typing import NamedTuple

import msgspec
import numpy as np
import pytest

from driftwake.records.batch import MAX_BATCH_CELLS
from driftwake.records.layout import Layout
from driftwake.records.rejections import (
    MAX_DEPTH,
    MAX_FIELDS,
    MAX_MESSAGE_BYTES,
    Reason,
    RecordRejectedError,
    RowRejections,
)
from driftwake.serialization.decoder import Decoder
from driftwake.serialization.deserializer import ParsedColumns
from driftwake.serialization.flatten import flatten_records, parse_records, require_value
from driftwake.serialization.json.deserializer import JsonDeserializer
from driftwake.serialization.schema_report import OMITTED_TITLE, SchemaReport
from tests.support.batches import get_features, get_records, make_messages

LAYOUT = Layout(label="outcome.fraud", id="id", time="time", model_per="key", exclude=("note",))
FEATURES = {"amount": 2.5, "card.network": "visa", "card.present": "true"}
RECORD = {
    "id": "p-1",
    "time": "2026-03-01T10:00:00Z",
    "user_id": 4,
    "amount": 2.5,
    "card": {"network": "visa", "present": True},
    "note": "x",
    "outcome": {"fraud": 0},
}


class MessagePackDeserializer:
    def deserialize_messages(self, messages, *, allow_partial=False, all_fields=False):
        message_count, rejections = (
            min(len(messages), 1_000) if allow_partial else len(messages),
            RowRejections(),
        )
        records = parse_records(messages.values, list(range(message_count)), self._parse_value, rejections)
        columns = [column for _, column in flatten_records(records, rejections)]
        return ParsedColumns(columns, rejections, message_count)

    def describe_wrong_format(self, value):
        return "the messages look like Avro" if value and value.startswith(b"Obj\x01") else None

    @staticmethod
    def _parse_value(value):
        try:
            return msgspec.msgpack.decode(require_value(value), type=dict[str, object])
        except msgspec.ValidationError as error:
            raise RecordRejectedError(Reason.NOT_AN_OBJECT, str(error)) from None
        except msgspec.DecodeError as error:
            raise RecordRejectedError(Reason.NOT_JSON, str(error)) from None


class MessageFormat(NamedTuple):
    make_deserializer: Callable  # takes the Layout
    encode_record: Callable

    def make_messages(self, records, keys=None):
        values = [
            record if isinstance(record, bytes | None) else self.encode_record(record) for record in records
        ]
        return make_messages(values, keys)

    def make_decoder(self, layout, **options):
        return Decoder(layout, self.make_deserializer(layout), **options)

    def make_report(self, layout):
        return SchemaReport(layout, deserializer=self.make_deserializer(layout))


FORMATS = {
    "json": MessageFormat(JsonDeserializer, lambda record: json.dumps(record).encode()),
    "msgpack": MessageFormat(lambda _: MessagePackDeserializer(), msgspec.msgpack.encode),
}


@pytest.fixture(params=FORMATS)
def message_format(request):
    return FORMATS[request.param]


def make_nested_record(depth):
    return {"a": make_nested_record(depth - 1) if depth > 1 else 1}


def test_all_fields_are_named_by_path_on_every_call(message_format):
    deserializer, messages = message_format.make_deserializer(LAYOUT), message_format.make_messages([RECORD])
    for _ in range(2):
        parsed = deserializer.deserialize_messages(messages, all_fields=True)
        assert {column.name for column in parsed.columns} == {*RECORD, *FEATURES, "outcome.fraud"}
        assert {column.name for column in parsed.columns if dict in column.types} == {"card", "outcome"}
        assert (parsed.rejections, parsed.message_count) == ({}, 1)
        deserializer.deserialize_messages(messages)


@pytest.mark.parametrize("allow_partial", [False, True])
def test_no_messages_give_no_columns(message_format, allow_partial):
    deserializer = message_format.make_deserializer(LAYOUT)
    assert deserializer.deserialize_messages(make_messages([]), allow_partial=allow_partial) == ([], {}, 0)


def test_decoder_applies_the_layout_and_names_the_models(message_format):
    decoder = message_format.make_decoder(LAYOUT, ids=True, times=True)
    for _ in range(2):
        batch = decoder.decode_batch(message_format.make_messages([RECORD] * 2, [b"a", b"b"])).batch
        assert get_records([batch]) == [(FEATURES, "0")] * 2
        assert (batch.ids.tolist(), batch.times.tolist()) == (["p-1"] * 2, [1_772_359_200_000] * 2)
        assert batch.keys.tolist() == ["a", "b"]


def test_values_do_not_depend_on_other_messages(message_format):
    rows = [{"a": 1.5}, {"a": "red", "b": 2}, {"a": None}, {}, {"a": True}, {"b": 3}]
    expected = [{"a": 1.5}, {"a": "red", "b": 2}, {}, {}, {"a": "true"}, {"b": 3}]
    decoder = message_format.make_decoder(Layout())
    messages = message_format.make_messages([{"features": row} for row in rows])
    for selection in (slice(None), slice(None, None, -1), slice(1, 2), slice(None)):
        assert get_features(decoder.decode_batch(messages[selection]).batch) == expected[selection]


@pytest.mark.parametrize(
    ("invalid_record", "reason"),
    [
        (None, Reason.TOMBSTONE),
        (b"\xc1", Reason.NOT_JSON),
        ([1], Reason.NOT_AN_OBJECT),
        ({"a": "x" * MAX_MESSAGE_BYTES}, Reason.TOO_LARGE),
        ({f"x{index}": 1 for index in range(MAX_FIELDS + 1)}, Reason.TOO_LARGE),
        (make_nested_record(MAX_DEPTH + 1), Reason.TOO_DEEP),
        ({"a.b": 1, "a": {"b": 2}}, Reason.WRONG_TYPE),
    ],
    ids=lambda value: str(value)[:20],
)
def test_only_the_invalid_message_is_rejected(message_format, invalid_record, reason):
    decoder = message_format.make_decoder(LAYOUT)
    for _ in range(2):
        batch, rows, rejections = decoder.decode_batch(
            message_format.make_messages([RECORD, invalid_record, RECORD])
        )
        assert (get_features(batch), rows.tolist()) == ([FEATURES] * 2, [0, 2])
        assert [rejection[:2] for rejection in rejections] == [(1, reason)]


def test_chunks_are_bounded_and_cover_every_message(message_format):
    records = [None if row == 2_500 else {"features": {f"x{row}": row}} for row in range(3_000)]
    messages = message_format.make_messages(records)
    chunks = list(message_format.make_decoder(Layout()).decode_chunks(messages))
    assert max(len(batch) * len(batch.numeric) for batch, _, _ in chunks) <= 2 * MAX_BATCH_CELLS
    assert [rejection.index for chunk in chunks for rejection in chunk.rejections] == [2_500]
    assert np.concatenate([chunk.rows for chunk in chunks]).tolist() == [*range(2_500), *range(2_501, 3_000)]
    assert all(batch.numeric[f"x{rows[-1]}"][-1] == rows[-1] for batch, rows, _ in chunks)
    assert message_format.make_deserializer(Layout()).deserialize_messages(messages).message_count == 3_000


def test_schema_report_lists_ignored_fields(message_format):
    report = message_format.make_report(LAYOUT).add_messages(message_format.make_messages([RECORD, None]))
    assert (report.record_count, report.valid_count, report.find_problem()) == (2, 1, None)
    assert report.group_fields() == {
        "excluded": ["note"],
        "id": ["id"],
        "label": ["outcome.fraud"],
        OMITTED_TITLE: ["user_id"],
        "nominal features": ["card.network", "card.present"],
        "numeric features": ["amount"],
        "time": ["time"],
    }


def test_schema_report_names_a_wrong_format(message_format):
    report = message_format.make_report(LAYOUT).add_messages(make_messages([b"Obj\x01\x04"] * 3))
    assert "look like Avro" in report.find_problem()
