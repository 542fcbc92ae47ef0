"""A column that holds no classes is an error in every format, and unusual classes are not."""

import json
import random
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftwake.core.errors import InputError
from driftwake.records.batch import Batch, DictionaryColumn
from driftwake.records.layout import Layout
from driftwake.serialization.class_sample import ClassSample
from driftwake.serialization.schema_report import SchemaReport
from driftwake.streams.files import label_check
from driftwake.streams.files.reader import read_file
from tests.support.batches import get_records, make_messages
from tests.support.command import run_driftwake
from tests.support.streams import encode_parquet

RANDOM = random.Random(0)
BINARY = [RANDOM.randrange(2) for _ in range(300)]
NOT_CLASSES = {
    "prices": ([round(RANDOM.uniform(50, 90), 2) for _ in range(300)], "continuous"),
    "a few prices": ([round(RANDOM.uniform(50, 90), 2) for _ in range(12)], "continuous"),
    "integer prices": ([1000 * RANDOM.randrange(400) for _ in range(300)], "continuous"),
    "mostly zero": ([0.0 if index % 10 else index / 7 for index in range(300)], "continuous"),
    "currency": ([f"${RANDOM.randrange(99)}.50" for _ in range(300)], "continuous"),
    "dates": ([str(date(2026, 1, 1) + timedelta(index // 100)) for index in range(300)], "dates"),
    "day numbers": ([45_292 + index for index in range(40)], "continuous"),
    "remarks": ([f"remark {index}" for index in range(300)], "300 different values"),
    "constant": (["checked"] * 300, "'checked' in all 300 records"),
}
CLASSES = {
    "rare class": [0] * 1499 + [1],
    "sorted": ["a"] * 1200 + ["b"] * 300,
    "half stars": [RANDOM.randrange(1, 11) / 2 for _ in range(300)],
    "many indexes": [RANDOM.randrange(200) for _ in range(1200)],
    "many names": [f"class {RANDOM.randrange(300)}" for _ in range(1200)],
    "status codes": [RANDOM.choice([200, 301, 404, 500]) for _ in range(300)],
}


def encode_csv(rows):
    return "".join(",".join(map(str, cells)) + "\n" for cells in [rows[0], *map(dict.values, rows)])


def encode_json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def make_rows(labels, **columns):
    columns = {"x": [index % 7 + 0.5 for index in range(len(labels))], **columns, "y": labels}
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


ENCODERS = [encode_csv, encode_json_lines, encode_parquet]


@pytest.mark.parametrize("encode", ENCODERS)
@pytest.mark.parametrize("case", NOT_CLASSES)
def test_last_column_without_classes_is_an_error_unless_declared(read_content, encode, case):
    labels, cause = NOT_CLASSES[case]
    with pytest.raises(InputError, match=f"data: the .*'y'.*{cause}.*--label-field"):
        read_content(encode(make_rows(labels)))
    assert sum(map(len, read_content(encode(make_rows(labels)), label="y", nominal=("y",)))) == len(labels)


@pytest.mark.parametrize("encode", ENCODERS)
@pytest.mark.parametrize("case", CLASSES)
def test_unusual_classes_are_read(tmp_path, encode, case):
    content = encode(make_rows(CLASSES[case]))
    (path := tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
    assert sum(map(len, read_file(path))) == len(CLASSES[case])
    assert sum(map(len, read_file(path, count=20))) == 20


def test_arff_declaration_decides_whether_numbers_are_classes(read_content):
    prices, _ = NOT_CLASSES["a few prices"]
    template = "@relation r\n@attribute x real\n@attribute class %s\n@data\n"
    template += "".join(f"1,{price}\n" for price in prices)
    with pytest.raises(InputError, match="continuous"):
        read_content(template % "numeric")
    assert sum(map(len, read_content(template % f"{{{','.join(map(str, prices))}}}"))) == len(prices)


def test_constant_column_is_found_before_the_first_batch_and_beyond_the_count(tmp_path, monkeypatch):
    (path := tmp_path / "data").write_text(encode_json_lines(make_rows(["checked"] * 5000)))
    with pytest.raises(InputError, match="in all 5,000 records"):
        next(read_file(path))
    monkeypatch.setattr(label_check, "MAX_BATCH_CELLS", 100)
    with pytest.raises(InputError, match="in all 5,000 records"):
        list(read_file(path, count=10))


@pytest.mark.parametrize(
    ("predictions", "cause"),
    [
        ([round(0.1 + 0.7 * label + RANDOM.random() / 10, 3) for label in BINARY], "not scores"),
        ([RANDOM.choice([0, 0.5, 1]) for _ in BINARY], "probabilities"),
        ([round(RANDOM.uniform(2, 9), 2) for _ in BINARY], "continuous"),
        ([RANDOM.randrange(101) for _ in BINARY], "most predictions equal no label"),
        ([("ok", "fraud")[label] for label in BINARY], "most predictions equal no label"),
    ],
)
def test_predictions_that_are_not_classes_are_an_error(read_content, predictions, cause):
    with pytest.raises(InputError, match=f"prediction field 'output'.*{cause}"):
        read_content(encode_csv(make_rows(BINARY, output=predictions)), prediction="output")


@pytest.mark.parametrize("predictions", [[bool(label) for label in BINARY], [0] * 300, BINARY[::-1]])
def test_poor_or_boolean_predictions_are_read(read_content, predictions):
    assert (
        sum(map(len, read_content(encode_csv(make_rows(BINARY, output=predictions)), prediction="output")))
        == 300
    )


def test_topic_with_a_continuous_label_or_a_score_has_a_problem():
    def find_problem(layout, rows):
        return SchemaReport(layout).add_messages(make_messages(rows)).find_problem()

    prices, _ = NOT_CLASSES["prices"]
    assert "continuous" in find_problem(Layout(label="y"), make_rows(prices))
    assert "continuous" in find_problem(Layout(), [{"features": {"x": 1}, "label": y} for y in prices])
    rows = make_rows(BINARY, output=[price / 100 for price in prices])
    assert "not scores" in find_problem(Layout(label="y", prediction="output"), rows)
    assert find_problem(Layout(label="y", nominal=("y",)), make_rows(prices)) is None
    for labels in CLASSES.values():
        assert find_problem(Layout(label="y"), make_rows(labels)) is None


@given(st.integers(1, 1500), st.sampled_from([1, 3, 0.5]), st.integers(1, 1200), st.integers(20, 400))
def test_problem_does_not_depend_on_batch_boundaries(class_count, step, record_count, batch_size):
    generator = random.Random(class_count)
    labels = [f"{step * generator.randrange(class_count):g}" for _ in range(record_count)]
    batch, complete, incremental = (
        Batch({}, {}, DictionaryColumn.from_values(labels)),
        ClassSample(Layout()),
        ClassSample(Layout()),
    )
    complete.add_batch(batch)
    problems = []
    for start in range(0, record_count, batch_size):
        incremental.add_batch(batch[start : start + batch_size])
        problems.append(incremental.find_problem())
    problems.append(incremental.find_problem(is_final=True))
    assert any(problems) == bool(complete.find_problem(is_final=True))


def test_command_names_the_cause_of_a_continuous_label(tmp_path):
    (path := tmp_path / "houses.csv").write_text(encode_csv(make_rows(NOT_CLASSES["prices"][0])))
    assert (
        "'y' must hold classes"
        in run_driftwake("evaluate", path, "--label-field", "y", expected_status=1).stderr
    )


@pytest.mark.parametrize(
    "rows",
    [
        [{"x": 1, "y": "a", "remark": "checked"}, *[{"x": 2, "y": "b"}] * 5],
        [*[{"x": 1, "country": "FR"}] * 5, {"x": 2, "country": "DE", "fraud": True}],
        [{"x": 1, "y": "a"}, {"y": "b", "x": 2}],
    ],
)
def test_json_records_that_end_with_different_fields_need_a_named_label(read_content, rows):
    with pytest.raises(InputError, match=r"records end with different fields.*--label-field"):
        read_content(encode_json_lines(rows))


@pytest.mark.parametrize("label", ["y", "class"])
def test_first_json_record_may_be_unlabelled(read_content, label):
    batches = read_content(encode_json_lines([{"x": 1}, {"x": 2, label: "a"}, {"x": 3, label: "b"}]))
    assert get_records(batches) == [({"x": 1}, None), ({"x": 2}, "a"), ({"x": 3}, "b")]
