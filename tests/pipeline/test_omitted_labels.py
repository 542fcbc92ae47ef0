import json

import pytest

from driftwake import api
from driftwake.core.errors import InputError
from driftwake.pipeline.join import JoinConfig
from driftwake.records.layout import Layout
from tests.support.processor import get_summaries, make_processor, process_records

LAYOUT = Layout(label="fraud")
COMPLETE = [
    {"amount": 50.0 * (index % 3 == 0) + index % 11, "fraud": index % 3 == 0} for index in range(1_500)
]
OMITTED = [{name: value for name, value in record.items() if value is not False} for record in COMPLETE]


def evaluate_records(directory, records, layout=LAYOUT, **options):
    path = directory / "payments.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    (summary,) = api.evaluate(path, "nb", layout=layout, **options)
    return summary["records"], summary["correct"], summary["digest"]


@pytest.mark.parametrize("options", [{}, {"unlabelled_as": False}])
def test_file_that_omits_false_equals_the_complete_file(tmp_path, options):
    assert evaluate_records(tmp_path, OMITTED, **options) == evaluate_records(tmp_path, COMPLETE)


def test_file_whose_later_records_contradict_the_inference_raises(tmp_path):
    with pytest.raises(InputError, match="--unlabelled-as"):
        evaluate_records(tmp_path, OMITTED + COMPLETE)


def test_file_with_ids_and_one_class_requires_a_default_label(tmp_path):
    records = [record | {"ref": index} for index, record in enumerate(OMITTED)]
    layout = Layout(label="fraud", id="ref")
    with pytest.raises(InputError, match=r"every label is 'true'.*--unlabelled-as"):
        evaluate_records(tmp_path, records, layout)
    with pytest.raises(InputError, match="--label-wait 0s"):
        evaluate_records(tmp_path, records, layout, unlabelled_as=False)
    actual = evaluate_records(tmp_path, records, layout, unlabelled_as=False, label_wait="0s")
    assert actual == evaluate_records(tmp_path, COMPLETE)


def test_worker_stops_without_a_default_label_and_learns_all_records_with_one(tmp_path):
    with pytest.raises(InputError, match="--unlabelled-as false"):
        process_records(make_processor(layout=LAYOUT), OMITTED)
    processor = make_processor(layout=LAYOUT, join=JoinConfig(default_label="false"))
    process_records(processor, OMITTED)
    assert get_summaries(processor)["t"]["digest"] == evaluate_records(tmp_path, COMPLETE)[2]


def test_default_label_applies_immediately_only_to_records_without_an_id():
    processor = make_processor(join=JoinConfig(default_label="false"))
    process_records(processor, [{"features": {"x": 1}}, {"id": 7, "features": {"x": 2}}])
    assert ([row["records"] for row in get_summaries(processor).values()], processor.join_status.pending) == (
        [1],
        1,
    )


@pytest.mark.parametrize("label", [True, 1])
@pytest.mark.parametrize("options", [{}, {"has_label_source": True, "join": JoinConfig(label_timeout_ms=5)}])
def test_worker_stops_on_a_feed_with_ids_and_only_positive_labels(label, options):
    records = [
        record | {"ref": index} | ({"fraud": label} if "fraud" in record else {})
        for index, record in enumerate(OMITTED)
    ]
    processor = make_processor(layout=Layout(label="fraud", id="ref"), **options)
    with pytest.raises(InputError, match="--unlabelled-as false"):
        for _ in range(2):
            process_records(processor, records)


@pytest.mark.parametrize("options", [{}, {"unlabelled_as": False}])
def test_omitted_prediction_is_false(tmp_path, options):
    records = [record | ({"flag": True} if record["fraud"] else {}) for record in COMPLETE]
    path, layout = tmp_path / "scored.jsonl", Layout(label="fraud", prediction="flag")
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    assert api.evaluate(path, layout=layout, **options)[0]["accuracy"] == 1
    with pytest.raises(InputError, match=r"no prediction.*--unlabelled-as false"):
        process_records(make_processor(["watched"], layout=layout), records)


def test_label_messages_without_an_id_field_are_refused(tmp_path):
    messages = [
        message
        for index, record in enumerate(COMPLETE)
        for message in ({"id": index, "amount": record["amount"]}, {"id": index, "fraud": record["fraud"]})
    ]
    with pytest.raises(InputError, match="--id-field"):
        evaluate_records(tmp_path, messages)
    with pytest.raises(InputError, match="--id-field"):
        process_records(make_processor(layout=LAYOUT), messages)


def test_predictions_in_another_encoding_than_the_labels_are_refused(tmp_path):
    records = [{"x": index, "flag": index % 2, "fraud": 2 * (index % 2) - 1} for index in range(200)]
    with pytest.raises(InputError, match="predictions equal no label"):
        evaluate_records(tmp_path, records, Layout(label="fraud", prediction="flag"))
