"""A broker and a group of workers, with a method for each fault."""

import json
import random
import time
from contextlib import suppress

from confluent_kafka import Consumer, KafkaException, TopicPartition

from driftwake.kafka.connection import Connection
from driftwake.kafka.topic_admin import TopicAdmin
from driftwake.worker import topic_names
from driftwake.worker.processor import LATEST
from driftwake.worker.runtime.consumer import SESSION_TIMEOUT_SECONDS
from tests.faults.traffic import SOURCE, TrafficProducer
from tests.support.command import run_driftwake
from tests.support.kafka import wait_until
from tests.support.workers import Worker, build_worker_command, read_status

TOPIC = GROUP = "faults"
PARTITIONS = 8
MAX_WORKERS = 3
FAULTS = (
    "kill_worker",
    "kill_worker_in_checkpoint",
    "terminate_worker",
    "scale_up",
    "scale_down",
    "pause_worker",
    "pause_worker_in_checkpoint",
    "kill_broker",
    "restart_broker",
    "abort_records",
)


class FaultInjector:
    options = ()
    checkpoint_partition_count = PARTITIONS

    def __init__(self, broker, seed, keys=16, rate=800):
        self.broker, self.random, self.workers = broker, random.Random(seed), []
        self.connection = connection = Connection.parse(broker.address)
        TopicAdmin(connection).ensure_topic(TOPIC, PARTITIONS)
        self._clients = {
            level: Consumer(connection.get_confluent_config() | {"group.id": GROUP, "isolation.level": level})
            for level in ("read_committed", "read_uncommitted")
        }
        self.traffic = TrafficProducer(connection, TOPIC, PARTITIONS, keys, rate)

    def __enter__(self):
        self.traffic.publish_burst()
        self.traffic.start()
        self._add_worker()
        return self

    def __exit__(self, error, *_):
        for worker in self.workers:
            if error:
                print(f"--- worker {worker.process.pid}\n{worker.log[-4000:]}")
            worker.kill()
        for client in self._clients.values():
            client.close()

    # Each fault leaves at least one worker running.

    def kill_worker(self):
        self._replace_worker(self.random.choice(self.workers), Worker.kill)

    def kill_worker_in_checkpoint(self):
        self._replace_worker(self._pause_in_checkpoint(), Worker.kill)

    def terminate_worker(self):
        self._replace_worker(self.random.choice(self.workers), self._stop_worker)

    def scale_up(self):
        while len(self.workers) < MAX_WORKERS:
            self._add_worker()

    def scale_down(self):
        while len(self.workers) > 1:
            self._stop_worker(self.workers.pop(self.random.randrange(len(self.workers))))

    def pause_worker(self):
        self._ensure_two_workers()
        worker = self.random.choice(self.workers)
        worker.pause()
        self._resume_after_takeover(worker)

    def pause_worker_in_checkpoint(self):
        self._ensure_two_workers()
        self._resume_after_takeover(self._pause_in_checkpoint())

    def kill_broker(self):
        self._restart_broker(graceful=False)

    def restart_broker(self):
        self._restart_broker(graceful=True)

    def abort_records(self):
        self.traffic.publish_aborted_records()

    def wait_until_checkpointed(self):
        """Wait until the checkpoints cover every record published so far."""
        assert self.traffic.is_healthy, "the test's own producer has stalled"
        ends = wait_until(lambda: self._read_end_offsets(TOPIC))

        def is_reached():
            for worker in self.workers:
                assert worker.process.poll() is None, (
                    f"a worker exited with {worker.process.poll()}:\n{worker.log}"
                )
            saved = self._read_committed_offsets()
            return all(saved.get(index, -1) >= end for index, end in enumerate(ends))

        wait_until(is_reached, timeout_seconds=300, interval_seconds=0.2)

    def verify_models(self):
        """Compare every model with `evaluate`, and return how many were compared.

        First a paused worker resumes after the last record, when no later checkpoint could overwrite a stale
        write. Then a new worker restores the checkpoints and learns a few more records.
        """
        self._ensure_two_workers()
        paused_worker = self._pause_in_checkpoint()
        self.traffic.stop()
        self.wait_until_checkpointed()
        assignment_count = paused_worker.log.count("Reading")
        paused_worker.resume()
        paused_worker.wait_for_log("Reading", assignment_count + 1)
        while self.workers:
            self._stop_worker(self.workers.pop())
        self.traffic.publish_burst()
        self.traffic.stop()
        self._add_worker()
        self.wait_until_checkpointed()
        actual = {
            (row["key"], row["learner"]): _select_results(row)
            for row in read_status(self.broker.address, GROUP)
        }
        expected = {
            (str(key), row["learner"]): _select_results(row)
            for key, count in self.traffic.sent_counts.items()
            for row in json.loads(
                run_driftwake("evaluate", SOURCE, "--seed", key, "--count", count, "--json").stdout
            )
        }
        assert actual == expected
        return len(expected)

    def _add_worker(self):
        options = ("--group", GROUP, "--checkpoint-seconds", 0.3, *self.options)
        self.workers.append(Worker(build_worker_command(self.broker.address, TOPIC, *options)))

    def _restart_broker(self, graceful):
        for worker in self.workers:  # one that starts with no broker exits, as it should
            worker.wait_for_log("Reading")
        self.broker.stop(graceful=graceful)
        self.broker.start()

    def _ensure_two_workers(self):
        if len(self.workers) < 2:
            self._add_worker()
        for worker in self.workers:
            worker.wait_for_log("Reading")

    def _stop_worker(self, worker):
        worker.wait_for_log("Reading")
        worker.stop()

    def _replace_worker(self, worker, stop_worker):
        stop_worker(worker)
        self.workers.remove(worker)
        if not self.workers or self.random.random() < 0.5:
            self._add_worker()

    def _resume_after_takeover(self, worker):
        time.sleep(SESSION_TIMEOUT_SECONDS)
        self.wait_until_checkpointed()
        worker.resume()

    def _pause_in_checkpoint(self):
        """Pause random workers until one has an open transaction, and return it."""
        self.wait_until_checkpointed()
        changelog = topic_names.get_changelog_topic(GROUP)

        def find_open_transactions():
            ends, stable = (
                self._read_end_offsets(changelog),
                self._read_end_offsets(changelog, "read_committed"),
            )
            return {pair for pair in enumerate(stable) if ends and pair[1] < ends[pair[0]]}

        def try_pause():
            worker = random.choice(self.workers)  # unseeded, as the number of tries varies
            time.sleep(random.uniform(0, 0.02))
            worker.pause()
            transactions = find_open_transactions()
            for _ in range(5):  # a transaction that stays open for this long is the paused worker's
                if transactions:
                    time.sleep(0.1)
                    transactions &= find_open_transactions()
            return worker if transactions else worker.resume()

        return wait_until(try_pause, timeout_seconds=300, interval_seconds=0)

    def _read_end_offsets(self, topic, isolation="read_uncommitted"):
        return _request_offsets(
            self._clients[isolation].offsets_for_times, topic, self.checkpoint_partition_count
        )

    def _read_committed_offsets(self):
        return dict(enumerate(_request_offsets(self._clients["read_committed"].committed, TOPIC, PARTITIONS)))


def _request_offsets(request, topic, partition_count):
    """Return each partition's offset, or an empty list while the broker is down."""
    with suppress(KafkaException):
        partitions = request([TopicPartition(topic, index, LATEST) for index in range(partition_count)], 5)
        if not any(partition.error for partition in partitions):
            return [partition.offset for partition in partitions]
    return []


def _select_results(row):
    return row["records"], row["correct"], row["drifts"], row["digest"]
