import pytest

from driftwake.records.layout import Layout
from driftwake.serialization.schema_report import (
    OMITTED_TITLE,
    QUOTED_TITLE,
    SCHEMA_SAMPLE_SIZE,
    SchemaReport,
)
from tests.support.batches import make_messages

RECORD = {"user_id": 4, "amount": 2.5, "card": {"network": "visa"}, "note": "x", "outcome": {"fraud": 0}}


def build_report(layout, messages):
    return SchemaReport(layout).add_messages(messages)


def test_report_lists_fields_by_role_and_kind():
    report = build_report(Layout(label="outcome.fraud", exclude=("note", "amuont")), make_messages([RECORD]))
    assert report.find_problem() is None
    assert report.format_lines() == [
        "excluded: note",
        "label: outcome.fraud",
        f"{OMITTED_TITLE}: user_id",
        "nominal features: card.network",
        "numeric features: amount",
        "there is no field for --exclude 'amuont'; did you mean amount?",
    ]


@pytest.mark.parametrize("label", ["fraud", "outcome.Fraud", "outcome.fruad"])
def test_misspelled_label_field_is_reported_immediately(label):
    report = build_report(Layout(label=label), make_messages([RECORD]))
    assert "did you mean outcome.fraud?" in report.find_problem()
    assert report.find_problem(required_roles=()) is None
    assert "did you mean outcome.fraud?" in report.find_problem(required_roles=(), awaits_labels=True)
    excluding_report = build_report(Layout(label=label, exclude=("outcome.fraud",)), make_messages([RECORD]))
    assert excluding_report.find_problem(required_roles=(), awaits_labels=True) is None


def test_absent_label_field_is_reported_after_a_full_sample():
    report = SchemaReport(Layout(label="y"))
    assert report.add_messages(make_messages([RECORD] * (SCHEMA_SAMPLE_SIZE - 1))).find_problem() is None
    assert (
        "no label field 'y'; the fields are user_id, amount"
        in report.add_messages(make_messages([RECORD] * 5)).find_problem()
    )


@pytest.mark.parametrize(
    ("value", "count", "cause"),
    [
        (b"\0\0\0\0\x07\x06abc", 3, "Avro or Protobuf behind a Confluent Schema Registry header (schema 7)"),
        (b'\0\0\0\0\x07{"a":1}', 3, "JSON behind a Confluent"),
        (b"Obj\x01\x04", 3, "look like Avro"),
        (b"\x08\x96\x01\x12\x03abc", 3, "Protobuf"),
        (b"1,2,3", SCHEMA_SAMPLE_SIZE, "all failed (not_json"),
        (RECORD, SCHEMA_SAMPLE_SIZE, "--label-field none or one of: user_id"),
    ],
)
def test_unreadable_topic_is_reported_with_its_cause(value, count, cause):
    assert cause in build_report(Layout(), make_messages([value] * count)).find_problem()
    assert build_report(Layout(), make_messages([{"features": {}}] + [value] * count)).find_problem() is None


def test_quoted_numbers_are_reported():
    record = {"features": {"amount": "2.5"}, "label": 1}
    assert f"{QUOTED_TITLE}: amount" in build_report(Layout(), make_messages([record])).format_lines()
