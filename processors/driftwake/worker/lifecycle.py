"""Runs a topology: joins the group, runs the periodic jobs, and stops on a signal or a failure."""

import asyncio
import gc
import logging
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, NoReturn

from faust.types import TP

from driftwake.core.errors import DriftwakeError
from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import ClusterError
from driftwake.kafka.topic_admin import TopicAdmin
from driftwake.worker.app import add_agent, build_app
from driftwake.worker.checkpoints import checkpoint_errors
from driftwake.worker.checkpoints.format import CheckpointPosition
from driftwake.worker.errors import CheckpointError, LogTruncatedError, OutOfRangeError, StalledError
from driftwake.worker.preflight import run_preflight_checks
from driftwake.worker.processor import Topology
from driftwake.worker.tasks.health import WorkerHealth
from driftwake.worker.tasks.task_manager import TaskManager
from driftwake.worker.topic_names import MODELS_TABLE

MAX_CHECKPOINT_CPU_FRACTION = 0.1  # of one core; the interval is extended to stay near it
STOP_TIMEOUT_SECONDS = 20.0

log = logging.getLogger(__name__)


def run_topology(
    connection: Connection,
    topics: TopicAdmin,
    group: str,
    topology: Topology,
    health: WorkerHealth,
    checkpoint_seconds: float,
) -> NoReturn:
    """Exit with status 0 after SIGTERM or SIGINT and a final checkpoint, or with 1 after a failure."""
    run_preflight_checks(connection, topics, group, topology)
    gc.freeze()  # the objects of the start-up
    gc.set_threshold(200_000, 20, 20)  # collect rarely: batches create short-lived objects without cycles
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    try:
        runner = _TopologyRunner(connection, topics, group, topology, health)
        loop.run_until_complete(runner.run_until_stopped(checkpoint_seconds))
    except BaseException as error:
        _exit_process(error)
    _exit_process(None)


def _exit_process(error: BaseException | None) -> NoReturn:
    """Skip interpreter shutdown, which would join threads that are blocked in a kernel or on the network."""
    if isinstance(error, DriftwakeError):
        print(f"driftwake: {error}", file=sys.stderr)
    elif error:
        traceback.print_exception(error)
    sys.stderr.flush()
    os._exit(1 if error else 0)


class _TopologyRunner:
    def __init__(
        self, connection: Connection, topics: TopicAdmin, group: str, topology: Topology, health: WorkerHealth
    ) -> None:
        self._topics, self._group, self._topology, self._health = topics, group, topology, health
        self._stop_requested = asyncio.Event()
        self._failure: BaseException | None = None
        self._jobs: set[asyncio.Task[None]] = set()
        self._cluster_response_count = 0
        self._committed_offsets: dict[TP, int] = {}
        self._app = app = build_app(connection, group, self._record_failure)
        app.transport.client_config["check_crcs"] = not topics.in_memory  # whose markers have wrong CRCs
        app.transport.skip_lost = topology.skip_lost
        app.transport.delivers_locally = topology.run_repartitioner is not None
        app.transport.on_truncation = self._on_truncation
        table = app.Table(MODELS_TABLE, partitions=topology.source_topic.partition_count)
        self._task_manager = health.task_manager = TaskManager(
            connection, group, topology, table, app.consumer, health.step_executor
        )
        add_agent(app, topology.source_topic.name, self._task_manager)
        app.tables.on_assigned = self._on_assigned
        app.on_partitions_revoked.connect(self._on_revoked)

    async def run_until_stopped(self, checkpoint_seconds: float) -> None:
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(signal_number, self._stop_requested.set)
        threading.Thread(target=self._run_watchdog, name="watchdog", daemon=True).start()
        self._start_job(self._app.start())
        self._start_job(self._run_checkpoint_timer(checkpoint_seconds))
        self._start_job(self._monitor_lag())
        self._start_job(self._monitor_source_topic())
        if self._topology.run_repartitioner:
            self._start_job(self._restart_on_truncation(self._topology.run_repartitioner))
        await self._stop_requested.wait()
        try:
            await asyncio.wait_for(self._shut_down(), STOP_TIMEOUT_SECONDS)
        except TimeoutError:
            message = "the final checkpoint timed out; the next worker resumes from the previous one"
            self._record_failure(ClusterError(message))
        if isinstance(self._failure, OutOfRangeError | LogTruncatedError):
            self._check_source_topic()  # a recreated topic causes the same errors, and has a clearer message
            raise checkpoint_errors.build_lost_records_error(self._group, self._failure)
        if self._failure:
            raise self._failure

    async def _shut_down(self) -> None:
        self._app.flow_control.suspend()
        try:
            if not isinstance(self._failure, CheckpointError):  # after which the topics may be invalid
                await self._task_manager.suspend_tasks()
                await self._commit_group_offsets()
        except Exception as error:
            self._record_failure(error)
        await self._app.consumer.leave_group()

    async def _on_assigned(self, assigned: set[TP]) -> None:
        if not self._stop_requested.is_set():
            self._start_job(self._task_manager.apply_assignment(assigned))

    async def _on_revoked(self, *_: Any, **__: Any) -> None:
        if not self._stop_requested.is_set():
            await self._task_manager.suspend_tasks()

    async def _on_truncation(self, error: LogTruncatedError) -> None:
        if not self._topology.skip_lost:
            raise error
        await asyncio.to_thread(self._check_source_topic)  # a recreated topic also raises LogTruncatedError
        log.warning("Restoring the partitions again: %s.", error)
        await self._task_manager.reload_tasks()

    async def _restart_on_truncation(self, job: Callable[[TaskManager], Awaitable[None]]) -> None:
        while True:
            try:
                return await job(self._task_manager)
            except LogTruncatedError as error:
                await self._on_truncation(error)

    async def _run_checkpoint_timer(self, min_interval: float) -> None:
        interval, max_interval = min_interval, self._health.stall_seconds / 4
        while await self._wait_for_tick(interval):
            cost_seconds = await self._task_manager.checkpoint_tasks()
            interval = max(min_interval, min(cost_seconds / MAX_CHECKPOINT_CPU_FRACTION, max_interval))
            await self._commit_group_offsets()

    async def _monitor_source_topic(self) -> None:
        while await self._wait_for_tick(1):
            self._cluster_response_count += await asyncio.to_thread(self._check_source_topic)

    async def _monitor_lag(self) -> None:
        while await self._wait_for_tick(0.25):
            for task in self._task_manager.tasks:
                if last_fetch := self._app.consumer.get_last_fetch(task.topic_partition):
                    task.last_fetch_time_ms, task.end_offset = last_fetch

    async def _commit_group_offsets(self) -> None:
        offsets = {task.topic_partition: task.saved_offset for task in self._task_manager.tasks}
        if offsets and offsets != self._committed_offsets:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._app.consumer.commit_group_offsets(offsets), 2)
                self._committed_offsets = offsets

    def _check_source_topic(self) -> bool:
        """Raise if the topic was deleted, recreated or resized. Return whether the cluster responded."""
        expected = self._topology.source_topic
        try:
            topic = self._topics.find_topic(expected.name)
        except ClusterError:
            self._topics.reconnect()
            return False
        if topic is None:
            raise CheckpointError(f"topic {expected.name} was deleted")
        checkpoint_errors.check_topic_identity(self._group, CheckpointPosition.from_topic(expected), topic)
        return True

    def _run_watchdog(self) -> None:
        """Run on a dedicated thread, because the event loop or the step thread may be blocked."""
        tick_seconds = min(1.0, self._health.stall_seconds / 10)
        while not (cause := self._health.detect_stall(tick_seconds, self._cluster_response_count)):
            time.sleep(tick_seconds)
        _exit_process(StalledError(f"stalled: {cause}"))

    async def _wait_for_tick(self, seconds: float) -> bool:
        """Sleep for `seconds`, and return False if the worker is stopping."""
        await asyncio.sleep(seconds)
        return not self._stop_requested.is_set()

    def _start_job(self, coroutine: Coroutine[Any, Any, None]) -> None:
        """Unlike in a TaskGroup, a failure cancels no other job: the final checkpoint still needs them."""

        def on_done(job: asyncio.Task[None]) -> None:
            self._jobs.discard(job)
            if not job.cancelled() and (error := job.exception()):
                self._record_failure(error)

        self._jobs.add(job := asyncio.create_task(coroutine))
        job.add_done_callback(on_done)

    def _record_failure(self, error: BaseException) -> None:
        self._failure = self._failure or error
        self._stop_requested.set()
