"""Forwards every source partition of the group to the one partition of its repartition topic.

It runs in the worker that owns that partition, and stores no state: the task's checkpoint has the source
offsets, by which duplicates are dropped. The topic fixes one order, so a replay after a crash gives the same
predictions. A message that the broker has acknowledged is also delivered locally, which saves a fetch.
"""

import asyncio
import logging
from collections.abc import Sequence

import numpy as np
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError, OutOfOrderSequenceNumber

from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import ClusterError
from driftwake.kafka.log_position import LogPosition
from driftwake.kafka.topic_admin import Topic, TopicAdmin
from driftwake.records.binary_columns import BinaryColumn
from driftwake.records.messages import Messages
from driftwake.worker import topic_names
from driftwake.worker.checkpoints.reader import ChangelogReader
from driftwake.worker.checkpoints.truncation import read_log_position
from driftwake.worker.config import WorkerConfig
from driftwake.worker.errors import CheckpointError, LogTruncatedError
from driftwake.worker.processor import EARLIEST, LATEST
from driftwake.worker.repartition.event_time_merger import EventTimeMerger
from driftwake.worker.repartition.message_format import encode_repartition_messages, encode_start_offsets
from driftwake.worker.repartition.source_batch import SourceOffsets, SourcePartition
from driftwake.worker.runtime.batch_consumer import BatchConsumer
from driftwake.worker.runtime.batches import Fetch
from driftwake.worker.tasks.stream_task import StreamTask
from driftwake.worker.tasks.task_manager import TaskManager

_MAX_REQUEST_BYTES = 64 << 20  # a message with one record is as large as the source topic allows
_MAX_UNPROCESSED_MESSAGES = 8  # sent, and not yet processed by the task
_FETCH_BYTES = 4 << 20  # for all source partitions together

REPARTITION_CONFIG = {
    "retention.ms": "-1",  # a group must be able to resume after any downtime
    "retention.bytes": str(1 << 30),
    "segment.bytes": str(128 << 20),
    "max.message.bytes": str(_MAX_REQUEST_BYTES),
}

log = logging.getLogger(__name__)


class Repartitioner:
    def __init__(
        self, config: WorkerConfig, connection: Connection, topics: TopicAdmin, task_manager: TaskManager
    ) -> None:
        self._config, self._connection, self._topics = config, connection, topics
        self._task_manager = task_manager
        self._topic = topic_names.get_repartition_topic(config.group)
        self._next_offset = 0  # the minimum offset of the next message that is sent

    async def run_forever(self) -> None:
        """Retry during a cluster outage, until the watchdog stops the worker."""
        while True:
            await self._task_manager.wait_until(lambda: self._task_manager.tasks)
            try:
                await self._forward_while_owned(self._task_manager.tasks[0])
            except (ClusterError, KafkaError) as error:
                if isinstance(error, KafkaError) and not error.retriable:
                    raise ClusterError(f"cannot repartition into topic {self._topic}: {error}") from None
                log.warning("Repartitioning will restart: %s", error)
                await asyncio.sleep(1)

    async def _forward_while_owned(self, task: StreamTask) -> None:
        """Also return when a source topic has gained partitions or has been recreated."""
        topics = await self._find_source_topics()
        job = asyncio.create_task(self._resume_forwarding(task, topics))
        try:
            while task in self._task_manager.tasks and await self._find_source_topics() == topics:
                if job.done():  # its error is raised only if no changed topic explains it
                    job.result()
                await asyncio.wait([job], timeout=1)
        finally:
            job.cancel()

    async def _find_source_topics(self) -> list[Topic]:
        topics = []
        for name in self._config.layouts:
            if not (topic := await asyncio.to_thread(self._topics.find_topic, name)):
                raise CheckpointError(f"topic {name} was deleted")
            topics.append(topic)
        return topics

    def _read_positions(self, partitions: Sequence[tuple[str, int]], timestamp: int) -> list[LogPosition]:
        with ChangelogReader(self._connection, self._config.group) as reader:
            return [
                read_log_position(self._connection, *partition, reader.find_offset(*partition, timestamp))
                for partition in partitions
            ]

    async def _resume_forwarding(self, task: StreamTask, topics: Sequence[Topic]) -> None:
        # The task's source offsets are the resume point only once it has processed every message sent.
        (end_position,) = await asyncio.to_thread(self._read_positions, [(self._topic, 0)], LATEST)
        await self._task_manager.wait_until(lambda: task.processed_offset >= end_position.offset)
        self._next_offset = task.processed_offset
        status = await self._task_manager.run_between_batches(task.get_status)
        offsets = status.processor.source_offsets or {}
        sources = {
            TopicPartition(topic.name, index): SourcePartition(topic.name, topic.id, index)
            for topic in topics
            for index in range(topic.partition_count)
        }
        new_sources = {partition: source for partition, source in sources.items() if source not in offsets}
        start_time = EARLIEST if offsets else self._config.start_time
        start_positions = await asyncio.to_thread(self._read_positions, list(new_sources), start_time)
        offsets.update(zip(new_sources.values(), start_positions, strict=True))
        config = self._connection.get_aiokafka_config()
        consumer = BatchConsumer(
            self._config.skip_lost,
            **config,
            max_partition_fetch_bytes=min(1 << 20, max(32 << 10, _FETCH_BYTES // len(sources))),
            fetch_max_wait_ms=20,  # a resumed partition waits this long for the fetch in flight
            check_crcs=not self._topics.in_memory,
        )
        producer = AIOKafkaProducer(**config, enable_idempotence=True, max_request_size=_MAX_REQUEST_BYTES)
        async with consumer, producer:
            if new_sources:
                await self._send_message(producer, encode_start_offsets(offsets), task)
            consumer.assign(list(sources))
            for partition, source in sources.items():
                consumer.read_from(partition, offsets[source])
            await self._forward_records(consumer, producer, sources, offsets, task)

    async def _forward_records(
        self,
        consumer: BatchConsumer,
        producer: AIOKafkaProducer,
        sources: dict[TopicPartition, SourcePartition],
        start_positions: SourceOffsets,
        task: StreamTask,
    ) -> None:
        merger = EventTimeMerger(self._config.layouts, self._config.pipeline.join.label_timeout_ms)
        offsets = {source: position.offset for source, position in start_positions.items()}
        last_fetch_sizes = dict.fromkeys(sources.values(), 0)
        epoch_starts: dict[SourcePartition, dict[int | None, int]] = {key: {} for key in sources.values()}

        def get_leader_epoch(source: SourcePartition, offset: int) -> int | None:
            return next(epoch for epoch, start in reversed(epoch_starts[source].items()) if start <= offset)

        while task in self._task_manager.tasks:
            for fetch in await consumer.get_fetches(timeout_ms=20, max_records=len(sources)):
                source = sources[TopicPartition(fetch.messages.topic, fetch.messages.partition)]
                merger.add_messages(source, fetch.messages)
                offsets[source], last_fetch_sizes[source] = fetch.end, len(fetch.messages)
                if fetch.messages:
                    epoch_starts[source].setdefault(fetch.position.leader_epoch, fetch.start)
            ends = {source: consumer.last_stable_offset(partition) for partition, source in sources.items()}
            # A partition that has been read to its end blocks no other, so live records never wait.
            lagging = [source for source, end in ends.items() if end is None or offsets[source] < end]
            batch, upstream_lag = merger.pop_ready_messages(lagging), 0
            for partition, source in sources.items():
                buffered_count = merger.get_buffered_count(source)
                (consumer.pause if buffered_count > last_fetch_sizes[source] else consumer.resume)(partition)
                upstream_lag += max(0, (ends[source] or 0) - offsets[source]) + buffered_count
            task.upstream_lag = upstream_lag
            # One request at a time, so that no message can be written after one that failed.
            for value in encode_repartition_messages(batch, get_leader_epoch) if batch else ():
                await self._send_message(producer, value, task)

    async def _send_message(self, producer: AIOKafkaProducer, value: bytes, task: StreamTask) -> None:
        """Raise LogTruncatedError if the repartition topic has lost messages that were sent earlier."""
        if task not in self._task_manager.tasks:  # the next owner may have resumed from earlier offsets
            return
        try:
            sent = await producer.send_and_wait(self._topic, value, partition=0)
        except OutOfOrderSequenceNumber:
            raise LogTruncatedError(self._topic, 0, self._next_offset) from None
        if sent.offset < self._next_offset:
            raise LogTruncatedError(self._topic, 0, self._next_offset, sent.offset)
        self._next_offset = sent.offset + 1
        keys, values = BinaryColumn.create_nulls(1), BinaryColumn.from_values([value])
        messages = Messages(self._topic, 0, keys, values, np.array([sent.offset]), np.array([sent.timestamp]))
        position = LogPosition.from_messages(messages, self._next_offset, leader_epoch=None)
        await self._task_manager.deliver_locally(Fetch(messages, sent.offset, position))
        min_offset = sent.offset - _MAX_UNPROCESSED_MESSAGES
        await self._task_manager.wait_until(lambda: task.processed_offset >= min_offset)
