"""The fields of a prediction message."""

import json

import pytest

from driftwake.records.layout import Layout
from tests.support.batches import make_messages
from tests.support.processor import make_processor, process_messages


def list_predictions(records, keys=None, batch_size=1_000, **options):
    processor, messages = make_processor(predictions_topic="out", **options), make_messages(records, keys)
    starts = range(0, len(records), batch_size)
    outputs = (process_messages(processor, messages[start : start + batch_size]) for start in starts)
    return [json.loads(value) for (output,) in outputs for value in output.values]


@pytest.mark.parametrize("label", [True, False, 0, 1, "up"])
def test_class_keeps_its_json_type(label):
    _, message = list_predictions([{"features": {"x": 1}, "label": label}] * 2, learners=["nb", "dwm"])
    for prediction in (message["prediction"], message["learners"]["dwm"]["prediction"]):
        assert (prediction, type(prediction)) == (label, type(label))
    assert list(message["probabilities"]) == [str(label).lower()]


@pytest.mark.parametrize("batch_size", [1, 3, 10])
def test_each_model_is_ready_after_learning_its_second_class(batch_size):
    records = [{"features": {"x": 1}, "label": label} for label in "aaabaabbaa"]
    predictions = list_predictions(records, [b"k", b"l"] * 5, batch_size)
    assert [message["ready"] for message in predictions[::2]] == [False, False, False, False, True]
    assert [message["ready"] for message in predictions[1::2]] == [False, False, True, True, True]


def test_class_that_was_only_predicted_does_not_make_a_model_ready():
    records = [{"x": 1, "y": label, "p": "b"} for label in "aaba"]
    predictions = list_predictions(
        records, learners=["nb", "watched"], layout=Layout(label="y", prediction="p")
    )
    assert [message["ready"] for message in predictions] == [False, False, False, True]
