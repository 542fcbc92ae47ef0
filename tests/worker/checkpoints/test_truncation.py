"""Logs that lose their tail and grow past the checkpoint again, on a broker whose files are restored."""

import json
import re
import shlex

import pytest

from driftwake.worker import topic_names
from tests.support.backups import back_up_directory, restore_directory, stop_broker
from tests.support.command import run_driftwake
from tests.support.kafka import create_local_broker, send_messages
from tests.support.workers import build_worker_command, count_learned_labels

RECORD = (b"key", json.dumps({"features": {"x": 1}, "label": 1}), 0)
REPARTITIONED = ("--label-field", "label")  # one model for the two partitions


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("broker")


@pytest.fixture(scope="module")
def broker(data_directory):
    with create_local_broker(data_directory=data_directory) as broker:
        yield broker


@pytest.mark.parametrize("truncated", ["source", "repartitioned source", "repartition topic"])
def test_truncation_stops_the_worker_and_each_remedy_learns_every_new_record_once(
    broker, data_directory, tmp_path, topic, spawn, truncated
):
    kafka, layout = broker.address, () if truncated == "source" else REPARTITIONED
    strict_group, skipping_group = f"{topic}-strict", f"{topic}-skipping"
    truncated_topics = [topic]
    if truncated == "repartition topic":
        truncated_topics = [
            topic_names.get_repartition_topic(strict_group),
            topic_names.get_repartition_topic(skipping_group),
        ]
    directories = [data_directory / "topics" / f"{name}-0" for name in truncated_topics]

    def start_worker(group, *options):
        options = ("--group", group, "--learner", "nb", "--checkpoint-seconds", 0.1, *layout, *options)
        return spawn(build_worker_command(kafka, topic, *options))

    def publish_records(record_count):
        send_messages(kafka, topic, [RECORD] * record_count, partition_count=2 if layout else 1)

    def wait_for_records(worker, group, record_count):
        worker.wait_until(lambda: count_learned_labels(kafka, group) >= record_count)

    publish_records(3)
    workers = {
        strict_group: start_worker(strict_group),
        skipping_group: start_worker(skipping_group, "--skip-lost"),
    }
    for group, worker in workers.items():
        wait_for_records(worker, group, 3)
    for directory in directories:
        back_up_directory(directory, tmp_path)
    publish_records(5)
    for group, worker in workers.items():
        wait_for_records(worker, group, 8)
        worker.pause()  # so that it never gets an out-of-range error from the source
    with stop_broker(broker, topic):
        for directory in directories:
            restore_directory(directory, tmp_path)
    publish_records(8)
    for worker in workers.values():
        worker.resume()

    cause = f"partition 0 of topic {truncated_topics[0]}, the log was truncated at "
    if truncated_topics == [topic]:
        cause += "offset 3 after the group had read up to offset 8"
    assert cause in workers[strict_group].wait_for_failure()
    message = start_worker(strict_group).wait_for_failure()
    assert cause in message
    assert count_learned_labels(kafka, strict_group) == 8
    remedy = shlex.split(re.search("`driftwake (.*?)`", message)[1])
    assert (
        f"{truncated_topics[0]}, partition 0: moved from " in run_driftwake(*remedy, "--kafka", kafka).stdout
    )
    workers[strict_group] = start_worker(strict_group)

    publish_records(1)
    for group, worker in workers.items():
        wait_for_records(worker, group, 17)
        worker.stop()
        assert count_learned_labels(kafka, group) == 17
    assert "the log was truncated" in workers[skipping_group].log
