"""Measures a worker's memory at a constant input rate, then its CPU use when idle.

python -m benchmarks.soak [--minutes N] [--rate R]
"""

import argparse
import subprocess
import time

import psutil

from benchmarks.processes import get_cpu_seconds
from driftwake.kafka.connection import Connection
from driftwake.kafka.local.broker import LocalBroker
from driftwake.kafka.topic_admin import TopicAdmin
from tests.support.command import DRIFTWAKE
from tests.support.metrics import Scrape, get_metrics_address
from tests.support.workers import Worker, build_worker_command

SCRAPE_SECONDS = 15
IDLE_SECONDS = 30

parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("--minutes", type=int, default=30)
parser.add_argument("--rate", type=int, default=10_000)
options = parser.parse_args()

with LocalBroker() as broker:
    TopicAdmin(Connection.parse(broker.address)).ensure_topic("soak", 8)
    worker = Worker(build_worker_command(broker.address, "soak"))
    produce_arguments = [
        "sea",
        f"--kafka={broker.address}",
        "--topic=soak",
        "--trials=16",
        f"--rate={options.rate}",
    ]
    producer = subprocess.Popen([*DRIFTWAKE, "produce", *produce_arguments], stderr=subprocess.DEVNULL)
    try:
        address, process = get_metrics_address(worker), psutil.Process(worker.process.pid)
        worker.wait_until(lambda: Scrape(address).sum_values("predictions_total"))
        for minute in range(1, options.minutes + 1):
            for _ in range(60 // SCRAPE_SECONDS):
                time.sleep(SCRAPE_SECONDS)
                record_count = Scrape(address).sum_values("predictions_total", learner="dwm")
            print(
                f"minute {minute}: {record_count:,.0f} records, {process.memory_info().rss / 1e6:.0f} MB",
                flush=True,
            )
        producer.terminate()
        time.sleep(5)
        start_cpu_seconds = get_cpu_seconds(process)
        time.sleep(IDLE_SECONDS)
        print(f"idle: {(get_cpu_seconds(process) - start_cpu_seconds) / IDLE_SECONDS:.1%} of a core")
    finally:
        producer.kill()
        worker.kill()
