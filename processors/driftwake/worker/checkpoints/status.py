"""Reads a group's checkpoints without joining the group or fencing a worker."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import ClusterError
from driftwake.kafka.topic_admin import Topic, TopicAdmin
from driftwake.models.model import Model
from driftwake.models.snapshots.snapshot import SnapshotError
from driftwake.pipeline.join import JoinCounters, decode_join_counters
from driftwake.worker import topic_names
from driftwake.worker.checkpoints import checkpoint_errors
from driftwake.worker.checkpoints.format import CheckpointPosition
from driftwake.worker.checkpoints.reader import ChangelogReader
from driftwake.worker.checkpoints.stores import load_models
from driftwake.worker.errors import UnreadableCheckpointError

_JOIN_HEADER_KEY = "join/head"


def find_changelog(topics: TopicAdmin, group: str) -> Topic:
    if changelog := topics.find_topic(topic_names.get_changelog_topic(group)):
        return changelog
    suffix = topic_names.get_changelog_topic("")
    groups = sorted(name.removesuffix(suffix) for name in topics.list_topic_names() if name.endswith(suffix))
    hint = f"Existing groups: {', '.join(groups[:20])}" if groups else "Start one with `driftwake worker`"
    raise ClusterError(f"no worker has run as group {group}. {hint}")


class SavedPartition(NamedTuple):
    partition: int
    position: CheckpointPosition
    models: dict[str, Model]
    join_counts: JoinCounters | None  # None if no label has been joined by id


def read_saved_partitions(connection: Connection, group: str) -> Iterator[SavedPartition]:
    """Yield the latest checkpoint of each partition that has one."""
    changelog = find_changelog(TopicAdmin(connection), group)
    with ChangelogReader(connection, group) as reader:
        for index in range(changelog.partition_count):
            try:
                checkpoint = reader.read_checkpoint(changelog.name, index)
                if position := checkpoint.position:
                    join_header = checkpoint.entries.get(_JOIN_HEADER_KEY)
                    join_counts = decode_join_counters(join_header) if join_header else None
                    yield SavedPartition(index, position, dict(load_models(checkpoint.entries)), join_counts)
            except (UnreadableCheckpointError, SnapshotError) as error:
                raise checkpoint_errors.build_unreadable_error(group, changelog.name, index, error) from None


def read_saved_models(
    connection: Connection, group: str
) -> Iterator[tuple[int, CheckpointPosition, str, Model]]:
    """Yield the partition, the checkpoint position, the key and the model for each saved model."""
    for partition, position, models, _ in read_saved_partitions(connection, group):
        for key, model in models.items():
            yield partition, position, key, model


def list_status_warnings(models: Collection[tuple[str, int]]) -> Iterator[str]:
    """Warn if one stream may have trained several models. `models` has each one's key and partition."""
    if not models:
        yield "No record has been learned and saved yet."
    if (keyless_count := sum(key.startswith("keyless-partition-") for key, _ in models)) > 1:
        yield (
            f"Records with no key trained {keyless_count} separate models, one in each partition. "
            "Give them all one key to train one model."
        )
    if split_keys := [key for key, count in Counter(key for key, _ in models).items() if count > 1]:
        yield f"Some keys, such as {min(split_keys)!r}, occur in several partitions and have a model in each."
