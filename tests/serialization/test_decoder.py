import gc
import json
import math
import tracemalloc
from unittest.mock import Mock

import numpy as np
import pytest

from driftwake.core.errors import InputError
from driftwake.records.layout import Layout
from driftwake.records.rejections import MAX_DEPTH, MAX_FIELDS, MAX_MESSAGE_BYTES
from driftwake.records.values import split_features_by_type
from driftwake.serialization.decoder import Decoder
from driftwake.serialization.json import deserializer as json_deserializer
from tests.support.batches import get_features, make_messages

VALID_RECORD = {"features": {"a": 1.5, "b": "red"}, "label": 1}
PAYMENT = {
    "paymentId": "p-1",
    "created_at": "2026-03-01T10:00:00Z",
    "settled_at": 1772359200,
    "trace": "123e4567-e89b-12d3-a456-426614174000",
    "amount": 12.5,
    "time": 14,
    "user": {"id": 7, "zip": 90210, "paid": True, "shop": "north"},
    "items": [{"sku": 1}],
    "outcome": {"fraud": False, "guess": "TRUE"},
}


def decode_records(records, layout=None, keys=None, **options):
    """Decode twice: the first pass uses the fallback parser and infers the schema for the scanner."""
    decoder = Decoder(layout, **options)
    first, second = (decoder.decode_batch(make_messages(records, keys, partition=3)) for _ in range(2))
    assert (get_features(first.batch), first.rejections) == (get_features(second.batch), second.rejections)
    return second


def make_nested_message(depth):
    return b'{"features":{},"x":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


def test_each_value_is_typed_independently():
    values = [1, -2.5, "3", " red ", True, "FALSE", None, math.nan, -math.inf, 10**400, "", "?", "NA"]
    expected = [1.0, -2.5, "3", "red", "true", "false", None, None, None, None, None, None, "NA"]
    batch = decode_records([{"features": {"a": value}} for value in values]).batch
    assert [row.get("a") for row in get_features(batch)] == expected
    split_features = [split_features_by_type({"a": value}) for value in values]
    assert [(numeric | nominal).get("a") for numeric, nominal in split_features] == expected


def test_python_values_may_be_numpy_scalars_but_not_containers():
    assert split_features_by_type({1: np.int8(3), "b": np.True_}) == ({"1": 3.0}, {"b": "true"})
    with pytest.raises(InputError, match="feature a"):
        split_features_by_type({"a": [1]})


def test_records_may_have_different_features():
    rows = [{"a": 1.0}, {"a": 2.0, "b": "x"}, {"b": "y"}, {}]
    assert get_features(decode_records([{"features": row} for row in rows]).batch) == rows


def test_equivalent_labels_have_one_class_name():
    labels = [1, "1", 1.0, True, "true", "TRUE", None, "", math.nan, -1]
    batch = decode_records([VALID_RECORD | {"label": label} for label in labels]).batch
    assert batch.labels.tolist() == ["1"] * 3 + ["true"] * 3 + [None] * 3 + ["-1"]


@pytest.mark.parametrize(
    ("invalid_record", "reason"),
    [
        (b"not json", "not_json"),
        (b"", "not_json"),
        (b'{"features":{"b":"\xff"}}', "not_json"),
        (b'{"features":{"b":"\\ud800"}}', "not_json"),
        (json.dumps(VALID_RECORD).encode() * 2, "not_json"),
        (None, "tombstone"),
        ([], "not_an_object"),
        ({"features": [1, 2]}, "wrong_type"),
        ({"features": 3}, "wrong_type"),
        ({"features": {"a": {"b": 1}}}, "wrong_type"),
        (VALID_RECORD | {"label": [1]}, "wrong_type"),
        ({"a": 1, "label": 1}, "missing_field"),
        (json.dumps(VALID_RECORD).encode() + b" " * MAX_MESSAGE_BYTES, "too_large"),
        ({"features": dict.fromkeys(range(MAX_FIELDS), 1)}, "too_large"),
        ({"features": {"a" * 1001: 1}}, "too_large"),
        (VALID_RECORD | {"label": "a" * 1001}, "too_large"),
        (make_nested_message(MAX_DEPTH + 1), "too_deep"),
        (make_nested_message(100_000), "too_deep"),
        (b'{"a":' * 40 + b"1" + b"}" * 40, "too_deep"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_only_the_invalid_record_is_rejected(invalid_record, reason):
    batch, rows, rejections = decode_records([VALID_RECORD, invalid_record, VALID_RECORD])
    assert get_features(batch) == [VALID_RECORD["features"]] * 2
    assert rows.tolist() == [0, 2]
    assert [rejection[:2] for rejection in rejections] == [(1, reason)]


def test_nesting_at_max_depth_is_accepted():
    assert not decode_records([make_nested_message(MAX_DEPTH)]).rejections


def test_label_message_is_a_row_without_features():
    for layout in (Layout(), Layout(label="label", id="id")):
        batch = decode_records([{"id": 7, "label": "yes"}, {"id": "7", "label": 0}], layout, ids=True).batch
        assert (get_features(batch), batch.labels.tolist()) == ([{}, {}], ["yes", "0"])
        assert batch.ids.tolist() == ["7", "7"]


def test_ids_and_times_are_parsed_only_when_enabled():
    records = [VALID_RECORD | {"id": 1, "concept": 2}, VALID_RECORD]
    default_batch, full_batch = (
        decode_records(records).batch,
        decode_records(records, ids=True, times=True).batch,
    )
    assert (default_batch.ids, default_batch.times, default_batch.concepts.tolist()) == (None, None, [2, -1])
    assert (full_batch.ids.tolist(), full_batch.times.tolist()) == (["1", None], [1000, 1001])


def test_custom_layout_omits_ids_timestamps_and_arrays():
    batch = decode_records([PAYMENT], Layout(label="outcome.fraud", prediction="outcome.guess")).batch
    assert get_features(batch) == [
        {"amount": 12.5, "time": 14, "user.zip": 90210, "user.paid": "true", "user.shop": "north"}
    ]
    assert (batch.labels.tolist(), batch.predictions.tolist()) == (["false"], ["true"])


def test_layout_applies_include_exclude_and_declared_types():
    layout = Layout(
        label="outcome.fraud",
        include=("user", "am*"),
        exclude=("user.shop",),
        nominal=("user.zip", "user.id"),
        numeric=("amount", "user.paid"),
    )
    batch, _, rejections = decode_records([PAYMENT | {"amount": "1e2"}, PAYMENT | {"amount": "much"}], layout)
    assert get_features(batch) == [{"amount": 100, "user.id": "7", "user.zip": "90210", "user.paid": 1}]
    assert rejections == [(1, "wrong_type", "amount: 'much' is not a number")]


def test_common_time_formats_are_parsed():
    seconds = 1774000800
    times = [seconds, seconds * 10**3, seconds * 10**9, str(seconds), "2026-03-20T11:00:00+01:00"]
    times += ["2026-03-20 10:00", "20/03/2026 10:00", "3/20/2026 10:00 AM", "Fri, 20 Mar 2026 10:00:00 GMT"]
    records = [{"y": 1, "t": time} for time in [*times, None, "01/02/2026", "soon", "10:00 CST"]]
    batch, _, rejections = decode_records(records, Layout(label="y", time="t"), times=True)
    assert batch.times.tolist() == [seconds * 1000] * len(times) + [1000 + len(times)]
    assert [rejection.reason for rejection in rejections] == ["wrong_type"] * 3
    assert "day or month first" in rejections[0].detail


@pytest.mark.parametrize(
    ("layout", "models"),
    [
        (Layout(), ["a", "keyless-partition-3", "\\xff", "a"]),
        (Layout(model_per="partition"), ["partition-3"] * 4),
        (Layout(label="label"), ["topic"] * 4),
        (Layout(label="label", model_per="features.b"), ["red"] * 4),
    ],
)
def test_model_key_follows_the_model_scope(layout, models):
    assert (
        decode_records([VALID_RECORD] * 4, layout, [b"a", None, b"\xff", b"a"]).batch.keys.tolist() == models
    )


def test_record_without_its_model_field_is_rejected():
    decoded = decode_records([{"y": 1, "key": 5}, {"y": 1}], Layout(label="y", model_per="field:key"))
    assert decoded.batch.keys.tolist() == ["5"]
    assert decoded.rejections == [(1, "missing_field", "key has no value")]


def test_only_schema_mismatches_use_the_fallback_parser(monkeypatch):
    layout = Layout(label="outcome.fraud")
    wide_record = {"features": {f"x{i}": i / 2 for i in range(300)}}
    for decoder, record in [(Decoder(), VALID_RECORD), (Decoder(), wide_record), (Decoder(layout), PAYMENT)]:
        expected = get_features(decoder.decode_batch(make_messages([record] * 100)).batch)
        parse_spy = Mock(wraps=json_deserializer.parse_message)
        with monkeypatch.context() as patch:
            patch.setattr(json_deserializer, "parse_message", parse_spy)
            batch = decoder.decode_batch(make_messages([record] * 50 + [b"bad"] + [record] * 50)).batch
        parse_spy.assert_called_once_with(b"bad")
        assert get_features(batch) == expected


def test_unique_field_names_do_not_leak_memory():
    decoder = Decoder()

    def measure_memory_after(batch_indexes):
        for batch_index in batch_indexes:
            decoder.decode_batch(
                make_messages([{"features": {f"{batch_index}-{i}": 1 for i in range(40)}}] * 20)
            )
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before, after = measure_memory_after(range(110)), measure_memory_after(range(110, 220))
    finally:
        tracemalloc.stop()
    assert after - before < 300_000


def test_large_schema_mismatches_are_parsed_in_small_chunks():
    large_record = {"features": {'"': "a" * (MAX_MESSAGE_BYTES - 100)}}
    chunks = list(
        Decoder().decode_chunks(make_messages([VALID_RECORD] * 5 + [large_record] * 6 + [VALID_RECORD] * 5))
    )
    assert np.concatenate([chunk.rows for chunk in chunks]).tolist() == list(range(16))
    assert max(np.count_nonzero((chunk.rows >= 5) & (chunk.rows < 11)) for chunk in chunks) <= 2


def test_composed_and_decomposed_accents_are_equal():
    batch = decode_records([{"features": {"a": text}, "label": text} for text in ("\xe9", "e\u0301")]).batch
    assert batch.labels.tolist() == batch.nominal["a"].tolist() == ["\xe9"] * 2
