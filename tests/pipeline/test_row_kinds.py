import json

import pytest

from driftwake import api
from driftwake.core.errors import InputError
from driftwake.records.layout import Layout
from driftwake.serialization.json.writer import encode_records
from driftwake.streams import open_source
from driftwake.streams.playback.keyed_streams import PlaybackConfig
from tests.support.processor import get_summaries, make_processor, process_records

LAYOUT = Layout(label="fraud", id="ref")


def make_record(index):
    return {"ref": index, "amount": 100.0 * (index % 2) + index % 7, "channel": "web", "age": index % 5}


def make_label(index, **extra_fields):
    return {"ref": index, "fraud": bool(index % 2), **extra_fields}


def learn_messages(messages, **options):
    processor = make_processor(**{"layout": LAYOUT} | options)
    process_records(processor, messages)
    summaries = get_summaries(processor)
    return {key: (row["records"], row["correct"], row["digest"]) for key, row in summaries.items()}


@pytest.mark.parametrize("has_label_source", [False, True])
@pytest.mark.parametrize("extra_fields", [{"reason": "stolen"}, {"reason": "stolen", "amount": 3.0}])
def test_early_and_late_labels_with_extra_fields_are_labels(has_label_source, extra_fields):
    def make_messages(**fields):
        pairs = [[make_record(index), make_label(index, **fields)] for index in range(60)]
        return [
            message for index, pair in enumerate(pairs) for message in (pair[::-1] if index % 3 else pair)
        ]

    expected = learn_messages(make_messages(), has_label_source=has_label_source)
    assert expected["t"][0] == 60
    assert learn_messages(make_messages(**extra_fields), has_label_source=has_label_source) == expected


def test_label_with_extra_field_before_any_record_raises():
    with pytest.raises(InputError, match=r"fields reason.*--exclude"):
        learn_messages([make_label(1, reason="stolen"), make_record(1)])


def test_labelled_stream_keeps_learning_after_its_features_are_renamed():
    before = [make_record(index) | make_label(index) for index in range(10)]
    after = [make_label(index, total=index) for index in range(10, 30)]
    assert learn_messages(before + after)["t"][0] == 30


def test_label_needs_no_model_field():
    layout = Layout(label="fraud", id="ref", model_per="channel")
    results = learn_messages([make_record(1), make_label(1), make_label(2), make_record(2)], layout=layout)
    assert {key: record_count for key, (record_count, *_) in results.items()} == {"web": 2}


def test_native_label_that_contains_the_text_features_is_a_label():
    def make_messages(**fields):
        pairs = (
            [{"id": index, "features": {"x": index % 2}}, {"id": index, "label": index % 2, **fields}]
            for index in range(50)
        )
        return [message for pair in pairs for message in pair]

    expected = learn_messages(make_messages(), layout=Layout())
    assert learn_messages(make_messages(source="features"), layout=Layout()) == expected


def test_file_with_label_messages_is_serialized_unchanged_and_requires_a_join(tmp_path):
    messages = [{"features": {"x": 0.5}, "id": "a"}, {"label": 1, "id": "a"}, {"features": {}, "label": 0}]
    path = tmp_path / "late.jsonl"
    path.write_text("".join(json.dumps(message) + "\n" for message in messages))
    (batch,) = open_source(str(path)).read_batches(10)
    assert list(map(json.loads, encode_records(batch))) == messages
    for read_file in (lambda: list(api.stream(path)), lambda: api.trials(str(path))):
        with pytest.raises(InputError, match="labels in messages of their own"):
            read_file()


def test_labelled_record_that_only_omits_features_is_a_record():
    sparse_records = [make_label(index, amount=1.0) for index in range(1, 21)]
    assert learn_messages([make_record(0), *sparse_records])["t"][0] == 20


def test_produce_publishes_a_label_with_an_extra_field_as_a_label(tmp_path):
    path = tmp_path / "late.jsonl"
    path.write_text(f"{json.dumps(make_record(1))}\n{json.dumps(make_label(1, reason='stolen'))}\n")
    (stream,) = PlaybackConfig(layout=LAYOUT).open_streams(str(path))
    ((batch, _),) = stream.chunks
    assert json.loads(encode_records(batch)[1]) == {"label": True, "id": "1"}
