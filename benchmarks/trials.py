"""Times `driftwake paper`, and how trials scale with threads and with workers.

    python -m benchmarks.trials [paper] [threads] [workers]

Each run of Hyperplane trials must give the same tables as the first. Exits with 1 if a target is missed.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import get_context
from threading import Barrier
from typing import Any

import psutil
from confluent_kafka import KafkaException

from benchmarks.processes import get_cpu_seconds
from driftwake.kafka.connection import Connection
from driftwake.kafka.local.broker import LocalBroker
from driftwake.kafka.topic_admin import TopicAdmin
from driftwake.trials.execution.remote import RemoteConfig
from driftwake.trials.execution.runner import run_remaining_trials
from driftwake.trials.execution.trial_log import TrialLog
from driftwake.trials.paper.experiments import build_paper_cases
from tests.support.command import DRIFTWAKE

TARGET_PAPER_SECONDS, TARGET_TWO_THREAD_SPEED_UP = 120, 1.8


class HyperplaneExperiment:
    """The paper's Hyperplane experiment. On Kafka it uses 8 partitions."""

    def __init__(self, trial_count: int) -> None:
        self.trial_count = trial_count
        self._expected_tables: dict[str, Any] = {}

    def warm_up(self, **run_options: Any) -> None:
        run_remaining_trials(TrialLog(build_paper_cases(max_trials=8)[-1:]), **run_options)

    def measure_seconds(self, **run_options: Any) -> float:
        start_time = time.perf_counter()
        results = run_remaining_trials(
            TrialLog(build_paper_cases(max_trials=self.trial_count)[-1:]), **run_options
        )
        elapsed = time.perf_counter() - start_time
        tables = {name: results[name] for name in results if name not in ("timing", "trial_curves")}
        self._expected_tables = self._expected_tables or tables
        if tables != self._expected_tables:
            sys.exit(f"the results with {run_options} differ from the first run's")
        return elapsed


def benchmark_paper(_: HyperplaneExperiment) -> bool:
    with tempfile.TemporaryDirectory() as output_directory:
        command = [*DRIFTWAKE, "paper", "--out", output_directory, "--overwrite"]
        # The first run compiles the kernels.
        subprocess.run([*command, "--most-trials", "2"], check=True, capture_output=True)
        start_time = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        seconds = time.perf_counter() - start_time
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"paper: {seconds:.0f} s (target {TARGET_PAPER_SECONDS}), at most {megabytes:.0f} MB")
    return seconds < TARGET_PAPER_SECONDS


def benchmark_threads(experiment: HyperplaneExperiment) -> bool:
    experiment.warm_up()
    one_thread, two_threads = (experiment.measure_seconds(threads=count) for count in (1, 2))
    speed_up = one_thread / two_threads
    print(f"threads: {one_thread:.1f} s with one, {two_threads:.1f} s with two")
    print(f"speed-up: {speed_up:.2f}x (target {TARGET_TWO_THREAD_SPEED_UP})")
    with get_context("spawn").Manager() as manager, get_context("spawn").Pool(2) as pool:
        process_seconds = max(
            pool.starmap(_measure_single_thread, [(experiment.trial_count // 2, manager.Barrier(2))] * 2)
        )
    print(f"upper bound, two processes: {process_seconds:.1f} s, {one_thread / process_seconds:.2f}x")
    return speed_up >= TARGET_TWO_THREAD_SPEED_UP


def _measure_single_thread(trial_count: int, start_barrier: Barrier) -> float:
    (experiment := HyperplaneExperiment(trial_count)).warm_up(threads=1)
    start_barrier.wait()
    return experiment.measure_seconds(threads=1)


def benchmark_workers(experiment: HyperplaneExperiment) -> bool:
    seconds = []
    with LocalBroker(port=0) as broker:
        for count in (1, 2):
            config = RemoteConfig(broker.address, f"driftwake-trials-{count}")
            with _start_workers(config, count) as processes:
                experiment.warm_up(cluster=config)
                worker_start, command_start = _sum_cpu_seconds(processes), time.process_time()
                seconds.append(experiment.measure_seconds(cluster=config))
                worker_ms = 1000 * (_sum_cpu_seconds(processes) - worker_start) / experiment.trial_count
                command_ms = 1000 * (time.process_time() - command_start) / experiment.trial_count
            print(
                f"{count} worker(s): {seconds[-1]:.1f} s; CPU per trial: {worker_ms:.0f} ms in workers,"
                f" {command_ms:.0f} ms in the command"
            )
    print(f"workers: {seconds[0] / seconds[1]:.2f}x, with the broker and the command on the same cores")
    print(f"estimate: one command can keep about {worker_ms / command_ms:.0f} workers busy")
    return True


@contextmanager
def _start_workers(config: RemoteConfig, count: int) -> Iterator[list[psutil.Popen]]:
    """Yield `count` worker processes once each has been assigned partitions."""
    admin, group = TopicAdmin(Connection.parse(config.address)).client, f"driftwake-{config.topic}"
    command = [
        *DRIFTWAKE,
        "worker",
        f"--kafka={config.address}",
        f"--topic={config.topic}",
        "--metrics-port=0",
    ]
    with ExitStack() as stack:
        processes = []
        for _ in range(count):
            processes.append(stack.enter_context(psutil.Popen(command, stderr=subprocess.DEVNULL)))
            stack.callback(processes[-1].terminate)
        members: list[Any] = []
        while sum(bool(member.assignment.topic_partitions) for member in members) < count:
            if any(process.poll() is not None for process in processes):
                sys.exit(f"a worker failed: {' '.join(command)}")
            time.sleep(1)
            with suppress(KafkaException):  # a new broker has no coordinator yet
                members = admin.describe_consumer_groups([group], request_timeout=3)[group].result().members
        yield processes


def _sum_cpu_seconds(processes: list[psutil.Popen]) -> float:
    return sum(map(get_cpu_seconds, processes))


def main() -> None:
    benchmarks = {"paper": benchmark_paper, "threads": benchmark_threads, "workers": benchmark_workers}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmarks", nargs="*", default=list(benchmarks), help=", ".join(benchmarks))
    parser.add_argument(
        "--trials", type=int, default=1000, help="Hyperplane trial count, for threads and workers"
    )
    arguments = parser.parse_args()
    experiment = HyperplaneExperiment(arguments.trials)
    target_results = [benchmarks[name](experiment) for name in arguments.benchmarks]
    sys.exit(not all(target_results))


if __name__ == "__main__":
    main()
