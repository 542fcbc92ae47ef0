"""Faust tables that are saved and restored by transactional checkpoints.

Faust's own changelog writes are not atomic with an offset, and its recovery fences no previous owner.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import faust
from faust.tables import TableManager
from faust.types import TP


class CheckpointedTable(faust.Table):
    """Maps each assigned partition to its StreamTask. Only checkpoints write to its changelog."""

    def on_key_set(self, key: Any, value: Any) -> None:
        pass

    def on_key_del(self, key: Any) -> None:
        pass


class CheckpointedTableManager(TableManager):
    """Calls `on_assigned` at each assignment, instead of Faust's recovery. It must return quickly."""

    on_assigned: Callable[[set[TP]], Awaitable[None]]

    async def on_start(self) -> None:
        self._tables_finalized.set()
        self._tables_registered.set()

    async def on_rebalance(self, assigned: set[TP], *_: Any) -> None:
        # Resuming empties the agents' queues, so it comes before any partition is read again.
        self.app.flow_control.resume()
        self.app.consumer.resume_flow()
        await self.app._fetcher.maybe_start()
        self.app.on_rebalance_end()
        await self.on_assigned(assigned)


class WorkerApp(faust.App):
    """Runs no producer and no web server, creates no directory, and passes each error to `on_failure`."""

    on_failure: Callable[[BaseException], None]

    class BootStrategy(faust.App.BootStrategy):
        enable_kafka_producer = False
        enable_web = False

    def _create_directories(self) -> None:
        pass

    async def _producer_flush(self, logger: Any) -> None:
        pass

    async def _on_agent_error(self, agent: Any, error: BaseException) -> None:
        self.on_failure(error)
        await asyncio.Event().wait()  # or Faust would restart the agent

    def _crash(self, reason: BaseException) -> None:
        self.loop.call_soon_threadsafe(self.on_failure, reason)
        super()._crash(reason)
