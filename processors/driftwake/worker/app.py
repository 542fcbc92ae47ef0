"""The Faust app. The source topic has a table of tasks, and an agent that submits fetches to them."""

import asyncio
from collections import deque
from collections.abc import AsyncIterable, Callable

from driftwake.kafka.connection import Connection
from driftwake.worker.runtime.batches import Fetch
from driftwake.worker.runtime.consumer import FetchTransport
from driftwake.worker.runtime.tables import CheckpointedTable, CheckpointedTableManager, WorkerApp
from driftwake.worker.tasks.task_manager import TaskManager
from driftwake.worker.topic_names import MODELS_TABLE

MAX_QUEUED_BATCHES = 2  # decoded, and waiting for the step thread


def build_app(connection: Connection, group: str, on_failure: Callable[[BaseException], None]) -> WorkerApp:
    app = WorkerApp(
        group,
        store="memory://",
        Table=CheckpointedTable,
        TableManager=CheckpointedTableManager,
        table_standby_replicas=0,
        topic_disable_leader=True,
        topic_allow_declare=False,
        stream_buffer_maxsize=2,  # fetches, not records
        stream_wait_empty=False,
    )
    app.transport = FetchTransport(app, connection.get_aiokafka_config())
    app.on_failure = on_failure
    return app


def add_agent(app: WorkerApp, topic: str, task_manager: TaskManager) -> None:
    def on_processed(future: asyncio.Future[None]) -> None:
        task_manager.notify_progress()
        if not future.cancelled() and (error := future.exception()):
            app.on_failure(error)

    @app.agent(app.topic(topic, value_serializer="raw", acks=False), name=MODELS_TABLE)
    async def dispatch_fetches(fetches: AsyncIterable[Fetch]) -> None:
        futures: deque[asyncio.Future[None]] = deque()
        async for fetch in fetches:
            task = task_manager.table.get(fetch.messages.partition)
            if task is None:
                continue
            if fetch.end <= task.submitted_position.offset:  # it was delivered locally
                await app.consumer.skip_to(task.topic_partition, task.submitted_position)
            elif fetch.start > task.submitted_position.offset:  # Faust drops fetches during a rebalance
                await app.consumer.read_from(task.topic_partition, task.submitted_position)
            else:
                futures.append(asyncio.wrap_future(task.submit_fetch(fetch)))
                futures[-1].add_done_callback(on_processed)
                if len(futures) > MAX_QUEUED_BATCHES:
                    await asyncio.wait([futures.popleft()])
