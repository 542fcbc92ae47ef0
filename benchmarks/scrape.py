"""Measures the cost of metrics with 10,000 models: `python -m benchmarks.scrape`.

Scrapes a real worker over HTTP, while it is idle and while records arrive, and compares the time to update
the metrics with the time to process a batch. Exits with 1 if the median scrape takes 100 ms or more.
"""

import argparse
import statistics
import sys
import time
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import psutil

from benchmarks.processes import ensure_broker, get_cpu_seconds
from driftwake.learners import DEFAULT_LEARNERS, parse_learners
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.records.batch import DictionaryColumn
from driftwake.serialization.json.writer import encode_records
from driftwake.streams import open_source
from driftwake.worker.telemetry import MetricsRecorder
from tests.support.command import DRIFTWAKE
from tests.support.kafka import send_messages
from tests.support.metrics import Scrape, fetch_page, get_metrics_address
from tests.support.workers import Worker, build_worker_command

MODEL_COUNT, RECORD_COUNT, SCRAPE_COUNT = 10_000, 200_000, 30
TARGET_MS = 100


def measure_recording_cost(model_count: int) -> None:
    learners = parse_learners(DEFAULT_LEARNERS)
    evaluator, recorder = PrequentialEvaluator(learners), MetricsRecorder(learners, 50)
    keys = DictionaryColumn(
        (np.arange(MODEL_COUNT) % model_count).astype(np.int32),
        [f"user{index}" for index in range(model_count)],
    )
    cpu_times = []
    for batch in open_source("sea", count=60 * MODEL_COUNT).read_batches(MODEL_COUNT):
        batch = replace(batch, keys=keys[: len(batch)])
        start = time.process_time()
        result = evaluator.process_batch(batch)
        processed_time = time.process_time()
        recorder.on_batch_scored(evaluator, batch, result)
        cpu_times.append(
            ((processed_time - start) / len(batch), (time.process_time() - processed_time) / len(batch))
        )
    processing_ns, recording_ns = 1e9 * np.median(cpu_times, axis=0)
    print(
        f"{model_count:>6,} keys: processing {processing_ns:.0f} ns per record, metrics {recording_ns:.0f} ns"
    )


def measure_scrapes(worker: Worker, state: str) -> float:
    address, process, times = get_metrics_address(worker), psutil.Process(worker.process.pid), []
    cpu_time = get_cpu_seconds(process)
    for _ in range(SCRAPE_COUNT):
        start = time.perf_counter()
        fetch_page(address, "/metrics")
        times.append(1000 * (time.perf_counter() - start))
    cpu_time = 1000 * (get_cpu_seconds(process) - cpu_time) / SCRAPE_COUNT
    print(
        f"{state}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms,"
        f" worker's CPU {cpu_time:.0f} ms; {len(Scrape(address).samples):,} series,"
        f" {process.memory_info().rss / 1e6:.0f} MB resident"
    )
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kafka", help="broker address; by default a local broker is started")
    kafka, topic = parser.parse_args().kafka, f"scrape-{time.time_ns()}"
    for model_count in (1, MODEL_COUNT):
        measure_recording_cost(model_count)
    with ExitStack() as stack:
        kafka = stack.enter_context(ensure_broker(kafka))
        values = [
            value
            for batch in open_source("sea", count=RECORD_COUNT).read_batches(MODEL_COUNT)
            for value in encode_records(batch)
        ]
        send_messages(
            kafka,
            topic,
            [(b"user%d" % (index % MODEL_COUNT), value) for index, value in enumerate(values)],
            partition_count=4,
        )
        stack.callback((worker := Worker(build_worker_command(kafka, topic))).kill)
        address = get_metrics_address(worker)

        def wait_until_learned(record_count: int) -> None:
            worker.wait_until(
                lambda: Scrape(address).sum_values("labelled_records_total") >= record_count, 600
            )

        wait_until_learned(RECORD_COUNT)
        worker.wait_until(lambda: not Scrape(address).sum_values("checkpoint_unsaved_seconds"))
        medians = [measure_scrapes(worker, "idle")]
        produce_command = [
            *DRIFTWAKE,
            "produce",
            "sea",
            f"--kafka={kafka}",
            f"--topic={topic}",
            "--rate=50000",
        ]
        stack.callback(Worker(produce_command).kill)
        wait_until_learned(RECORD_COUNT + 50_000)
        medians.append(measure_scrapes(worker, "at 50,000 records/s"))
    sys.exit(max(medians) >= TARGET_MS)


if __name__ == "__main__":
    main()
