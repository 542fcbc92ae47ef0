"""Local brokers: single-node Apache Kafka, and librdkafka's in-memory mock for machines without Java."""

import re
import socket
import subprocess
import time
import uuid
from collections import deque
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from confluent_kafka import Producer

from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import ClusterError
from driftwake.kafka.local.java import GuardedProcess, build_java_command

HOST = "127.0.0.1"
START_TIMEOUT_SECONDS = 180
# A broker mostly copies bytes, so the C1 compiler and the serial collector suffice, and start faster.
# Each collection pauses it for 10 ms; a large young generation keeps collections seconds apart.
_HEAP_FLAGS = ("-Xms256m", "-Xmn160m", "-Xmx640m")
_JVM_FLAGS = ("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", *_HEAP_FLAGS)
_LOG_LEVEL_FLAG = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
_SINGLE_NODE_CONFIG = {
    "node.id": 1,
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "log.cleaner.backoff.ms": 2000,
    "log.cleaner.dedupe.buffer.size": 16 << 20,
    # During a controlled shutdown, a single node reports that the cluster has no brokers, after which
    # librdkafka clients may never reconnect.
    "controlled.shutdown.enable": "false",
    # A restarted broker cannot register until its previous session has expired.
    "broker.session.timeout.ms": 4000,
    "broker.heartbeat.interval.ms": 500,
}
_recent_ports: deque[int] = deque(maxlen=100)


def find_free_port() -> int:
    """Return an unused port. Recently returned ports are skipped, because they may not be bound yet."""
    with socket.create_server((HOST, 0)) as listener:
        port = listener.getsockname()[1]
        if port in _recent_ports:
            return find_free_port()
    _recent_ports.append(port)
    return port


class LocalBroker:
    """Apache Kafka on loopback, as a context manager. Without `data_directory`, exit deletes its topics.

    The constructor raises BrokerUnavailableError if Java is missing or too old, or the jars are unavailable.
    """

    def __init__(self, port: int = 0, data_directory: Path | None = None) -> None:
        self._java_command = [*build_java_command(), *_JVM_FLAGS, _LOG_LEVEL_FLAG]
        self._cleanup = ExitStack()
        self._is_persistent = data_directory is not None
        self._directory = data_directory or Path(
            self._cleanup.enter_context(TemporaryDirectory(prefix="driftwake-"))
        )
        self._process: GuardedProcess | None = None
        self.port = port or find_free_port()
        self.address = f"{HOST}:{self.port}"
        controller = f"{HOST}:{find_free_port()}"
        self.config: dict[str, object] = _SINGLE_NODE_CONFIG | {
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": (self._directory / "topics").resolve().as_posix(),
        }

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(graceful=self._is_persistent)
        self._cleanup.close()

    def start(self) -> None:
        try:
            socket.create_server((HOST, self.port)).close()
        except OSError, OverflowError:
            raise ClusterError(f"port {self.port} is not free: stop its process, or use another") from None
        self._directory.mkdir(parents=True, exist_ok=True)
        properties_path = self._directory / "server.properties"
        properties_path.write_text(_format_properties(self.config), encoding="ascii")
        with (self._directory / "broker.log").open("wb") as log:
            if not (self._directory / "topics" / "meta.properties").exists():
                cluster_id = uuid.uuid4().hex[:22]
                command = ["kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", str(properties_path)]
                if subprocess.run([*self._java_command, *command], stdout=log, stderr=log).returncode:
                    raise self.create_failure_error()
            self._process = GuardedProcess([*self._java_command, "kafka.Kafka", str(properties_path)], log)
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while not self._is_ready():
            if not self._process.is_running or time.monotonic() > deadline:
                raise self.create_failure_error()

    def stop(self, graceful: bool = True) -> None:
        if self._process:
            self._process.stop(graceful)

    def wait(self) -> None:
        if self._process:
            self._process.wait()

    def create_failure_error(self) -> ClusterError:
        lines = (self._directory / "broker.log").read_text(errors="replace").splitlines()
        causes = [line for line in lines if "Exception" in line and not line.startswith("\t")] or lines
        return ClusterError(f"the local Kafka broker failed: {causes[-1] if causes else 'its log is empty'}")

    def _is_ready(self) -> bool:
        try:
            socket.create_connection((HOST, self.port)).close()
            Connection(self.address).check_login(timeout_seconds=1)
        except OSError, ClusterError:
            time.sleep(0.1)
            return False
        return True


class MemoryBroker:
    """An in-process mock of Kafka, sufficient for one worker on rate-limited streams.

    It retains about 5 MB per partition, and auto-creates each topic with 4 partitions.
    """

    def __enter__(self) -> Self:
        self._mock_client = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        (broker,) = self._mock_client.list_topics(timeout=START_TIMEOUT_SECONDS).brokers.values()
        self.address = f"{broker.host}:{broker.port}"
        return self

    def __exit__(self, *_: object) -> None:
        del self._mock_client


def _format_properties(config: Mapping[str, object]) -> str:
    """Java reads a properties file as Latin-1, so non-ASCII characters are written as UTF-16 escapes."""

    def escape_match(match: re.Match[str]) -> str:
        return "\\u" + match[0].encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")

    text = "".join(f"{name}={value}\n" for name, value in config.items())
    return re.sub(r"[^\x00-\x7f]+", escape_match, text)
