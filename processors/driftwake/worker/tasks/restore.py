"""Restores a partition's processor: fences the previous owner first, and then reads the checkpoint.

A marker in the metadata topic records that a changelog partition has had a checkpoint. It distinguishes a
new group from a deleted changelog. The group's committed offsets cannot, because by default Kafka expires
them 7 days after the last worker stops.
"""

import logging

from driftwake.kafka.connection import Connection
from driftwake.worker import topic_names
from driftwake.worker.checkpoints import checkpoint_errors
from driftwake.worker.checkpoints.format import CheckpointPosition
from driftwake.worker.checkpoints.reader import ChangelogReader
from driftwake.worker.checkpoints.stores import dump_source_offsets, load_source_offsets
from driftwake.worker.checkpoints.truncation import find_resume_point, read_log_position
from driftwake.worker.checkpoints.writer import CheckpointWriter
from driftwake.worker.errors import UnreadableCheckpointError
from driftwake.worker.processor import EARLIEST, LATEST, OutputBatch, Processor, Topology

log = logging.getLogger(__name__)


def restore_partition(
    connection: Connection, group: str, topology: Topology, partition: int
) -> tuple[Processor, CheckpointWriter, CheckpointPosition]:
    topic, changelog = topology.source_topic, topic_names.get_changelog_topic(group)
    metadata_topic = topic_names.get_metadata_topic(group)
    marker_key = f"checkpoint/{changelog}/{partition}".encode()
    writer = CheckpointWriter(connection, changelog, partition)
    processor = topology.create_processor(partition)
    changes: dict[str, bytes] = {}
    with ChangelogReader(connection, group) as reader:
        try:
            checkpoint = writer.read_checkpoint(reader)
            if position := checkpoint.position:
                checkpoint_errors.check_topic_identity(group, position, topic)
                source_offsets = load_source_offsets(checkpoint.entries)
                resume_point = find_resume_point(connection, reader, partition, position, source_offsets)
                for error in resume_point.truncations:
                    if not topology.skip_lost:
                        raise error
                    log.warning("Resuming at offset %d, although %s.", error.resume_offset, error)
                position, changes = resume_point.position, dump_source_offsets(resume_point.source_offsets)
            processor.restore_entries(checkpoint.entries | changes)
        except UnreadableCheckpointError as error:
            raise checkpoint_errors.build_unreadable_error(group, changelog, partition, error) from None
        if position is None:
            # Groups that ran before markers were introduced have only their committed offsets.
            if not checkpoint.is_erased and (
                marker_key in reader.read_latest_records(metadata_topic, 0)
                or reader.has_committed_offset(topic.name, partition)
            ):
                writer.check_ownership()
                raise checkpoint_errors.build_missing_checkpoint_error(group, changelog, partition)
            start_time = EARLIEST if checkpoint.is_erased else topology.start_time
            if topic.name == topic_names.get_repartition_topic(group):
                start_time = LATEST  # it retains only the tail of an earlier run, so forward everything again
            offset = reader.find_offset(topic.name, partition, start_time)
            log_position = read_log_position(connection, topic.name, partition, offset)
            position = CheckpointPosition.from_topic(topic).move_to(log_position)
    marker = OutputBatch(metadata_topic, [b""], [marker_key], partition=0)
    # Writing at once makes later losses of records, or of the checkpoint, detectable.
    writer.write_checkpoint(position, changes, [marker])
    return processor, writer, position
