"""Finds Java and Apache Kafka's jars, and runs a child process that cannot outlive its parent."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import IO

from driftwake.kafka.errors import BrokerUnavailableError
from driftwake.kafka.local.jars import fetch_jars

KAFKA_COORDINATES = "org.apache.kafka:kafka_2.13:4.4.0+org.slf4j:slf4j-simple:2.0.17"
MIN_JAVA_VERSION = 25

# Stops the child when stdin yields a byte or EOF. The pipe closes on any exit of the parent, even SIGKILL.
_GUARD_SCRIPT = """
import os, subprocess, sys, threading
child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
def stop_child():
    graceful = os.read(0, 1)
    if graceful:
        child.terminate()
        threading.Event().wait(20)
    child.kill()
threading.Thread(target=stop_child, daemon=True).start()
os._exit(child.wait() & 255)
"""


@cache
def build_java_command() -> tuple[str, ...]:
    """Return `java` with Kafka on its class path. The first call on a machine downloads 45 MB of jars."""
    java = _find_java()
    try:
        paths = fetch_jars(KAFKA_COORDINATES)
    except Exception as error:  # jgo's network, parsing and resolution errors have no common base class
        raise BrokerUnavailableError(f"Kafka's jars could not be fetched ({type(error).__name__})") from error
    return (java, "-cp", os.pathsep.join(map(str, paths)))


class GuardedProcess:
    def __init__(self, command: list[str], log: IO[bytes]) -> None:
        self._guard = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _GUARD_SCRIPT, *command],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,  # excluded from Ctrl-C, so that clients can flush before it stops
        )

    @property
    def is_running(self) -> bool:
        return self._guard.poll() is None

    def wait(self) -> None:
        self._guard.wait()

    def stop(self, graceful: bool) -> None:
        if self.is_running:
            self._guard.communicate(b"." if graceful else b"")


def _find_java() -> str:
    java_home = os.environ.get("JAVA_HOME")
    java = (java_home and shutil.which("java", path=Path(java_home, "bin"))) or shutil.which("java")
    version_output = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
    version = re.search(r'version "(?:1\.)?(\d+)', version_output)  # Java 8 reports 1.8
    if not java or not version or int(version[1]) < MIN_JAVA_VERSION:
        actual = f"{java} is Java {version[1]}" if version else "none was found"
        raise BrokerUnavailableError(f"Apache Kafka needs Java {MIN_JAVA_VERSION} or later, and {actual}")
    return java
