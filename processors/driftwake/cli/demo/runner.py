"""Starts the demo's processes, displays the worker's metrics, and stops the processes."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.live import Live

from driftwake.cli.demo.history import ScrapeHistory
from driftwake.cli.demo.processes import WorkerProcess, start_broker, start_driftwake
from driftwake.cli.demo.views import DemoView
from driftwake.kafka.connection import Connection
from driftwake.kafka.publisher import Publisher
from driftwake.kafka.rate_limited_producer import RateLimitedProducer
from driftwake.kafka.topic_admin import TopicAdmin
from driftwake.streams.playback.keyed_streams import KeyedStream

_TOPIC = "demo"
_TOPIC_CONFIG = {"retention.bytes": str(256 << 20), "segment.bytes": str(64 << 20)}  # bounds disk use
_STEP_SECONDS = 0.5
_STEPS_PER_LINE = 4
_DRAIN_TIMEOUT_SECONDS = 20  # rejected and unlabelled records are never counted as predictions


def run_demo(
    streams: Sequence[KeyedStream], learners: Sequence[str], metrics_port: int | None, duration: float | None
) -> None:
    stdout = Console(markup=False, highlight=False, emoji=False)
    stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    learner_options = [f"--learner={learner}" for learner in learners]
    with ExitStack() as stack:
        # Two processes fill the kernel cache: the last learner (`auto` by default) is as slow as the rest.
        compilers = [
            stack.enter_context(start_driftwake(["evaluate", "stagger", *subset], Path(os.devnull)))
            for subset in filter(None, (learner_options[:-1], learner_options[-1:]))
        ]
        with _show_status(stderr, "Starting a broker. The first start downloads Apache Kafka, 45 MB."):
            address = stack.enter_context(start_broker(stderr.print))
            connection = Connection.parse(address)
            admin = TopicAdmin(connection)
            admin.ensure_topic(_TOPIC, config=_TOPIC_CONFIG)
        options = [f"--kafka={address}", f"--topic={_TOPIC}", f"--metrics-streams={len(streams)}"]
        if metrics_port is not None:
            options.append(f"--metrics-port={metrics_port}")
        with _show_status(stderr, "Starting a worker. The first start compiles the learners."):
            for compiler in compilers:
                compiler.wait()
            log_path = Path(stack.enter_context(TemporaryDirectory(prefix="driftwake-")), "worker.log")
            process = stack.enter_context(start_driftwake(["worker", *options, *learner_options], log_path))
            worker = WorkerProcess(process, log_path)
            worker.wait_until_ready()
        stderr.print(f"Metrics: {worker.metrics_url}")
        keys = [stream.key or "" for stream in streams]
        view = DemoView(ScrapeHistory(), keys, learners, worker.metrics_url, _STEP_SECONDS)
        publisher = Publisher(connection, [_TOPIC], is_rate_limited=True, in_memory=admin.in_memory)
        producer = RateLimitedProducer(publisher, _TOPIC)
        with suppress(KeyboardInterrupt), ThreadPoolExecutor(1) as executor:
            try:
                publishing = executor.submit(producer.publish_streams, streams)
                steps = _scrape_worker(worker, view, publishing, publisher, duration or math.inf)
                (_draw_chart if _can_draw(stdout) else _print_lines)(stdout, view, steps)
            finally:
                producer.stop()
        stdout.print("", view.build_summary())


def _can_draw(console: Console) -> bool:
    return console.is_terminal and not console.is_dumb_terminal and not console.options.ascii_only


def _show_status(console: Console, message: str) -> AbstractContextManager:
    if _can_draw(console):
        return console.status(message)
    console.print(message)
    return nullcontext()


def _scrape_worker(
    worker: WorkerProcess, view: DemoView, publishing: Future[None], publisher: Publisher, duration: float
) -> Iterator[float]:
    """Yield the elapsed seconds after each scrape, until `duration` or the last record is processed."""
    start = time.monotonic()
    while (now := time.monotonic() - start) < duration:
        time.sleep(_STEP_SECONDS - now % _STEP_SECONDS)
        if metrics := worker.fetch_path("/metrics"):
            view.history.add_scrape(metrics)
            yield time.monotonic() - start
        if publishing.done():
            publishing.result()
            if view.history.count_predictions(view.learners[0]) >= publisher.sent_count:
                return
            duration = min(duration, now + _DRAIN_TIMEOUT_SECONDS)


def _draw_chart(console: Console, view: DemoView, steps: Iterator[float]) -> None:
    with Live(view, console=console, auto_refresh=False) as live:
        for _ in steps:
            live.refresh()


def _print_lines(console: Console, view: DemoView, steps: Iterator[float]) -> None:
    console.out(f"Accuracy over each {_STEPS_PER_LINE * _STEP_SECONDS:g} s:")
    for step, seconds in enumerate(steps, 1):
        if step % _STEPS_PER_LINE == 0:
            console.out(*view.format_lines(seconds, _STEPS_PER_LINE), sep="\n")
