import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from driftwake.records.batch import MISSING, Batch, DictionaryColumn
from driftwake.records.binary_columns import StringColumn
from driftwake.records.labels import format_class_name
from driftwake.serialization.json.writer import encode_records

VALUES = st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=5)
LABELS = st.none() | st.integers() | st.booleans() | st.text(max_size=3) | st.sampled_from(["007", "-0", 1.5])
NAMES = st.sampled_from(["x", "features", "field1", "a b"]) | st.text(max_size=3)


@given(st.lists(st.tuples(st.dictionaries(NAMES, VALUES, max_size=4), LABELS), max_size=8))
def test_encoded_records_round_trip(records):
    def build_columns(value_type, missing):
        rows = [
            {name: value for name, value in features.items() if isinstance(value, value_type)}
            for features, _ in records
        ]
        return {name: [row.get(name, missing) for row in rows] for row in rows for name in row}.items()

    batch = Batch(
        {name: np.array(column) for name, column in build_columns(float, np.nan)},
        {name: DictionaryColumn.from_values(column) for name, column in build_columns(str, None)},
        DictionaryColumn.from_values(format_class_name(label) for _, label in records),
    )
    decoded = [json.loads(message) for message in encode_records(batch)]
    assert [record["features"] for record in decoded] == [features for features, _ in records]
    assert [format_class_name(record.get("label")) for record in decoded] == batch.labels.tolist()


def test_optional_fields_are_written_only_where_they_have_a_value():
    batch = Batch(
        {"x": np.array([-0.0, np.nan])},
        {"code": DictionaryColumn.from_values(["15", None])},
        DictionaryColumn.from_values(["1", None]),
        concepts=np.array([0, MISSING]),
        times=np.array([5, 6]),
        ids=StringColumn.from_values(["a", None]),
        predictions=DictionaryColumn.from_values(["up", None]),
    )
    assert encode_records(batch) == [
        b'{"features":{"x":-0.0,"code":"15"},"label":1,"id":"a","time":5,"prediction":"up","concept":0}',
        b'{"features":{},"time":6}',
    ]
