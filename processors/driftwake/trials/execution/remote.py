"""Runs trials through Kafka: publishes their records, and collects the workers' results."""

import logging
import secrets
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import count

import numpy as np
from confluent_kafka import murmur2

from driftwake.core.errors import InputError
from driftwake.evaluation.trial import TrialCounters, build_counters_dtype
from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import ClusterError
from driftwake.kafka.publisher import Publisher
from driftwake.kafka.topic_admin import Topic, TopicAdmin
from driftwake.learners import parse_learners
from driftwake.learners.python_learner import PythonLearner
from driftwake.serialization.json.writer import encode_records
from driftwake.trials.execution.consumer_check import ConsumerCheck
from driftwake.trials.execution.result_consumer import TrialResultConsumer
from driftwake.trials.execution.trial_log import TrialJob
from driftwake.worker.tasks import trial_messages

log = logging.getLogger(__name__)

_MAX_IN_FLIGHT_RECORDS = 60_000  # a partition gets its next trial only while fewer await a result


@dataclass(frozen=True)
class RemoteConfig:
    address: str
    topic: str = trial_messages.DEFAULT_TOPIC
    partitions: int | None = None  # if the topic is new
    timeout_seconds: float = 120.0  # while no worker consumes the topic

    def __post_init__(self) -> None:
        if not trial_messages.is_trials_topic(self.topic):
            prefix = trial_messages.DEFAULT_TOPIC  # workers recognise a trials topic by its name
            raise InputError(f"--trials-topic must be {prefix} or {prefix}-SUFFIX, not {self.topic!r}")


def run_remotely(
    jobs: Sequence[TrialJob],
    on_progress: Callable[[TrialJob, float], None],
    cluster: RemoteConfig,
    start_time: int | None,
) -> Generator[tuple[TrialJob, TrialCounters]]:
    """Yield trials as they finish, including those of an earlier attempt that began at `start_time`."""
    specs = {spec for job in jobs for spec in job.case.config.learners}
    for name, learner in parse_learners(specs, allow_import_paths=True).items():
        if isinstance(learner, PythonLearner):
            raise InputError(f"{name} runs only without --kafka: a worker never imports a learner by path")
    connection = Connection.parse(cluster.address)
    topic_admin = TopicAdmin(connection)
    partition_count = cluster.partitions or trial_messages.DEFAULT_PARTITION_COUNT
    topic, results_topic = trial_messages.ensure_topics(topic_admin, cluster.topic, partition_count)
    if cluster.partitions not in (None, topic.partition_count):
        log.warning("Topic %s exists, and keeps its %s partitions.", topic.name, topic.partition_count)
    pending = {job.name: job for job in jobs}
    trial_publisher = _TrialPublisher(
        Publisher(connection, [topic.name], is_rate_limited=False), topic, pending
    )
    consumer_check = ConsumerCheck(topic_admin, cluster.address, topic.name, cluster.timeout_seconds)
    with closing(TrialResultConsumer(connection, results_topic, start_time)) as consumer:
        while pending:
            consumer_check.check_consumers()
            has_published = consumer.is_caught_up and trial_publisher.publish_batch()
            for key, outcome in consumer.poll_results(0 if has_published else 0.05):
                name = key.decode(errors="replace").rpartition("/")[2]
                is_this_run = key.startswith(trial_publisher.run_id)
                if name not in pending or (isinstance(outcome, str) and not is_this_run):
                    continue  # a duplicate, another experiment's result, or an earlier attempt's failure
                job = pending.pop(name)
                dtype = build_counters_dtype(job.case.config)
                if isinstance(outcome, str) or len(outcome) != dtype.itemsize:
                    cause = outcome if isinstance(outcome, str) else "the result has the wrong size"
                    raise ClusterError(f"trial {job.trial_index} of {job.case.name} failed: {cause}")
                consumer_check.reset_timeout()
                on_progress(job, 1)
                yield job, np.frombuffer(outcome, dtype)[0]


class _TrialPublisher:
    """Assigns trials to partitions round-robin, and limits the in-flight records of each partition."""

    def __init__(self, publisher: Publisher, topic: Topic, pending: dict[str, TrialJob]) -> None:
        self.run_id = secrets.token_hex(6).encode()
        self._publisher, self._topic, self._pending = publisher, topic, pending
        self._steps = self._assign_partitions()

    def publish_batch(self) -> bool:
        """Publish one batch and return True, or return False if no partition can take one."""
        self._publisher.poll(0)
        return next(self._steps, False)

    def _assign_partitions(self) -> Iterator[bool]:
        jobs, partitions = list(self._pending.values()), self._topic.partition_count
        queues = [deque(jobs[partition::partitions]) for partition in range(partitions)]
        in_flight: list[list[TrialJob]] = [[] for _ in queues]
        while any(queues):
            is_idle = True
            for partition, queue in enumerate(queues):
                in_flight[partition] = [job for job in in_flight[partition] if job.name in self._pending]
                record_count = sum(job.case.config.length for job in in_flight[partition])
                if queue and record_count < _MAX_IN_FLIGHT_RECORDS:
                    is_idle = False
                    in_flight[partition].append(queue.popleft())
                    yield from self._publish_trial(in_flight[partition][-1], partition)
            if is_idle:
                yield False

    def _publish_trial(self, job: TrialJob, partition: int) -> Iterator[bool]:
        keys = (b"%s-%d/%s" % (self.run_id, salt, job.name.encode()) for salt in count())
        key = next(key for key in keys if murmur2(key, self._topic.partition_count) == partition)
        config = job.case.get_trial_config(job.trial_index)
        self._publisher.send(self._topic.name, [trial_messages.encode_start_message(config)], key)
        for batch in job.case.read_batches(config):
            self._publisher.send(self._topic.name, encode_records(batch), key)
            yield True
