"""Creates the group's topics, and checks their configuration, the ACLs and the options, before joining."""

import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from confluent_kafka import KafkaException, TopicCollection
from confluent_kafka.admin import AclOperation

from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import ClusterError
from driftwake.kafka.topic_admin import REQUEST_TIMEOUT_SECONDS, Topic, TopicAdmin, translate_kafka_errors
from driftwake.worker import topic_names
from driftwake.worker.checkpoints import checkpoint_errors
from driftwake.worker.checkpoints.reader import ChangelogReader
from driftwake.worker.checkpoints.writer import CheckpointWriter
from driftwake.worker.errors import UnreadableCheckpointError
from driftwake.worker.processor import Topology

MAX_BATCH_BYTES = 1_000_000  # of the worker's producers

# Kafka never compacts the active segment, so small segments bound the log size and the restore time.
CHANGELOG_CONFIG = {
    "cleanup.policy": "compact",
    "segment.bytes": str(16 << 20),
    "segment.ms": str(10 * 60 * 1000),
    "min.cleanable.dirty.ratio": "0.3",
    "delete.retention.ms": str(60 * 60 * 1000),
}


def run_preflight_checks(connection: Connection, topics: TopicAdmin, group: str, topology: Topology) -> None:
    """Raise one ClusterError that lists every missing right and invalid topic setting."""
    changelog, metadata_topic = topic_names.get_changelog_topic(group), topic_names.get_metadata_topic(group)
    if topics.in_memory:
        for name in (*topology.outputs, changelog, metadata_topic):
            topics.ensure_topic(name)
        return
    problems = _list_missing_group_rights(topics, group)

    @contextmanager
    def collect_errors() -> Iterator[None]:
        try:
            yield
        except ClusterError as error:
            problems.append(str(error))

    problems += _list_missing_rights(topics, topology.source_topic.name, AclOperation.READ)
    with collect_errors():
        _ensure_changelog(topics, group, changelog, topology.source_topic)
        problems += _list_missing_rights(topics, changelog, AclOperation.READ, AclOperation.WRITE)
        config = topics.get_config(changelog)
        problems += _list_compaction_problems(changelog, config)
        if int(config.get("max.message.bytes", MAX_BATCH_BYTES)) < MAX_BATCH_BYTES:
            problems.append(f"topic {changelog} needs max.message.bytes={MAX_BATCH_BYTES} or more")
    try:  # a random transactional id fences neither a partition's owner nor another starting worker
        CheckpointWriter(connection, changelog, random.randrange(10**6, 10**7))
    except ClusterError:
        problems.append(f"this user lacks the Write right on transactional ids that begin with {changelog}-")
    with collect_errors():
        topics.ensure_topic(metadata_topic, 1, CHANGELOG_CONFIG)
        problems += _list_missing_rights(topics, metadata_topic, AclOperation.READ, AclOperation.WRITE)
        problems += _list_compaction_problems(metadata_topic, topics.get_config(metadata_topic))
    for name, partition_count in topology.outputs.items():
        with collect_errors():
            topics.ensure_topic(name, partition_count)
            problems += _list_missing_rights(topics, name, AclOperation.WRITE)
    if problems:
        raise ClusterError("; ".join(problems))
    _check_checkpoints(connection, group, changelog, topology)


def _ensure_changelog(topics: TopicAdmin, group: str, changelog: str, source_topic: Topic) -> None:
    """Raise CheckpointError if `changelog` exists with a different partition count from the source topic."""
    actual_count = topics.ensure_topic(
        changelog, source_topic.partition_count, CHANGELOG_CONFIG
    ).partition_count
    if actual_count != source_topic.partition_count:
        repartition_topic = topic_names.get_repartition_topic(group)
        if 1 in (actual_count, source_topic.partition_count) and topics.find_topic(repartition_topic):
            raise checkpoint_errors.build_routing_error(group, source_topic)
        raise checkpoint_errors.build_partition_count_error(group, source_topic, actual_count)


def _check_checkpoints(connection: Connection, group: str, changelog: str, topology: Topology) -> None:
    """Check every partition, because any of them may be assigned to this worker later."""
    if topology.check_entries is None:
        return
    with ChangelogReader(connection, group) as reader:
        for partition in range(topology.source_topic.partition_count):
            # Only a restore, which first fences the owner, can tell corruption from a concurrent write.
            with suppress(UnreadableCheckpointError):
                checkpoint = reader.read_checkpoint(changelog, partition)
                if checkpoint.position:
                    checkpoint_errors.check_topic_identity(group, checkpoint.position, topology.source_topic)
                    topology.check_entries(checkpoint.entries)


def _list_compaction_problems(topic: str, config: dict[str, str]) -> list[str]:
    if (policy := config.get("cleanup.policy")) != "compact":
        return [f"topic {topic} needs cleanup.policy=compact, not {policy}, or its records will expire"]
    return []


def _list_missing_rights(topics: TopicAdmin, topic: str, *required: AclOperation) -> list[str]:
    futures = topics.client.describe_topics(
        TopicCollection([topic]), include_authorized_operations=True, request_timeout=REQUEST_TIMEOUT_SECONDS
    )
    with translate_kafka_errors(f"look up topic {topic}", required_operation="Describe"):
        granted = futures[topic].result().authorized_operations or required  # some brokers omit the list
    missing = [right.name.title() for right in required if right not in granted]
    return [f"this user lacks the {right} right on topic {topic}" for right in missing]


def _list_missing_group_rights(topics: TopicAdmin, group: str) -> list[str]:
    futures = topics.client.describe_consumer_groups(
        [group], include_authorized_operations=True, request_timeout=REQUEST_TIMEOUT_SECONDS
    )
    try:
        granted = futures[group].result().authorized_operations
        can_read = not granted or AclOperation.READ in granted
    except KafkaException as error:
        can_read = error.args[0].name() != "GROUP_AUTHORIZATION_FAILED"
    return [] if can_read else [f"this user lacks the Read right on group {group}"]
