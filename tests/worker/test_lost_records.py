"""Records that Kafka removed, and the remedies for a group that repartitions."""

import json

import pytest
from confluent_kafka import TopicPartition

from driftwake.worker import topic_names
from tests.support.kafka import send_messages
from tests.support.workers import count_learned_labels

REPARTITIONED = ("--label-field", "label")  # one model for the two partitions


@pytest.fixture
def publish_records(kafka, topic):
    def publish_records(record_count, partition):
        record = json.dumps({"features": {"x": 1}, "label": 1})
        send_messages(kafka, topic, [(b"key", record, partition)] * record_count, partition_count=2)

    return publish_records


@pytest.fixture
def delete_records(topics):
    def delete_records(topic, partition, end_offset):
        for future in topics.client.delete_records([TopicPartition(topic, partition, end_offset)]).values():
            future.result()

    return delete_records


@pytest.fixture
def run_worker_until(kafka, group, start_worker):
    """Run a worker until its group has learned exactly `record_count` records, and return its log."""

    def run_worker_until(record_count, *options):
        worker = start_worker("--checkpoint-seconds", 0.1, *options)
        worker.wait_for_log("Reading")
        worker.wait_until(lambda: count_learned_labels(kafka, group) >= record_count)
        worker.stop()
        assert count_learned_labels(kafka, group) == record_count
        return worker.log

    return run_worker_until


@pytest.mark.parametrize("layout", [(), REPARTITIONED], ids=["direct", "repartitioned"])
def test_skip_lost_continues_and_logs_the_skipped_offsets(
    topic, publish_records, delete_records, run_worker_until, layout
):
    publish_records(3, 0)
    run_worker_until(3, *layout)
    publish_records(7, 0)
    publish_records(4, 1)
    delete_records(topic, 0, 6)
    delete_records(topic, 1, 4)  # an empty partition must not block the other one
    log = run_worker_until(7, *layout, "--skip-lost")
    assert f"partition 0 of topic {topic}, offsets 3 to 5 were removed" in log
    assert f"partition 1 of topic {topic}, offsets 0 to 3 were removed" in log


def test_recover_keeps_or_resets_the_models_of_a_repartitioned_group(
    kafka, topic, group, publish_records, delete_records, run_worker_until, start_worker, run_remedy
):
    publish_records(3, 0)
    run_worker_until(3, *REPARTITIONED)
    publish_records(7, 0)
    publish_records(2, 1)
    delete_records(topic, 0, 6)
    message = start_worker(*REPARTITIONED).wait_for_failure()
    assert "offsets 3 to 5 were removed" in message
    assert run_remedy(message).stdout == f"{topic}, partition 0: moved from 3 to 6.\n"
    run_worker_until(9, *REPARTITIONED)

    # The repartition topic retains only its tail, so a reset group must read the source again.
    delete_records(topic_names.get_repartition_topic(group), 0, 2)
    send_messages(kafka, topic_names.get_changelog_topic(group), [(b"head", b"damaged")])
    run_remedy(start_worker(*REPARTITIONED).wait_for_failure())
    run_worker_until(6, *REPARTITIONED)
