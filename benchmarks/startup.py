"""Measures start-up time, and how `evaluate` scales with input size: `python -m benchmarks.startup`."""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from random import Random
from statistics import median

from benchmarks.processes import ENVIRONMENT
from tests.support.command import DRIFTWAKE


def time_command(*arguments, run_count=5, suffix="", **environment):
    durations = []
    for _ in range(run_count):
        start_time = time.perf_counter()
        process = subprocess.Popen(
            [*DRIFTWAKE, *arguments], stdout=subprocess.DEVNULL, env=ENVIRONMENT | environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        durations.append(time.perf_counter() - start_time)
        if status:
            raise SystemExit(f"driftwake {arguments} exited with {os.waitstatus_to_exitcode(status)}")
    megabytes = usage.ru_maxrss * 1024 / 1e6
    print(f"driftwake {' '.join(arguments)}{suffix}: {median(durations):.2f} s, {megabytes:.0f} MB")


def write_csv(path, byte_count):
    draw_uniform = Random(0).random
    rows = ([draw_uniform() for _ in range(10)] for _ in range(10_000))
    block = "".join(f"{','.join(map(str, row))},c{int(row[0] * 9)},{row[1] > row[2]}\n" for row in rows)
    with path.open("w") as file:
        print(*(f"x{column}" for column in range(11)), "label", sep=",", file=file)
        file.writelines([block] * (byte_count // len(block) + 1))
    return path


with tempfile.TemporaryDirectory() as directory:
    time_command("--help")
    time_command("evaluate", "stagger", run_count=1, suffix=", compiling", NUMBA_CACHE_DIR=directory)
    time_command("evaluate", "stagger", NUMBA_CACHE_DIR=directory)
    for count in (2_000_000, 20_000_000):
        time_command("evaluate", "sea", f"--count={count}", run_count=1, NUMBA_CACHE_DIR=directory)
    csv_path = write_csv(Path(directory, "large.csv"), 10**9)
    time_command("evaluate", str(csv_path), run_count=1, suffix=", 1 GB", NUMBA_CACHE_DIR=directory)
    time_command(
        "demo",
        "--duration=1",
        run_count=1,
        suffix=", compiling",
        NUMBA_CACHE_DIR=str(Path(directory, "demo")),
    )
    time_command("demo", "--duration=1", run_count=1, NUMBA_CACHE_DIR=str(Path(directory, "demo")))
