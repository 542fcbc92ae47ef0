import bz2
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from driftwake.core.errors import InputError
from driftwake.records.layout import Layout
from driftwake.serialization.decoder import Decoder
from driftwake.serialization.json.writer import encode_records
from driftwake.streams.files.reader import read_file
from tests.support.batches import get_records, make_messages
from tests.support.data import get_data_path
from tests.support.streams import encode_parquet

ROWS = [
    {"n": {"a": 1.5}, "b": "red", "c": True, "y": 1},
    {"n": {"a": None}, "b": "NA", "c": False, "y": 0},
] * 9
EXPECTED = [({"n.a": 1.5, "b": "red", "c": "true"}, "1"), ({"c": "false"}, "0")] * 9
CSV = b"n.a,b,c,y\n" + b"1.5,red,True,1\n,NA,False,0\n" * 9
LINES = "".join(json.dumps(row) + "\n\n" for row in ROWS).encode()


def compress_zip(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("data.csv", content)
    return file.getvalue()


COMPRESSORS = {
    "txt": bytes,
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": compress_zip,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "lz4": lambda content: pa.compress(content, "lz4", asbytes=True),
}


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_every_format_and_compression_gives_equal_records(read_content, suffix):
    for content in (CSV, LINES, encode_parquet(ROWS, row_group_size=5)):
        assert get_records(read_content(COMPRESSORS[suffix](content), f"data.{suffix}")) == EXPECTED


@pytest.mark.parametrize("suffix", sorted(set(COMPRESSORS) - {"txt"}))
def test_truncated_archive_is_an_error(read_content, suffix):
    with pytest.raises(InputError, match=f"data.{suffix}"):
        read_content(COMPRESSORS[suffix](CSV)[:-9], f"data.{suffix}")


def test_standard_input_is_read_without_loading_pandas():
    script = "import sys; from driftwake.streams.files.reader import read_file as r; "
    script += "print(sum(map(len, r('-'))), 'pandas' in sys.modules)"
    for content in (CSV, encode_parquet(ROWS, row_group_size=5)):
        result = subprocess.run(
            [sys.executable, "-c", script], input=content, capture_output=True, check=True
        )
        assert result.stdout.split() == [b"18", b"False"]


def test_parquet_types_are_preserved(tmp_path):
    typed = {
        "code": pa.array(["5"]).dictionary_encode(),
        "seen": [datetime(1970, 1, 2)],
        "ref": [2**60 + 1],
        "tags": [["a"]],
        "y": [1.0],
    }
    pq.write_table(pa.table(typed), tmp_path / "typed.parquet")
    (batch,) = read_file(tmp_path / "typed.parquet", Layout(id="ref", time="seen"))
    assert get_records([batch]) == [({"code": "5"}, "1")]
    assert (batch.ids.tolist(), batch.times.tolist()) == ([str(2**60 + 1)], [86_400_000])


def test_json_lines_reads_native_format_and_reports_invalid_line(read_content):
    native = '{"features": {"a": 1}, "label": "x"}\n' * 20
    assert get_records(read_content(native)) == [({"a": 1}, "x")] * 20
    with pytest.raises(InputError, match="data, line 22: "):
        read_content(native + "\n{broken\n")
    with pytest.raises(InputError, match="line 1: expected one JSON object a line: this is an array"):
        read_content(json.dumps(ROWS, indent=1))


def test_unmatched_json_field_name_is_an_error_unless_it_is_a_pattern(read_content):
    lines = '{"feat_1": 1, "label": "x"}\n'
    with pytest.raises(InputError, match="--exclude 'feat1'; did you mean feat_1"):
        read_content(lines, exclude=("feat1",))
    assert get_records(read_content(lines, exclude=("later*",))) == [({"feat_1": 1}, "x")]


def test_missing_file_error_names_path(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: No such file"):
        next(read_file(tmp_path / "absent.csv"))


@pytest.mark.parametrize(
    ("name", "row_count", "feature_count", "class_count"),
    [
        ("elecNormNew.arff", 45_312, 8, 2),
        ("elec.csv", 45_312, 6, 2),
        ("weather.csv", 18_159, 8, 2),
        ("outdoorStream.csv", 4_000, 21, 40),
        ("phishing.csv", 11_055, 46, 2),
        ("hypothyroid.arff", 3_772, 28, 4),  # one more attribute never has a value
        ("arff/FilterTest.arff", 21, 5, 17),
        ("arff/issue69.arff", 4, 3, 2),
        ("arff/stream_test.arff", 3, 3, 2),  # two more rows are empty
    ],
)
def test_public_data_is_read_and_round_trips_through_json(name, row_count, feature_count, class_count):
    is_continuous = "FilterTest" in name
    batches = list(read_file(get_data_path(name), Layout(nominal=("NumericAtt2",) if is_continuous else ())))
    assert sum(map(len, batches)) == row_count
    assert len(batches[0].numeric) + len(batches[0].nominal) == feature_count
    assert len({label for batch in batches for label in batch.labels.tolist()} - {None}) == class_count
    head = batches[0][:500]
    decoder = Decoder(Layout(nominal=("label",) if is_continuous else ()))
    assert get_records([decoder.decode_batch(make_messages(encode_records(head))).batch]) == get_records(
        [head]
    )


@pytest.mark.parametrize("index_names", [["customer"], [None], [None, None], ["region", None]])
def test_pandas_index_is_neither_label_nor_feature(read_content, index_names):
    index = pd.MultiIndex.from_arrays([[7, 3]] * len(index_names), names=index_names)
    content = pd.DataFrame({"x": [1.5, 2.5], "y": ["a", "b"]}, index).to_parquet()
    assert get_records(read_content(content)) == [({"x": 1.5}, "a"), ({"x": 2.5}, "b")]


def test_pandas_index_is_read_when_named(read_content):
    content = pd.DataFrame({"x": [1.5], "y": ["a"]}, pd.Index([7], name="customer")).to_parquet()
    assert read_content(content, id="customer")[0].ids.tolist() == ["7"]
    assert get_records(read_content(content, label="customer")) == [({"x": 1.5, "y": "a"}, "7")]
    assert get_records(read_content(content, nominal=("customer",))) == [({"x": 1.5, "customer": "7"}, "a")]
