"""One assigned partition: its processor, its offsets and its checkpoint writer."""

import threading
import time
from collections.abc import Mapping
from concurrent.futures import Executor, Future
from typing import Any

from faust.types import TP

from driftwake.kafka.log_position import LogPosition
from driftwake.worker.checkpoints.format import CheckpointPosition
from driftwake.worker.checkpoints.writer import CheckpointWriter
from driftwake.worker.errors import TaskFencedError
from driftwake.worker.processor import Processor
from driftwake.worker.runtime.batches import Fetch
from driftwake.worker.sinks.output_producer import OutputProducer
from driftwake.worker.status import TaskStatus

BYTES_PER_COST_SECOND = 100e6  # converts a checkpoint's size to CPU seconds, to account for the brokers' load


class StreamTask:
    """Each record is submitted, processed and then saved. The offset of a stage is that of its next record.

    Batches and snapshots both run on the one thread of `step_executor`, so a snapshot matches its offset.
    """

    def __init__(
        self,
        topic_partition: TP,
        processor: Processor,
        writer: CheckpointWriter,
        position: CheckpointPosition,
        step_executor: Executor,
        producer: OutputProducer,
    ) -> None:
        self.topic_partition = topic_partition
        self._processor, self._writer, self._producer = processor, writer, producer
        self._restored_position, self._step_executor = position, step_executor
        self.submitted_position = self._processed_position = position.log_position
        self.saved_offset = self.end_offset = position.next_offset
        self.last_fetch_time_ms = 0  # also advances after an empty fetch
        self.upstream_lag = 0  # source messages that the repartitioner has not forwarded yet
        self._latency_seconds = 0.0  # from the newest record's timestamp to its processing
        self._checkpoint_time, self._unsaved_since = time.time(), 0.0
        self._writer_lock = threading.Lock()
        self._is_consistent = True  # false once the state may differ from its offset or from the changelog

    def __str__(self) -> str:
        return f"partition {self.topic_partition.partition} of {self.topic_partition.topic}"

    @property
    def processed_offset(self) -> int:
        return self._processed_position.offset

    @property
    def has_unsaved_records(self) -> bool:
        return self.saved_offset < self.processed_offset

    @property
    def lag(self) -> int:
        return max(0, self.end_offset - self.processed_offset) + self.upstream_lag

    def get_status(self) -> TaskStatus:
        """Call it on the step thread."""
        return TaskStatus(
            self.topic_partition.topic,
            self.topic_partition.partition,
            self._processor.get_status(),
            self.lag,
            self._latency_seconds,
            self._checkpoint_time,
            time.monotonic() - self._unsaved_since if self.has_unsaved_records else 0.0,
            self._writer.index.byte_count,
        )

    def submit_fetch(self, fetch: Fetch) -> Future[None]:
        """Decode the messages of `fetch` from `submitted_position` on, and queue them for the step thread."""
        messages, offset = fetch.messages, self.submitted_position.offset
        if fetch.start < offset:
            messages = messages[int(messages.offsets.searchsorted(offset)) :]
        decoded = self._processor.decode_messages(messages) if messages else None
        self.submitted_position = fetch.position
        newest_time_ms = int(messages.times[-1]) if messages else None
        return self._step_executor.submit(self._process_fetch, decoded, newest_time_ms, fetch.position)

    def save_checkpoint(self) -> float:
        """Flush the outputs, take a snapshot and commit it, in that order. Return the cost in CPU seconds."""
        with self._writer_lock:
            if not (self._is_consistent and self.has_unsaved_records):
                return 0.0
            start_time = time.thread_time()
            try:
                snapshot = self._step_executor.submit(self._take_snapshot).result()
                snapshot_time, position, changes, snapshot_seconds = snapshot
                self._writer.write_checkpoint(self._restored_position.move_to(position), changes)
            except BaseException:
                self._is_consistent = False
                raise
            self.saved_offset = position.offset
            self._checkpoint_time, self._unsaved_since = time.time(), snapshot_time
            byte_count = sum(len(entry or b"") for entry in changes.values())
            return snapshot_seconds + time.thread_time() - start_time + byte_count / BYTES_PER_COST_SECOND

    def check_ownership(self) -> None:
        """Raise TaskFencedError if another worker has restored the partition since this task did."""
        with self._writer_lock:
            self._writer.check_ownership()

    def _process_fetch(self, decoded: Any, newest_time_ms: int | None, end_position: LogPosition) -> None:
        if not self._is_consistent:
            return
        if not self.has_unsaved_records:
            self._unsaved_since = time.monotonic()
        if newest_time_ms is not None:
            try:
                self._producer.send_outputs(self._processor.process_decoded(decoded))
            except BaseException:
                self._is_consistent = False
                raise
            self._latency_seconds = max(0.0, time.time() - newest_time_ms / 1000)
        self._processed_position = end_position

    def _take_snapshot(self) -> tuple[float, LogPosition, Mapping[str, bytes | None], float]:
        """Return the monotonic time, the position, the changed entries and the CPU seconds used."""
        if not self._is_consistent:
            raise TaskFencedError(f"processing failed in {self}")
        start_time = time.thread_time()
        self._producer.flush_outputs()
        snapshot_time, changes = time.monotonic(), self._processor.drain_changes()
        return snapshot_time, self._processed_position, changes, time.thread_time() - start_time
