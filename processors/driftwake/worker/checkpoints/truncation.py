"""Checks a checkpoint's positions against their logs, and moves those that a truncation has invalidated."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import ClusterError
from driftwake.kafka.log_position import LogPosition
from driftwake.kafka.topic_admin import TopicAdmin
from driftwake.worker.checkpoints.format import CheckpointPosition
from driftwake.worker.checkpoints.reader import ChangelogReader
from driftwake.worker.errors import LogTruncatedError
from driftwake.worker.processor import LATEST
from driftwake.worker.repartition.source_batch import SourceOffsets
from driftwake.worker.runtime.log_probe import LogProbe


@dataclass(frozen=True)
class ResumePoint:
    """The positions from which a checkpoint resumes. They are the saved ones if `truncations` is empty."""

    position: CheckpointPosition
    source_offsets: SourceOffsets
    truncations: list[LogTruncatedError]


def find_resume_point(
    connection: Connection,
    reader: ChangelogReader,
    partition: int,
    position: CheckpointPosition,
    source_offsets: SourceOffsets,
) -> ResumePoint:
    """`source_offsets` is empty unless the group repartitions."""
    truncations: list[LogTruncatedError] = []

    def resolve_position(topic: str, partition: int, saved: LogPosition) -> LogPosition:
        try:
            if saved.offset:
                _run_probe(connection, topic, partition, lambda probe: probe.check_position(saved))
        except LogTruncatedError as error:
            truncations.append(error)
            return read_log_position(connection, topic, partition, error.resume_offset)
        return saved

    source_offsets = update_source_offsets(connection, source_offsets, resolve_position)
    log_position = resolve_position(position.topic, partition, position.log_position)
    if source_offsets and truncations:
        # Unread repartition messages do not continue from `source_offsets`: skip them and forward again.
        end_offset = reader.find_offset(position.topic, partition, LATEST)
        log_position = read_log_position(connection, position.topic, partition, end_offset)
    return ResumePoint(position.move_to(log_position), source_offsets, truncations)


def update_source_offsets(
    connection: Connection, offsets: SourceOffsets, update: Callable[[str, int, LogPosition], LogPosition]
) -> SourceOffsets:
    """Apply `update(topic, partition, position)`, except to recreated topics: those are read in full."""
    if not offsets:
        return {}
    topics = map(TopicAdmin(connection).find_topic, {source.topic for source in offsets})
    topic_ids = {(topic.name, topic.id) for topic in topics if topic}
    return offsets | {
        source: update(source.topic, source.partition, position)
        for source, position in offsets.items()
        if (source.topic, source.topic_id) in topic_ids
    }


def read_log_position(connection: Connection, topic: str, partition: int, offset: int) -> LogPosition:
    if not offset:
        return LogPosition(0)
    return _run_probe(connection, topic, partition, lambda probe: probe.read_position(offset))


def _run_probe[T](
    connection: Connection, topic: str, partition: int, query: Callable[[LogProbe], Awaitable[T]]
) -> T:
    async def run_query() -> T:
        consumer = AIOKafkaConsumer(**connection.get_aiokafka_config())
        try:
            await consumer.start()
            return await query(LogProbe(consumer, TopicPartition(topic, partition)))
        finally:
            await consumer.stop()

    try:
        return asyncio.run(run_query())
    except KafkaError as error:
        raise ClusterError(f"cannot read partition {partition} of topic {topic}: {error}") from None
