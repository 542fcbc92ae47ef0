"""The demo's subprocesses. All stop when this process exits, even if it is killed."""

import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from driftwake.core.errors import DriftwakeError
from driftwake.kafka.errors import BrokerUnavailableError
from driftwake.kafka.local.broker import LocalBroker, MemoryBroker
from driftwake.kafka.local.java import GuardedProcess

_START_TIMEOUT_SECONDS = 300
_HTTP_TIMEOUT_SECONDS = 30


@contextmanager
def start_driftwake(arguments: Sequence[str], log_path: Path) -> Iterator[GuardedProcess]:
    with log_path.open("wb") as log_file:
        process = GuardedProcess([sys.executable, "-P", "-m", "driftwake.cli", *arguments], log_file)
    try:
        yield process
    finally:
        process.stop(graceful=False)  # a worker's checkpoints are deleted with the broker


@contextmanager
def start_broker(log_message: Callable[[str], None]) -> Iterator[str]:
    broker: LocalBroker | MemoryBroker
    try:
        broker, description = LocalBroker(), "Apache Kafka"
    except BrokerUnavailableError as error:
        broker, description = MemoryBroker(), f"in-memory fallback ({error})"
    with broker:
        log_message(f"Broker: {broker.address}, {description}")
        yield broker.address


class WorkerProcess:
    """A `driftwake worker` subprocess, observed only through its output and its metrics."""

    def __init__(self, process: GuardedProcess, log_path: Path) -> None:
        self._process, self._log_path = process, log_path
        self.metrics_url = ""

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            if not self.metrics_url and (url_match := re.search(r"http://\S+/metrics", self._read_output())):
                self.metrics_url = url_match[0]
            if self.fetch_path("/ready") is not None:
                return
            time.sleep(0.1)
        raise DriftwakeError(
            f"the worker was not ready after {_START_TIMEOUT_SECONDS} s: {self._read_last_line()}"
        )

    def fetch_path(self, path: str) -> str | None:
        if not self._process.is_running:
            raise DriftwakeError(f"the worker stopped: {self._read_last_line()}")
        if not self.metrics_url:
            return None
        # urllib would send this loopback request to the user's proxy.
        connection = HTTPConnection(urlsplit(self.metrics_url).netloc, timeout=_HTTP_TIMEOUT_SECONDS)
        with closing(connection), suppress(OSError, HTTPException):
            connection.request("GET", path)
            if (response := connection.getresponse()).status == 200:
                return response.read().decode()
        return None

    def _read_output(self) -> str:
        return self._log_path.read_text(errors="replace")

    def _read_last_line(self) -> str:
        return self._read_output().strip().rpartition("\n")[2].removeprefix("driftwake: ") or "no output"
