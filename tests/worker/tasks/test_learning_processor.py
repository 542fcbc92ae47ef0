"""Custom layouts, late labels and predictions, without a broker."""

import json
from dataclasses import replace

import numpy as np
import pytest

from driftwake.core.errors import InputError
from driftwake.models.snapshots import snapshot
from driftwake.pipeline.join import JoinConfig
from driftwake.records.layout import Layout
from driftwake.worker.errors import CheckpointError
from driftwake.worker.repartition.message_format import (
    encode_repartition_messages,
)
from driftwake.worker.repartition.source_batch import SourceBatch
from tests.support.batches import make_messages
from tests.support.processor import (
    get_summaries,
    make_processor,
    make_source_messages,
    process_messages,
    process_records,
)


def test_prediction_has_id_probabilities_and_location():
    processor = make_processor(["nb", "dwm"], layout=Layout(label="y", id="ref"), predictions_topic="out")
    (output,) = process_records(
        processor, [{"ref": "a", "x": 1, "y": "up"}, {"ref": "b", "x": 9, "y": 0}, {"ref": "c", "x": 9}]
    )
    first, _, last = map(json.loads, output.values)
    assert (first["id"], first["prediction"], first["probabilities"]) == ("a", None, None)
    assert (last["id"], last["prediction"], last["topic"], last["offset"]) == ("c", 0, "t", 2)
    assert last["probabilities"]["0"] > last["probabilities"]["up"]
    assert list(last["learners"]) == ["nb", "dwm"]
    assert get_summaries(processor)["t"]["records"] == 2


def test_same_topic_label_is_joined_by_default_after_restore():
    processor = make_processor()
    process_records(
        processor, [{"id": 1, "features": {"x": 1}}, *[{"id": 2, "features": {"x": 2}, "label": 0}] * 2]
    )
    processor = make_processor(entries=processor.drain_changes())
    process_records(processor, [{"id": 1, "label": 1}] * 2)
    (summary,) = get_summaries(processor).values()
    assert (summary["records"], summary["unlabelled"], processor.join_status.pending) == (3, 0, 0)


def test_misspelled_label_field_raises():
    with pytest.raises(InputError, match="did you mean is_fraud"):
        process_records(make_processor(layout=Layout(label="is_fruad")), [{"x": 1, "is_fraud": True}])


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        (Layout(label="frad", id="id"), "no label field 'frad'; did you mean fraud?"),
        (Layout(label="fraud", id="ref"), "no id field 'ref'"),
        (Layout(label="fraud", id="id", time="at"), "no time field 'at'"),
        (Layout(label="fraud", id="id", prediction="guess"), "no prediction field 'guess'"),
    ],
)
def test_misspelled_field_raises_with_late_labels(layout, cause):
    with pytest.raises(InputError, match=cause):
        process_records(
            make_processor(layout=layout, has_label_source=True),
            [{"id": n, "x": 1, "fraud": True} for n in range(1_000)],
        )


@pytest.mark.parametrize("layout", [Layout(label="none"), Layout(label="y", prediction="guess")])
def test_shift_is_detected_without_labels(layout):
    processor = make_processor(layout=layout)
    (events,) = process_records(
        processor, [{"x": n % 10 + 100 * (n > 3_000), "guess": 1} for n in range(6_000)]
    )
    assert [list(json.loads(value)["features"]) for value in events.values] == [["x"]]


@pytest.mark.parametrize("batch_size", [1, 7, 300])
@pytest.mark.parametrize("wrong_times", [{50: None, 51: None, 52: None}, {50: 10**9 + 86_400 * 200}])
def test_missing_or_wrong_timestamp_expires_no_pending_record(wrong_times, batch_size):
    options = {"has_label_source": True, "join": JoinConfig(label_timeout_ms=3_600_000, default_label="ok")}
    records = [{"id": n, "x": 1, "t": wrong_times.get(n, 10**9 + 60 * n)} for n in range(300)]
    messages = replace(make_messages(records), topic="t", times=np.full(300, 2 * 10**12))
    processor = make_processor(layout=Layout(label="y", id="id", time="t"), **options)
    for start in range(0, 300, batch_size):
        process_messages(processor, messages[start : start + batch_size])
    assert processor.join_status.pending == 61


def test_dead_letters_are_buffered_until_the_first_valid_record():
    processor = make_processor()
    assert process_records(processor, [b"\0\0\0\0\7avro"] * 2) == []
    entries = processor.drain_changes()
    with pytest.raises(InputError, match="Avro"):
        process_records(processor, [b"\0\0\0\0\7avro"])
    (dead_letters,) = process_records(make_processor(entries=entries), [{"features": {"x": 1}, "label": 1}])
    assert len(dead_letters.values) == 2


def test_external_predictions_are_scored():
    processor = make_processor(["watched"], layout=Layout(label="y", prediction="guess"))
    process_records(processor, [{"y": 1, "guess": 1}, {"y": 0, "guess": 1}, {"y": 0, "guess": 0}])
    assert get_summaries(processor)["t"]["correct"] == 2


def test_new_models_start_from_the_initial_model():
    trained = make_processor()
    process_records(trained, [{"features": {"x": 1}, "label": "a"}])
    processor = make_processor(
        initial_model=snapshot.dump_snapshot(*trained.evaluator.models.values()), predictions_topic="out"
    )
    (output,) = process_records(processor, [{"features": {"x": 1}}])
    assert json.loads(output.values[0])["prediction"] == "a"


def test_predictions_do_not_depend_on_batch_boundaries():
    records = [{"features": {"x": n}, "label": label} for n, label in enumerate("aabacbdaca")]
    messages = replace(make_messages(records, [b"k", b"l"] * 5), topic="t")

    def list_predictions(batch_size):
        processor = make_processor(["nb", "dwm"], predictions_topic="out")
        outputs = (
            process_messages(processor, messages[start : start + batch_size])
            for start in range(0, 10, batch_size)
        )
        return [json.loads(value) for (output,) in outputs for value in output.values]

    assert list_predictions(10) == list_predictions(3) == list_predictions(1)
    assert list(list_predictions(10)[6]["probabilities"]) == ["a", "b", "c"]


def test_ids_with_escaped_characters_round_trip():
    processor, ids = make_processor(predictions_topic="out"), ['a"b', "c\\d", "\n\x00", "é😀", None]
    (output,) = process_records(
        processor, [{"id": record_id, "features": {"x": 1}, "label": 1} for record_id in ids]
    )
    assert [json.loads(value)["id"] for value in output.values] == ids


@pytest.mark.parametrize(("model_per", "prefix"), [("partition", "partition"), ("key", "keyless-partition")])
def test_model_key_has_the_source_partition_after_repartitioning(model_per, prefix):
    processor = make_processor(layout=Layout(model_per=model_per), is_repartitioned=True)
    sources = [make_source_messages("t", partition, [1]) for partition in (4, 7)]
    process_records(
        processor,
        [
            message
            for source, messages in sources
            for message in encode_repartition_messages(SourceBatch.from_messages(messages, source))
        ],
    )
    assert list(get_summaries(processor)) == [f"{prefix}-4", f"{prefix}-7"]


def test_repartitioned_group_rejects_another_topic():
    processor, (source, messages) = (
        make_processor(is_repartitioned=True),
        make_source_messages("other", 0, [1]),
    )
    process_records(processor, list(encode_repartition_messages(SourceBatch.from_messages(messages, source))))
    with pytest.raises(CheckpointError, match="learned from topic other, not t"):
        make_processor(entries=processor.drain_changes(), is_repartitioned=True)


def test_record_with_empty_features_is_not_a_label():
    processor = make_processor()
    process_records(processor, [{"id": 1, "features": {}, "label": 1}, {"id": 2, "label": 1}])
    assert (
        [summary["records"] for summary in get_summaries(processor).values()]
        == [processor.join_status.early]
        == [1]
    )


def test_changed_model_per_is_rejected():
    processor = make_processor(layout=Layout(label="y"))
    process_records(processor, [{"x": 1, "y": 1}])
    entries = processor.drain_changes()
    assert get_summaries(make_processor(entries=entries, layout=Layout(label="y"))) == get_summaries(
        processor
    )
    with pytest.raises(CheckpointError, match="one model per topic"):
        make_processor(entries=entries, layout=Layout(label="y", model_per="key"))
