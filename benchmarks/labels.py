"""Measures the label join: `python -m benchmarks.labels throughput|pending|latency [--kafka ADDR]`."""

import argparse
import gc
import json
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import psutil
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks.processes import ensure_broker, get_cpu_seconds, read_peak_megabytes
from driftwake.kafka.connection import Connection
from driftwake.kafka.topic_admin import TopicAdmin
from tests.support.command import DRIFTWAKE, run_driftwake
from tests.support.kafka import send_messages
from tests.support.metrics import Scrape, get_metrics_address
from tests.support.workers import Worker, build_worker_command


@contextmanager
def run_worker(kafka: str, topic: str, *options: str) -> Iterator[Worker]:
    worker = Worker(build_worker_command(kafka, topic, "--metrics-port", "0", *options))
    try:
        worker.wait_for_log("Reading")
        yield worker
    finally:
        worker.kill()


def make_topic_name() -> str:
    return f"labels-{uuid.uuid4().hex[:8]}"


def measure_throughput(kafka: str, record_count: int) -> None:
    """Consume a backlog of SEA with the default learners. With delayed labels, a record is two messages."""
    for name, delay, writes_predictions in (
        ("immediate labels", 0, False),
        ("delayed labels", 1000, False),
        ("delayed labels, predictions", 1000, True),
    ):
        topic = make_topic_name()
        stream = "sea", f"--count={record_count}", f"--label-delay={delay}"
        run_driftwake("produce", *stream, f"--kafka={kafka}", f"--topic={topic}")
        options = ["--label-wait=1h"] * bool(delay) + [
            f"--predictions-topic={topic}-out"
        ] * writes_predictions
        with run_worker(kafka, topic, *options) as worker:
            process, samples, predicted_count = psutil.Process(worker.process.pid), [], 0.0
            while predicted_count < record_count:
                time.sleep(0.1)
                scrape = Scrape(get_metrics_address(worker))
                if predicted_count := scrape.sum_values("predictions_total", learner="wm"):
                    samples.append((predicted_count, time.monotonic(), get_cpu_seconds(process)))
        timed_count, seconds, cpu_seconds = np.subtract(samples[-1], samples[0])
        rate, cpu_microseconds = timed_count / seconds, cpu_seconds / timed_count * 1e6
        print(f"{name}: {rate:,.0f} records/s, {cpu_microseconds:.2f} µs of CPU per record")


def measure_pending(kafka: str, record_count: int) -> None:
    """Fill the join with ten-feature records, then time predictions while labels for them arrive."""

    def encode_payment(index: int) -> bytes:
        features = {f"x{column}": index * column % 997 / 7 for column in range(6)} | {
            f"c{column}": f"v{index % (9 * column + 2)}" for column in range(4)
        }
        return json.dumps({"id": f"p{index}", "features": features}).encode()

    topic = make_topic_name()
    send_messages(kafka, topic, (("k", encode_payment(index)) for index in range(record_count)))
    options = "--label-wait=30d", f"--max-pending={2 * record_count}", f"--predictions-topic={topic}-out"
    with run_worker(kafka, topic, *options) as worker, open_consumer(kafka, f"{topic}-out") as consumer:
        output_partition = TopicPartition(f"{topic}-out", 0)
        worker.wait_until(lambda: consumer.get_watermark_offsets(output_partition)[1] == record_count)
        consumer.seek(TopicPartition(output_partition.topic, 0, record_count))
        producer, latencies = Producer({"bootstrap.servers": kafka, "linger.ms": 0}), []
        old_indexes = np.random.default_rng(0).integers(record_count, size=2_000).tolist()
        for index, old_index in enumerate(old_indexes, record_count):
            start_time = time.monotonic()
            producer.produce(topic, json.dumps({"id": f"p{old_index}", "label": old_index % 2}), "k")
            producer.produce(topic, encode_payment(index), "k")
            assert consumer.poll(60)
            latencies.append(time.monotonic() - start_time)
        producer.flush()
        peak_megabytes, max_latency_ms = read_peak_megabytes(worker.process), max(latencies[10:]) * 1000
        print(f"{record_count:,} pending: the worker peaked at {peak_megabytes:.0f} MB")
        print(f"Maximum prediction latency in the next {sum(latencies):.0f} s: {max_latency_ms:.0f} ms")


@contextmanager
def open_consumer(kafka: str, topic: str) -> Iterator[Consumer]:
    consumer = Consumer({"bootstrap.servers": kafka, "group.id": topic, "fetch.wait.max.ms": 10})
    partitions = range(TopicAdmin(Connection.parse(kafka)).require_topic(topic).partition_count)
    consumer.assign([TopicPartition(topic, index, 0) for index in partitions])
    try:
        yield consumer
    finally:
        consumer.close()


def measure_latency(kafka: str, record_count: int) -> None:
    """Time from publishing a record to reading its prediction, at 10,000 records/s and label delay 1,000."""
    gc.disable()  # so that this process's GC pauses do not count as latency
    for name, has_labels_topic in (("one topic", False), ("two topics, repartitioned", True)):
        topic = make_topic_name()
        TopicAdmin(Connection.parse(kafka)).ensure_topic(topic)
        labels = ["--labels-topic", f"{topic}-labels"] * has_labels_topic
        options = "--label-wait", "1h", "--predictions-topic", f"{topic}-out", *labels
        with run_worker(kafka, topic, *options), open_consumer(kafka, f"{topic}-out") as consumer:
            stream = "sea", "--rate", "10000", "--count", str(record_count), "--label-delay", "1000", *labels
            command = [*DRIFTWAKE, "produce", *stream, "--kafka", kafka, "--topic", topic]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL):
                predictions = []
                while len(predictions) < record_count:
                    predictions.append((consumer.poll(60).value(), time.time()))
        with open_consumer(kafka, topic) as consumer:
            offsets, publish_times = [json.loads(value)["offset"] for value, _ in predictions], {}
            while offsets[-1] not in publish_times:
                publish_times |= {
                    message.offset(): message.timestamp()[1] for message in consumer.consume(10_000, 1)
                }
        latencies = [
            read_time * 1000 - publish_times[offset]
            for offset, (_, read_time) in zip(offsets, predictions, strict=True)
        ]
        median, p99 = np.percentile(latencies[record_count // 5 :], [50, 99])  # excludes the warm-up
        print(f"{name}: median {median:.1f} ms, 99th percentile {p99:.1f} ms")


if __name__ == "__main__":
    benchmarks = {
        "throughput": (measure_throughput, 6_000_000),
        "pending": (measure_pending, 1_000_000),
        "latency": (measure_latency, 200_000),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--kafka", help="broker address; by default a local broker is started")
    parser.add_argument("--count", type=int)
    arguments = parser.parse_args()
    run_benchmark, default_count = benchmarks[arguments.benchmark]
    with ensure_broker(arguments.kafka) as address:
        run_benchmark(address, arguments.count or default_count)
