"""Worker processes, and readers of their group's checkpoints."""

import json
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from confluent_kafka import Consumer, KafkaException, TopicPartition

from driftwake.kafka.connection import Connection
from driftwake.kafka.topic_admin import TopicAdmin
from driftwake.worker import topic_names
from driftwake.worker.checkpoints.reader import ChangelogReader
from driftwake.worker.checkpoints.stores import load_models
from tests.support.command import DRIFTWAKE, run_driftwake
from tests.support.kafka import wait_until


class Worker:
    def __init__(self, command, **options):
        self._log = tempfile.NamedTemporaryFile(prefix="worker-", suffix=".log")  # noqa: SIM115
        self.process = subprocess.Popen(
            list(map(str, command)), stdout=self._log, stderr=self._log, **options
        )

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def wait_until(self, condition, seconds=180):
        """Fail immediately, with the log, if the worker exits first."""

        def check_condition():
            assert self.process.poll() is None, self.log
            return condition()

        return wait_until(check_condition, seconds)

    def wait_for_log(self, text, times=1):
        self.wait_until(lambda: self.log.count(text) >= times)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log
        assert "Traceback" not in self.log, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def wait_for_failure(self):
        """Wait for the worker to exit with status 1, and return the last line of its log."""
        assert self.process.wait(180) == 1, self.log
        assert "Traceback" not in self.log, self.log
        return self.log.splitlines()[-1]


def build_worker_command(kafka, topic, *options):
    return [*DRIFTWAKE, "worker", "--kafka", kafka, "--topic", topic, *options]


@pytest.fixture
def spawn():
    """Start a command as a Worker, which is killed when the test ends."""
    workers = []

    def start_process(command, **options):
        workers.append(Worker(command, **options))
        return workers[-1]

    yield start_process
    for worker in workers:
        worker.kill()


@pytest.fixture
def start_worker(spawn, kafka, topic):
    """Start `driftwake worker` on the test's topic, with any further options."""
    return lambda *options, **popen_options: spawn(
        build_worker_command(kafka, topic, *options), **popen_options
    )


@pytest.fixture
def group(topic):
    """The group that `start_worker` joins by default."""
    return f"driftwake-{topic}"


def read_status(kafka, group):
    return json.loads(run_driftwake("status", "--kafka", kafka, "--group", group, "--json").stdout)


def read_checkpoints(kafka, group):
    """Return each partition's checkpoint, or an empty list before the changelog exists."""
    connection = Connection.parse(kafka)
    changelog = TopicAdmin(connection).find_topic(topic_names.get_changelog_topic(group))
    with ChangelogReader(connection, group) as reader:
        partitions = range(changelog.partition_count if changelog else 0)
        return [reader.read_checkpoint(changelog.name, partition) for partition in partitions]


def sum_saved_offsets(kafka, group):
    """Return the sum of the next offsets: the message count, if the topic has no transactions."""
    positions = [checkpoint.position for checkpoint in read_checkpoints(kafka, group)]
    return sum(position.next_offset for position in positions if position)


def read_committed_offset(kafka, group, topic):
    """Return the group's committed offset of partition 0. The cost is independent of the state's size."""
    consumer = Consumer(Connection.parse(kafka).get_confluent_config() | {"group.id": group})
    try:
        (committed,) = consumer.committed([TopicPartition(topic, 0)], 60)
    except KafkaException:  # a new broker has no coordinator yet
        return None
    finally:
        consumer.close()
    return committed.offset


def assert_equals_evaluate(models, *arguments):
    def select_fields(rows):
        return {
            row["learner"]: [row[name] for name in ("records", "correct", "drifts", "digest")] for row in rows
        }

    assert select_fields(models) == select_fields(
        json.loads(run_driftwake("evaluate", *arguments, "--json").stdout)
    )


def count_learned_labels(kafka, group):
    checkpoints = read_checkpoints(kafka, group)
    models = (model for checkpoint in checkpoints for _, model in load_models(checkpoint.entries))
    return sum(int(model.baselines["previous.record_count"]) for model in models)
