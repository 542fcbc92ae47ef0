from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftwake.records.layout import Layout
from driftwake.records.rejections import RecordRejectedError
from driftwake.records.times import parse_time_ms
from driftwake.serialization.decoder import Decoder
from tests.support.batches import make_messages

EXPECTED = datetime(2026, 6, 28, 8, 15, 30, tzinfo=UTC).timestamp() * 1000
MIDNIGHT = datetime(2026, 6, 28, tzinfo=UTC).timestamp() * 1000


def decode_times(values, field="t"):
    decoded = Decoder(Layout(label="y", time=field), times=True).decode_batch(
        make_messages([{field: value, "x": 1, "y": 1} for value in values])
    )
    assert not decoded.rejections
    return decoded.batch.times.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "2026-06-28 16:15:30 GMT+08:00",
        "2026-06-28T16:15:30GMT+8",
        "2026-06-28 02:45:30 UTC-0530",
        "Sun Jun 28 16:15:30 GMT+08:00 2026",
        "Sun Jun 28 2026 16:15:30 GMT+0800 (China Standard Time)",
        "Sun Jun 28 10:15:30 CEST 2026",
        "Sun Jun 28 01:15:30 PDT 2026",
        "Sun, 28 Jun 2026 08:15:30 GMT",
        "2026-06-28 16:15:30 +0800 CST",
        "2026-06-28T10:15:30+02:00[Europe/Paris]",
        "2026-06-28T10:15:30+02:00[Europe/Paris][u-ca=iso8601]",
        "2026-06-28T16:15:30+08:00[GMT+08:00]",
        "2026-06-28T08:15:30Z[UTC]",
        "2026-06-28T10:15:30[Europe/Paris]",
        "2026-06-28 00:15:30 Etc/GMT+8",
        "2026-06-28T08:15:30.000000000Z",
        "2026-06-28T10:15:30.000+0200",
        "2026-06-28 08:15:30.0",
        "Jun 28, 2026, 8:15:30\u202fAM",
        "2026-179T08:15:30",
        "2026-W26-7T08:15:30",
        "1782634530.000000000",
        20260628081530,
    ],
)
def test_time_formats_parse_to_the_same_instant(text):
    assert decode_times([text]) == [EXPECTED]


@pytest.mark.parametrize("text", ["2026-06-28+02:00", "20260628+0200"])
def test_offset_after_a_date_is_not_an_hour(text):
    assert decode_times([text]) == [MIDNIGHT - 7_200_000]


def test_number_in_a_date_field_may_be_a_compact_date():
    assert decode_times([20260628, 20269999], "order_date") == [MIDNIGHT, 20269999000]
    assert decode_times([20260628], "elapsed") == [20260628000]


@pytest.mark.parametrize(
    ("components", "expected"),
    [
        ([2026, 6, 28], MIDNIGHT),
        ([2026, 6, 28, 8, 15], EXPECTED - 30_000),
        ([2026, 6, 28, 8, 15, 30, 123_000_000], EXPECTED + 123),
        ([2026, 6, 28, 8, 15, 30, 123], EXPECTED + 123),
    ],
)
def test_jackson_time_array_is_parsed(components, expected):
    assert parse_time_ms(components) == expected


@pytest.mark.parametrize(
    "value",
    [
        [],
        [10, 15, 30],
        [2026, 6, [28]],
        [2026, 6, 10**30],
        "2026-06-28T10:00[Mars/Base]",
        "Jun 28 10:00 IST 2026",
    ],
)
def test_invalid_or_ambiguous_time_is_rejected(value):
    with pytest.raises(RecordRejectedError):
        parse_time_ms(value)


@given(st.integers(-12 * 60, 14 * 60), st.sampled_from(["GMT", "UTC", " GMT", " UTC"]))
def test_prefixed_offset_equals_the_iso_offset(minutes, prefix):
    timestamp = datetime.fromtimestamp(EXPECTED / 1000, timezone(timedelta(minutes=minutes)))
    assert parse_time_ms(f"{timestamp:%Y-%m-%d %H:%M:%S}{prefix}{timestamp:%:z}") == EXPECTED


def test_time_field_may_mix_arrays_and_strings():
    decoder = Decoder(Layout(label="y", time="t"), times=True)
    times = [[2026, 6, 28, 8, 15, 30], "2026-06-28", [2026, 13, 1], [2026, 6, 28]] * 20
    for _ in range(2):  # the second pass uses the compiled scanner
        decoded = decoder.decode_batch(make_messages([{"t": time, "x": 1, "y": 1} for time in times]))
        assert decoded.batch.times.tolist() == [EXPECTED, MIDNIGHT, MIDNIGHT] * 20
        assert [rejection.index for rejection in decoded.rejections] == list(range(2, 80, 4))
