"""A Faust transport whose messages are whole fetches, and that reads only from explicit positions."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage

from driftwake.kafka.errors import ClusterError
from driftwake.kafka.log_position import LogPosition
from driftwake.worker.errors import LogTruncatedError
from driftwake.worker.runtime.batch_consumer import BatchConsumer
from driftwake.worker.runtime.batches import Fetch

SESSION_TIMEOUT_SECONDS = 6  # the brokers' default minimum; a killed worker is detected after this timeout
HEARTBEAT_SECONDS = 0.5  # members learn of a rebalance at their next heartbeat
LOCAL_FETCH_INTERVAL_SECONDS = 0.025  # for a topic whose messages are usually delivered locally first


class _FetchConsumerThread(driver.AIOKafkaConsumerThread):
    _consumer: Any

    def _create_worker_consumer(self, transport: FetchTransport) -> BatchConsumer:
        return BatchConsumer(
            transport.skip_lost,
            **transport.client_config,
            group_id=self.app.conf.id,
            partition_assignment_strategy=[self.app.assignor],
            enable_auto_commit=False,
            max_partition_fetch_bytes=4 << 20,
            fetch_max_bytes=4 << 20,
            fetch_max_wait_ms=250,  # a resumed partition waits this long for the fetch in flight
            session_timeout_ms=SESSION_TIMEOUT_SECONDS * 1000,
            heartbeat_interval_ms=int(HEARTBEAT_SECONDS * 1000),
            rebalance_timeout_ms=60_000,
            max_poll_interval_ms=2**31 - 1,  # aiokafka would idle a stalled worker; the watchdog stops it
        )

    async def on_start(self) -> None:
        try:
            await super().on_start()
        except KafkaError as error:
            failure = ClusterError(f"cannot reach Kafka: {error}")
            self.app.loop.call_soon_threadsafe(self.app.on_failure, failure)
            self._consumer = None
            await asyncio.Event().wait()  # the worker is stopping, and Faust would print a traceback
        if self.transport.delivers_locally:
            self._consumer._fetcher.interval_seconds = LOCAL_FETCH_INTERVAL_SECONDS

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        self._consumer.pause_all()
        for partition in assigned:  # any position stops aiokafka from using the group's committed offset
            self._consumer.seek(TopicPartition(*partition), 0)
        await super().on_partitions_assigned(assigned, generation_id)

    async def get_fetches(self) -> list[Fetch]:
        try:
            return await self._consumer.get_fetches(timeout_ms=1000, max_records=4)
        except KafkaError as error:
            raise ClusterError(f"cannot read as group {self.app.conf.id}: {error}") from None


class FetchConsumer(driver.Consumer):
    def _new_consumer_thread(self) -> _FetchConsumerThread:
        return _FetchConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def read_from(self, partition: TP, position: LogPosition) -> None:
        await self._run_on_thread(self._thread._consumer.read_from, TopicPartition(*partition), position)

    async def skip_to(self, partition: TP, position: LogPosition) -> None:
        await self._run_on_thread(self._thread._consumer.skip_to, TopicPartition(*partition), position)

    async def deliver_fetch(self, fetch: Fetch) -> None:
        """Pass `fetch` to its topic's agent as one Faust message."""
        tp = TP(fetch.messages.topic, fetch.messages.partition)
        generation = self.app.consumer_generation_id
        await self.callback(
            ConsumerMessage(
                *tp, fetch.start, 0.0, 0, None, None, fetch, None, 0, 1, tp, generation_id=generation
            )
        )

    async def commit_group_offsets(self, offsets: Mapping[TP, int]) -> None:
        """Commit `offsets` for external lag monitoring only. The checkpoint determines where to resume."""
        partition_offsets = {TopicPartition(*partition): offset for partition, offset in offsets.items()}
        with suppress(KafkaError):
            await self._run_on_thread(self._thread._consumer.commit, partition_offsets)

    async def rejoin_group(self) -> None:
        await self._run_on_thread(self._thread._consumer._coordinator.request_rejoin)

    async def leave_group(self) -> None:
        if self._thread._consumer and self._thread._consumer._coordinator:  # None before joining
            await self._run_on_thread(self._thread._consumer._coordinator.close)

    def get_last_fetch(self, partition: TP) -> tuple[int, int] | None:
        """Return the time in milliseconds of the last fetch response, and the last stable offset."""
        consumer, tp = self._thread._consumer, TopicPartition(*partition)
        with suppress(AssertionError, AttributeError):  # no longer assigned
            if time_ms := consumer.last_poll_timestamp(tp):
                return time_ms, consumer.last_stable_offset(tp)
        return None

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's livelock check relies on acks, which these messages do not have."""

    async def _drain_messages(self, fetcher: Any) -> None:
        try:
            while not (self.should_stop or fetcher.should_stop):
                try:
                    for fetch in await self._run_on_thread(self._thread.get_fetches):
                        await self.deliver_fetch(fetch)
                except LogTruncatedError as error:
                    await self.transport.on_truncation(error)
        except Exception as error:  # a crash would stop the thread that must still leave the group
            self.app.on_failure(error)

    async def _run_on_thread(self, function: Any, *arguments: Any) -> Any:
        """Faust's own `call_thread` has two workers, so a seek could wait behind a fetch and a commit."""

        async def call_function() -> Any:
            result = function(*arguments)
            return await result if inspect.isawaitable(result) else result

        future = asyncio.run_coroutine_threadsafe(call_function(), self._thread.thread_loop)
        return await asyncio.wrap_future(future)


class FetchTransport(driver.Transport):
    Consumer = FetchConsumer
    skip_lost = delivers_locally = False
    on_truncation: Callable[[LogTruncatedError], Awaitable[None]]

    def __init__(self, app: Any, client_config: Mapping[str, Any]) -> None:
        super().__init__(app.conf.broker, app)
        self.client_config = client_config
