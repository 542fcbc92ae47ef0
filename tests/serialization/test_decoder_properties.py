"""A decoded message depends neither on the rest of its batch nor on earlier batches."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from driftwake.records.layout import Layout
from driftwake.serialization.decoder import Decoder
from driftwake.serialization.schema_report import SchemaReport
from tests.support.batches import get_features, make_messages

LAYOUTS = st.sampled_from(
    [
        Layout(),
        Layout(time="t", prediction="a", nominal=("a",), numeric=("b",), exclude=("t",)),
        Layout(label="label", id="id", time="t"),
        Layout(label="a.b", model_per="id", nominal=("features",), numeric=("b",)),
    ]
)
NAMES = st.sampled_from(["a", "b", "a.b", "t", "time", "id", "label", "concept", "features", 'q"', "é", ""])
EDGE_CASE_VALUES = [
    0,
    1,
    1.0,
    True,
    "1",
    "true",
    "NA",
    "?",
    "",
    " a",
    2**53,
    2.0**53,
    2**64 + 1,
    1e300,
    10**400,
    1.7e9,
]
EDGE_CASE_VALUES += ["2026-03-20", "2026-03-20T10:00:00.0005Z", "20.3.2026"]
SCALARS = st.none() | st.sampled_from(EDGE_CASE_VALUES) | st.integers() | st.floats() | st.text(max_size=4)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=4,
)
RECORDS = st.dictionaries(NAMES, VALUES, max_size=4) | st.fixed_dictionaries(
    {"features": st.dictionaries(NAMES, SCALARS)},
    optional=dict.fromkeys(["label", "id", "concept", "t"], SCALARS),
)


@st.composite
def corrupt_messages(draw):
    data = json.dumps(draw(RECORDS)).encode()
    offset = draw(st.integers(0, len(data)))
    return data[:offset] + draw(st.binary(max_size=3)) + data[offset + draw(st.integers(0, 3)) :]


MESSAGES = st.lists(st.one_of(RECORDS, RECORDS, corrupt_messages(), st.binary(), st.none()), max_size=8)


def decode_rows(decoder, records):
    messages = make_messages(records)
    messages.times[:] = 0
    batch, rows, rejections = decoder.decode_batch(messages)
    columns = [batch.labels, batch.keys, batch.times, batch.ids, batch.predictions]
    concepts = [-1] * len(batch) if batch.concepts is None else batch.concepts.tolist()
    valid_rows = zip(
        get_features(batch),
        concepts,
        *(column.tolist() for column in columns if column is not None),
        strict=True,
    )
    values_by_row = dict(zip(rows.tolist(), valid_rows, strict=True))
    assert sorted([*values_by_row, *(rejection.index for rejection in rejections)]) == list(
        range(len(records))
    )
    return [values_by_row.get(row, "rejected") for row in range(len(records))]


@settings(max_examples=200, suppress_health_check=["too_slow"])
@given(LAYOUTS, MESSAGES, MESSAGES)
def test_scanner_and_fallback_parser_agree(layout, history, records):
    def make_decoder():
        return Decoder(layout, ids=True, times=True)

    expected = [decode_rows(make_decoder(), [record])[0] for record in records]
    assert decode_rows(make_decoder(), records) == expected
    for earlier_records in (history, records, history + records):
        decoder = make_decoder()
        decoder.decode_batch(make_messages(earlier_records))
        assert decode_rows(decoder, records) == expected
    assert SchemaReport(layout).add_messages(make_messages(records)).record_count == len(records)
