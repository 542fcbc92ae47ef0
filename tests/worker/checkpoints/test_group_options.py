"""A worker whose options conflict with its group's checkpoints stops before it joins the group."""

import json

import pytest

from driftwake.pipeline.join import JoinConfig
from driftwake.records.layout import Layout
from driftwake.worker.checkpoints.group_options import select_reference_entries
from driftwake.worker.errors import CheckpointError
from tests.support.command import run_driftwake
from tests.support.kafka import send_messages
from tests.support.processor import make_processor, process_records
from tests.support.workers import count_learned_labels

RECORD = {"id": 1, "ref": 2, "x": 1, "fraud": True, "churn": False, "guess": True}


def restore_processor(
    entries, learners=("nb",), default_label=None, labels_topic=None, label_id=None, **fields
):
    layout = Layout(**{"label": "fraud", "id": "id", "model_per": "key"} | fields)
    # With a default label, a record is learned only when its timeout expires.
    join = JoinConfig(label_timeout_ms=0, default_label=default_label) if default_label else JoinConfig()
    options = {"labels_topic": labels_topic, "label_id_field": label_id, "has_label_source": bool(layout.id)}
    return make_processor(learners, entries, layout=layout, join=join, **options)


def build_checkpoint(record=RECORD, entries=None, key=b"key", **options):
    processor = restore_processor(entries or {}, **options)
    process_records(processor, [record], [key])
    entries = (entries or {}) | processor.drain_changes()
    return {name: entry for name, entry in entries.items() if entry is not None}


def check_options(entries, **options):
    restore_processor(select_reference_entries(entries), **options)


@pytest.mark.parametrize(
    ("stored", "actual", "remedy"),
    [
        ({}, {"label": "churn"}, "label-field=churn"),
        ({}, {"id": "ref"}, "id-field=ref"),
        ({}, {"id": None}, "id-field="),
        ({"prediction": "guess"}, {"prediction": "churn"}, "prediction-field=churn"),
        ({"default_label": "a"}, {"default_label": "b c"}, "'unlabelled-as=b c'"),
        ({"labels_topic": "a"}, {"labels_topic": "b"}, "labels-topic=b"),
        ({"labels_topic": "a"}, {"labels_topic": "a", "label_id": "ref"}, "label-id-field=ref"),
    ],
)
def test_an_option_that_changes_the_target_or_the_id_is_rejected(stored, actual, remedy):
    entries = build_checkpoint(**stored)
    check_options(entries, **stored)
    with pytest.raises(CheckpointError, match=f"recover --group g --set-option {remedy}`"):
        check_options(entries, **actual)


def test_an_option_can_be_added_and_is_then_required():
    entries = build_checkpoint(RECORD | {"id": 2}, build_checkpoint(), prediction="guess")
    with pytest.raises(CheckpointError, match="this worker has no --prediction-field"):
        check_options(entries)


def test_pending_records_depend_on_the_id_field_but_not_on_the_label_field():
    entries = build_checkpoint({"id": 1, "ref": 2, "x": 1}, label="fruad")
    check_options(entries, label="fraud")
    with pytest.raises(
        CheckpointError, match="learned with --id-field id, and this worker has --id-field ref"
    ):
        check_options(entries, id="ref")


@pytest.mark.parametrize("has_options_entry", [True, False], ids=["format 2", "format 1"])
def test_a_learner_that_only_some_models_have_is_required(has_options_entry):
    entries = build_checkpoint(RECORD | {"id": 2}, build_checkpoint(key=b"idle"), learners=("nb", "dwm"))
    if not has_options_entry:
        del entries["options"]
    selected_models = [name for name in select_reference_entries(entries) if name.startswith("model/")]
    assert selected_models == (["model/key"] if has_options_entry else ["model/idle", "model/key"])
    check_options(entries, learners=("nb", "dwm", "wm"))
    with pytest.raises(CheckpointError, match="has trained dwm"):
        check_options(entries)


def test_worker_with_conflicting_options_never_joins_until_recover_sets_them(
    kafka, topic, group, start_worker, run_remedy
):
    def start_learners(label_field, *learners):
        options = [f"--learner={learner}" for learner in learners]
        return start_worker("--label-field", label_field, "--checkpoint-seconds", 0.1, *options)

    send_messages(kafka, topic, [(b"key", json.dumps({"x": 1, "fraud": True}))] * 3)
    owner = start_learners("fraud", "nb", "dwm")
    owner.wait_until(lambda: count_learned_labels(kafka, group) == 3)
    assert "has trained dwm" in start_learners("fraud", "nb").wait_for_failure()
    message = start_learners("is_fraud", "nb", "dwm").wait_for_failure()
    assert "learned with --label-field fraud, and this worker has --label-field is_fraud" in message
    owner.stop()
    assert owner.log.count("Reading") == 1  # no rebalance

    assert run_remedy(message).stdout == "Updated the options of partition 0.\n"
    send_messages(kafka, topic, [(b"key", json.dumps({"x": 1, "is_fraud": False}))] * 2)
    assert "learned with --label-field is_fraud" in start_learners("fraud", "nb", "dwm").wait_for_failure()
    owner = start_learners("is_fraud", "nb", "dwm", "wm")
    owner.wait_until(lambda: count_learned_labels(kafka, group) == 5)
    owner.stop()


@pytest.mark.parametrize("argument", ["label-field", "time-field=at"])
def test_recover_rejects_a_malformed_option(kafka, argument):
    result = run_driftwake(
        "recover", "--kafka", kafka, "--group", "g", "--set-option", argument, expected_status=1
    )
    assert "takes NAME=VALUE with a NAME of label-field, id-field" in result.stderr
