"""Restores, checkpoints and removes tasks as the group's assignment changes."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, MutableMapping
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

from faust.types import TP

from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import ClusterError
from driftwake.worker.errors import TaskFencedError
from driftwake.worker.processor import Topology
from driftwake.worker.runtime.batches import Fetch
from driftwake.worker.runtime.consumer import FetchConsumer
from driftwake.worker.sinks.output_producer import OutputProducer
from driftwake.worker.tasks.restore import restore_partition
from driftwake.worker.tasks.stream_task import StreamTask

MAX_CONSECUTIVE_FAILURES = 10  # of one partition without a checkpoint; the worker then stops

log = logging.getLogger(__name__)


class TaskManager:
    """Runs on the event loop, and delegates blocking calls to a thread pool."""

    def __init__(
        self,
        connection: Connection,
        group: str,
        topology: Topology,
        table: MutableMapping[int, StreamTask],
        consumer: FetchConsumer,
        step_executor: Executor,
    ) -> None:
        self._connection, self._group, self._topology = connection, group, topology
        self.table, self._consumer, self._step_executor = table, consumer, step_executor
        self._producer = OutputProducer(connection, {})
        self._thread_pool = ThreadPoolExecutor(16, "checkpoint")
        self._rebalance_lock, self._progress = asyncio.Lock(), asyncio.Event()
        self._consecutive_failures: Counter[TP] = Counter()
        self.tasks: list[StreamTask] = []  # replaced, never mutated, because other threads read it
        self.failure_count = 0
        self.is_ready = False  # every assigned partition is restored and being fetched

    async def apply_assignment(self, assigned: set[TP]) -> None:
        async with self._rebalance_lock:
            for task in self.tasks:
                if task.topic_partition not in assigned:
                    self._remove_task(task)
            self.is_ready = all(await asyncio.gather(*map(self._start_task, sorted(assigned))))
            if self.is_ready:
                text = f"{self._topology.source_topic.name} {sorted(index for _, index in assigned)}"
                log.info("Reading %s", text if assigned else "nothing: this worker is a spare")

    async def suspend_tasks(self) -> None:
        """Checkpoint before a rebalance, so that the next owner repeats nothing. The tasks stay in memory."""
        async with self._rebalance_lock:
            self.is_ready = False
            await self.run_between_batches(lambda: None)  # waits for the queued batches
            await self.checkpoint_tasks()

    async def reload_tasks(self) -> None:
        """Checkpoint every task and restore it again, which checks its position against the log."""
        await self.suspend_tasks()
        async with self._rebalance_lock:
            for task in self.tasks:
                self._remove_task(task)
        await self._consumer.rejoin_group()

    async def checkpoint_tasks(self) -> float:
        """Return the total cost in CPU seconds."""
        unsaved_tasks = [task for task in self.tasks if task.has_unsaved_records]
        return sum(await asyncio.gather(*map(self._checkpoint_task, unsaved_tasks)))

    async def deliver_locally(self, fetch: Fetch) -> None:
        """Pass messages that the broker has acknowledged to their agent, before the consumer fetches them."""
        if self.is_ready:
            await self._consumer.deliver_fetch(fetch)

    async def run_between_batches[T](self, function: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._step_executor.submit(function))

    async def wait_until(self, predicate: Callable[[], object]) -> None:
        """Evaluate `predicate` after each batch and each change of `tasks`."""
        while not predicate():
            self._progress.clear()
            await self._progress.wait()

    def notify_progress(self) -> None:
        self._progress.set()

    async def _checkpoint_task(self, task: StreamTask) -> float:
        try:
            cost_seconds = await self._run_in_thread(task.save_checkpoint)
        except TaskFencedError as error:
            self._remove_task(task)
            await self._rejoin_after_failure(task.topic_partition, error)
            return 0.0
        self._consecutive_failures.pop(task.topic_partition, None)
        return cost_seconds

    async def _start_task(self, partition: TP) -> bool:
        """Resume the partition's task, or restore it. Return whether that succeeded."""
        table, index = self.table, partition.partition
        if task := table.get(index):
            try:
                await self._run_in_thread(task.check_ownership)
            except TaskFencedError:  # another worker owned the partition in the meantime
                self._remove_task(task)
        if index not in table:
            try:
                restored = await self._run_in_thread(
                    restore_partition, self._connection, self._group, self._topology, index
                )
            except (TaskFencedError, ClusterError) as error:
                await self._rejoin_after_failure(partition, error)
                return False
            table[index] = StreamTask(partition, *restored, self._step_executor, self._producer)
            self.tasks = [*self.tasks, table[index]]
            self.notify_progress()
        await self._consumer.read_from(partition, table[index].submitted_position)
        return True

    async def _rejoin_after_failure(self, partition: TP, error: Exception) -> None:
        """Request a rebalance, because after a failure the partition's owner is unknown."""
        self.is_ready = False
        self.failure_count += 1
        self._consecutive_failures[partition] += 1
        if self._consecutive_failures[partition] >= MAX_CONSECUTIVE_FAILURES:
            raise error
        log.warning("Restoring the last checkpoint: %s", error)
        await asyncio.sleep(0.5 * (self._consecutive_failures[partition] - 1))
        await self._consumer.rejoin_group()

    def _remove_task(self, task: StreamTask) -> None:
        if task in self.tasks:
            del self.table[task.topic_partition.partition]
            self.tasks = [other for other in self.tasks if other is not task]
            self.notify_progress()

    async def _run_in_thread[T](self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.wrap_future(self._thread_pool.submit(function, *arguments))
