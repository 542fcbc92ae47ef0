"""A worker never discards state silently, and each remedy that its errors name works."""

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions

from driftwake.worker import topic_names
from tests.support.command import run_driftwake
from tests.support.kafka import send_messages
from tests.support.workers import read_committed_offset, read_status, sum_saved_offsets

RECORD = (b"key", b'{"features": {"x": 1}, "label": 1}')


@pytest.fixture
def run_worker_until(kafka, group, start_worker):
    """Run a worker up to `offset`, and return each learner's record count."""

    def run_worker_until(offset, *options):
        worker = start_worker("--checkpoint-seconds", 0.1, *options)
        worker.wait_for_log("Reading")
        worker.wait_until(lambda: sum_saved_offsets(kafka, group) == offset)
        worker.stop()
        return {row["learner"]: row["records"] for row in read_status(kafka, group)}

    return run_worker_until


@pytest.fixture
def running_worker(kafka, topic, group, start_worker):
    """A worker that has saved three records."""
    send_messages(kafka, topic, [RECORD] * 3)
    worker = start_worker("--checkpoint-seconds", 0.1)
    worker.wait_until(lambda: read_committed_offset(kafka, group, topic) == 3)
    return worker


def test_recreated_topic_stops_the_worker_and_recover_keeps_the_models(
    kafka, topic, topics, running_worker, start_worker, run_remedy, run_worker_until
):
    topics.delete_topic(topic)
    assert f"topic {topic} was deleted" in running_worker.wait_for_failure()
    send_messages(kafka, topic, [RECORD] * 5)
    message = start_worker().wait_for_failure()
    assert "deleted and recreated" in message
    run_remedy(message)
    assert run_worker_until(5)["wm"] == 8


def test_added_partitions_stop_the_worker_until_the_group_is_reset(
    topic, topics, running_worker, start_worker, run_remedy, run_worker_until
):
    topics.client.create_partitions([NewPartitions(topic, 2)])[topic].result()
    assert "has 2 partitions" in running_worker.wait_for_failure()
    message = start_worker().wait_for_failure()
    assert "has 2 partitions" in message
    run_remedy(message)
    assert run_worker_until(3)["wm"] == 3


def test_removed_records_stop_the_worker_until_recover_skips_them(
    kafka, topic, topics, running_worker, start_worker, run_remedy, run_worker_until
):
    running_worker.stop()
    send_messages(kafka, topic, [RECORD] * 7)
    for future in topics.client.delete_records([TopicPartition(topic, 0, 6)]).values():
        future.result()
    message = start_worker().wait_for_failure()
    assert "offsets 3 to 5 were removed" in message
    run_remedy(message)
    assert run_worker_until(10)["wm"] == 7


def test_corrupt_checkpoint_stops_the_worker_until_it_is_erased(
    kafka, group, running_worker, start_worker, run_remedy, run_worker_until
):
    running_worker.stop()
    send_messages(kafka, topic_names.get_changelog_topic(group), [(b"0:model/key", b"damaged")])
    assert "damaged" in run_driftwake("status", "--kafka", kafka, "--group", group, expected_status=1).stderr
    message = start_worker().wait_for_failure()
    assert "damaged" in message
    run_remedy(message)
    assert run_worker_until(3)["wm"] == 3


@pytest.mark.parametrize("also_missing", ["offsets", "marker"])
def test_deleted_changelog_stops_the_worker_until_the_group_is_reset(
    group, topics, running_worker, start_worker, run_remedy, run_worker_until, also_missing
):
    running_worker.stop()
    topics.delete_topic(topic_names.get_changelog_topic(group))
    if also_missing == "offsets":  # as after offsets.retention.minutes
        topics.client.delete_consumer_groups([group])[group].result()
    else:  # as in a group of an earlier release
        topics.delete_topic(topic_names.get_metadata_topic(group))
    message = start_worker().wait_for_failure()
    assert "holds no checkpoint" in message
    run_remedy(message)
    assert run_worker_until(3)["wm"] == 3


def test_changed_learner_parameters_stop_the_worker_until_the_learner_is_dropped(
    kafka, topic, group, running_worker, start_worker, run_remedy, run_worker_until
):
    result = run_driftwake("recover", "--kafka", kafka, "--group", group, "--start-over", expected_status=1)
    assert "stop them first" in result.stderr
    running_worker.stop()
    learners = ("--learner", "wm", "--learner", "dwm:period=1", "--learner", "eddm")
    message = start_worker(*learners).wait_for_failure()
    assert "has trained dwm" in message
    run_remedy(message)
    send_messages(kafka, topic, [RECORD] * 2)
    assert run_worker_until(5, *learners) == {"wm": 5, "dwm:period=1": 2, "eddm": 5}


@pytest.mark.parametrize(
    ("partitions", "config", "cause"),
    [
        (2, {"cleanup.policy": "compact"}, "has 1 partitions and the changelog of group"),
        (
            1,
            {"cleanup.policy": "compact,delete", "max.message.bytes": "9999"},
            "needs cleanup.policy=compact",
        ),
    ],
)
def test_misconfigured_changelog_is_rejected(
    kafka, topic, group, topics, start_worker, partitions, config, cause
):
    topics.ensure_topic(topic)
    topics.ensure_topic(topic_names.get_changelog_topic(group), partitions, config)
    assert cause in start_worker().wait_for_failure()


def test_missing_topic_or_group_is_reported_and_not_created(kafka, topic, group, topics, start_worker):
    assert f"topic {topic} does not exist" in start_worker().wait_for_failure()
    assert (
        f"no worker has run as group {group}"
        in run_driftwake("status", "--kafka", kafka, "--group", group, expected_status=1).stderr
    )
    assert not [name for name in topics.list_topic_names() if topic in name]
