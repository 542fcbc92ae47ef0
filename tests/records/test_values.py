"""Messages, files and the Python API parse values by the same rules."""

import csv
import json

import pytest

from driftwake.api import InputError, stream
from driftwake.records.labels import format_class_name
from driftwake.records.layout import Layout
from driftwake.records.values import split_features_by_type
from driftwake.serialization.decoder import Decoder
from driftwake.serialization.json.writer import encode_records
from driftwake.streams.files import line_reader
from driftwake.streams.files.reader import read_file
from tests.support.batches import get_features, get_records, make_messages


@pytest.fixture(params=["messages", "csv"])
def read_rows(request, tmp_path):
    def read_rows(rows, **layout_fields):
        layout = Layout(label="y", **layout_fields)
        if request.param == "messages":
            decoder = Decoder(layout)
            fallback_batch, scanned_batch = (
                decoder.decode_batch(make_messages(rows)).batch for _ in range(2)
            )
            assert get_records([fallback_batch]) == get_records([scanned_batch])
            return scanned_batch
        with (tmp_path / "data.csv").open("w") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        (batch,) = read_file(tmp_path / "data.csv", layout)
        return batch

    return read_rows


@pytest.mark.parametrize(
    "value", ["New\u00a0York", "New\u202fYork\u3000", "\ufeffNew \u200bYork", "New  York", "New \u00a0York"]
)
def test_unicode_spaces_are_normalized(read_rows, value):
    batch = read_rows([{"n": 1, "city": value, "y": value}])
    assert get_records([batch]) == [({"n": 1, "city": "New York"}, "New York")]
    assert split_features_by_type({"city": value}) == ({}, {"city": "New York"})
    assert format_class_name(value) == "New York"


def test_nominal_features_keep_their_case(read_rows):
    batch = read_rows([{"unit": unit, "y": 1} for unit in ("mW", "MW")])
    assert get_features(batch) == [{"unit": "mW"}, {"unit": "MW"}]


def test_declared_codes_keep_their_text(read_rows):
    codes = ["250", "250.0", "250.00", "250.1", "250.10", "25e1", "NA"]
    rows = [{"code": code, "guess": code, "y": code} for code in codes]
    batch = read_rows(rows, nominal=("code", "y"), prediction="guess")
    assert batch.nominal["code"].tolist() == batch.labels.tolist() == batch.predictions.tolist() == codes


def test_undeclared_classes_merge_only_as_integers(read_rows):
    batch = read_rows([{"x": 1, "y": label} for label in ("2", "2.0", "2.00e+00", "250.1", "250.10")])
    assert batch.labels.tolist() == ["2", "2", "2", "250.1", "250.10"]
    assert (
        Decoder().decode_batch(make_messages(encode_records(batch))).batch.labels.tolist()
        == batch.labels.tolist()
    )


def test_amounts_in_text_are_numbers(read_rows):
    expected = {"12.50": 12.5, "12": 12, "-0.5": -0.5, "$1,200.50": 1200.5, "(3.25)": -3.25, "free": "free"}
    batch = read_rows([{"amount": amount, "y": 1} for amount in expected])
    assert [row["amount"] for row in get_features(batch)] == list(expected.values())


def test_codes_and_native_strings_stay_nominal():
    row = {"zip": "02134", "address": "192.168.100.200", "declared": "12.50"}
    batch = (
        Decoder(Layout(label="y", nominal=("declared",))).decode_batch(make_messages([row | {"y": 1}])).batch
    )
    assert get_features(batch) == [row]
    assert get_features(Decoder().decode_batch(make_messages([{"features": {"a": "12.50"}}])).batch) == [
        {"a": "12.50"}
    ]


def test_numbers_and_text_amounts_are_one_feature():
    decoder, rows = Decoder(Layout(label="y")), [{"a": value, "y": 1} for value in (1.5, "2.50", None, 4)]
    for _ in range(2):  # the fallback parser, then the scanner
        assert get_features(decoder.decode_batch(make_messages(rows)).batch) == [
            {"a": 1.5},
            {"a": 2.5},
            {},
            {"a": 4},
        ]


def test_ambiguous_amount_is_rejected():
    (rejection,) = Decoder(Layout(label="y")).decode_batch(make_messages([{"a": "1,200", "y": 1}])).rejections
    assert rejection.detail.startswith("a: '1,200' may be 1200 or 1.2")


def test_na_is_a_class_in_messages():
    rows = [{"x": 1, "y": label} for label in ("NA", "INF", "N/A", "null", "NaN", None)]
    assert (
        Decoder(Layout(label="y")).decode_batch(make_messages(rows)).batch.labels.tolist()
        == ["NA", "INF"] + [None] * 4
    )


@pytest.mark.parametrize("block_size", [line_reader.BLOCK_CHARACTERS, 200])
class TestNaInTextFiles:
    @pytest.fixture
    def read_labels(self, tmp_path, monkeypatch, block_size):
        def read_labels(labels):
            monkeypatch.setattr(line_reader, "BLOCK_CHARACTERS", block_size)
            (tmp_path / "data.csv").write_text("x,class\n" + "".join(f"1.5,{label}\n" for label in labels))
            return [label for _, label in stream(tmp_path / "data.csv")]

        return read_labels

    @pytest.mark.parametrize("label", [0, True, "yes"])
    def test_na_is_missing_beside_numbers_and_booleans(self, read_labels, label):
        assert read_labels(["NA"] * 50 + [label] * 50) == [None] * 50 + [label] * 50

    @pytest.mark.parametrize(("labels", "line"), [(["NA"] * 99 + ["EU"], 2), (["EU"] * 99 + ["NA"], 101)])
    def test_na_is_ambiguous_beside_text_classes(self, read_labels, labels, line):
        with pytest.raises(InputError, match=f"line {line}: class: 'NA' may be .* --nominal class"):
            read_labels(labels)


def test_boolean_classes_are_encoded_as_booleans(read_rows):
    batch = read_rows([{"x": 1, "y": label} for label in (True, "FALSE", "yes")])
    assert [repr(json.loads(message)["label"]) for message in encode_records(batch)] == [
        "True",
        "False",
        "'yes'",
    ]
