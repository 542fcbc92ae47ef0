"""The operations of `driftwake recover` on a stopped group. Each yields one line per change."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from confluent_kafka import KafkaError
from msgspec.structs import replace

from driftwake.core.errors import InputError
from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import ClusterError
from driftwake.kafka.log_position import LogPosition
from driftwake.kafka.topic_admin import (
    REQUEST_TIMEOUT_SECONDS,
    Topic,
    TopicAdmin,
    suppress_kafka_errors,
    translate_kafka_errors,
)
from driftwake.models.snapshots.snapshot import dump_snapshot
from driftwake.pipeline.stores import MODEL_PREFIX
from driftwake.worker import topic_names
from driftwake.worker.checkpoints.checkpoint_errors import build_partition_count_error, build_unreadable_error
from driftwake.worker.checkpoints.format import Checkpoint, CheckpointPosition
from driftwake.worker.checkpoints.group_options import dump_options, load_options
from driftwake.worker.checkpoints.reader import ChangelogReader
from driftwake.worker.checkpoints.status import find_changelog
from driftwake.worker.checkpoints.stores import dump_source_offsets, load_models, load_source_offsets
from driftwake.worker.checkpoints.truncation import find_resume_point, update_source_offsets
from driftwake.worker.checkpoints.writer import CheckpointWriter
from driftwake.worker.errors import UnreadableCheckpointError
from driftwake.worker.processor import EARLIEST


class GroupRecovery:
    def __init__(self, connection: Connection, group: str) -> None:
        self._connection, self._group, self._topics = connection, group, TopicAdmin(connection)
        futures = self._topics.client.describe_consumer_groups(
            [group], request_timeout=REQUEST_TIMEOUT_SECONDS
        )
        with (
            translate_kafka_errors(f"look up group {group}", required_operation="Describe"),
            suppress_kafka_errors(KafkaError.GROUP_ID_NOT_FOUND),
        ):
            if member_count := len(futures[group].result().members):
                raise ClusterError(f"group {group} has {member_count} running workers: stop them first")

    def keep_models(self) -> Iterator[str]:
        """Move each position past the removed records, or back to the offset of a truncation."""
        if not (changelog := self._topics.find_topic(topic_names.get_changelog_topic(self._group))):
            return
        for partition, writer, reader, checkpoint, saved in self._read_checkpoints(changelog):
            topic = self._topics.require_topic(saved.topic)
            if topic.partition_count != saved.partitions:
                raise build_partition_count_error(self._group, topic, saved.partitions)
            saved_offsets = load_source_offsets(checkpoint.entries)
            position = saved if topic.id == saved.topic_id else CheckpointPosition.from_topic(topic)
            resume = find_resume_point(self._connection, reader, partition, position, saved_offsets)
            skip_removed = partial(_skip_removed_records, reader)
            position = position.move_to(skip_removed(topic.name, partition, resume.position.log_position))
            offsets = update_source_offsets(self._connection, resume.source_offsets, skip_removed)
            if (position, offsets) != (saved, saved_offsets):
                writer.write_checkpoint(position, dump_source_offsets(offsets))
            if position != saved:
                yield _format_move(topic.name, partition, saved.next_offset, position.next_offset)
            for source, old in saved_offsets.items():
                if offsets[source] != old:
                    yield _format_move(source.topic, source.partition, old.offset, offsets[source].offset)

    def drop_learners(self, specs: Sequence[str]) -> Iterator[str]:
        changelog = find_changelog(self._topics, self._group)
        for partition, writer, _, checkpoint, position in self._read_checkpoints(changelog):
            changes = {}
            for key, model in load_models(checkpoint.entries):
                if dropped_specs := model.learner_entries.keys() & specs:
                    for spec in dropped_specs:
                        del model.learner_entries[spec]
                    changes[MODEL_PREFIX + key] = dump_snapshot(model)
            if changes:
                writer.write_checkpoint(position, changes)
                yield f"Dropped from {len(changes):,} models in partition {partition}."

    def set_options(self, values: Mapping[str, str]) -> Iterator[str]:
        """Replace the stored values that workers must match. An empty value removes the option."""
        changelog = find_changelog(self._topics, self._group)
        for partition, writer, _, checkpoint, position in self._read_checkpoints(changelog):
            options = load_options(checkpoint.entries)
            updated = {name: values.get(name, stored) for name, stored in options.values.items()}
            if updated != options.values:
                retained = {name: value for name, value in updated.items() if values.get(name) != ""}
                writer.write_checkpoint(position, dump_options(replace(options, values=retained)))
                yield f"Updated the options of partition {partition}."

    def reset_group(self) -> Iterator[str]:
        names = [topic_names.get_metadata_topic(self._group), topic_names.get_changelog_topic(self._group)]
        names = [name for name in names if self._topics.find_topic(name)]
        if names and self._topics.find_topic(topic_names.get_repartition_topic(self._group)):
            names.append(topic_names.get_repartition_topic(self._group))
        # In this order an interrupted run can be repeated, and no worker starts on a partial reset.
        for name in reversed(names):
            self._topics.delete_topic(name)
            yield f"Deleted topic {name}."
        futures = self._topics.client.delete_consumer_groups(
            [self._group], request_timeout=REQUEST_TIMEOUT_SECONDS
        )
        with (
            translate_kafka_errors(f"delete group {self._group}", required_operation="Delete"),
            suppress_kafka_errors(KafkaError.GROUP_ID_NOT_FOUND),
        ):
            futures[self._group].result()
            yield f"Deleted the offsets of group {self._group}."

    def reset_partition(self, partition: int) -> Iterator[str]:
        changelog = find_changelog(self._topics, self._group)
        if partition >= changelog.partition_count:
            raise InputError(
                f"{changelog.name} has partitions 0 to {changelog.partition_count - 1}, not {partition}"
            )
        with ChangelogReader(self._connection, self._group) as reader:
            CheckpointWriter(self._connection, changelog.name, partition).erase_checkpoint(reader)
        yield f"Erased the checkpoint in partition {partition} of {changelog.name}."

    def _read_checkpoints(
        self, changelog: Topic
    ) -> Iterator[tuple[int, CheckpointWriter, ChangelogReader, Checkpoint, CheckpointPosition]]:
        with ChangelogReader(self._connection, self._group) as reader:
            for partition in range(changelog.partition_count):
                writer = CheckpointWriter(self._connection, changelog.name, partition)
                try:
                    checkpoint = writer.read_checkpoint(reader)
                    if checkpoint.position:
                        yield partition, writer, reader, checkpoint, checkpoint.position
                except UnreadableCheckpointError as error:
                    raise build_unreadable_error(self._group, changelog.name, partition, error) from None


def _skip_removed_records(
    reader: ChangelogReader, topic: str, partition: int, position: LogPosition
) -> LogPosition:
    earliest = reader.find_offset(topic, partition, EARLIEST)
    return position if position.offset >= earliest else LogPosition(earliest)


def _format_move(topic: str, partition: int, old_offset: int, new_offset: int) -> str:
    return f"{topic}, partition {partition}: moved from {old_offset} to {new_offset}."
