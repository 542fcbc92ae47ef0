"""Starts and measures the processes that benchmarks use."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from driftwake.kafka.local.broker import LocalBroker

# Allow bytecode caching, so that start-up time is the same as after a pip install.
ENVIRONMENT = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}


@contextmanager
def ensure_broker(address: str | None) -> Iterator[str]:
    """Yield `address`, or the address of a temporary local broker if it is None."""
    if address:
        yield address
    else:
        with LocalBroker() as broker:
            yield broker.address


def get_cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def read_peak_megabytes(process: subprocess.Popen) -> float:
    """Return the peak resident memory of a running process since its last exec."""
    with Path(f"/proc/{process.pid}/status").open() as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6
