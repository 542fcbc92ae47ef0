"""Compares `driftwake produce` with a `json.dumps` loop, and measures the accuracy of its `--rate`.

python -m benchmarks.produce [SOURCE] [--count N] [--runs N] [--kafka ADDR]
"""

import argparse
import json
import os
import statistics
import subprocess
import time
import uuid
from contextlib import contextmanager
from itertools import cycle, islice

import numpy as np
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks.processes import ensure_broker
from driftwake.kafka.connection import Connection
from driftwake.kafka.topic_admin import TopicAdmin
from driftwake.serialization.json.writer import encode_records
from driftwake.streams import open_source
from tests.support.command import DRIFTWAKE

RATES = (10, 100, 1000, 10_000, 100_000)
RATE_TEST_SECONDS = 10


@contextmanager
def create_temporary_topic(kafka):
    admin = TopicAdmin(Connection.parse(kafka))
    yield (name := admin.ensure_topic(f"produce-{uuid.uuid4().hex[:8]}").name)
    admin.delete_topic(name)


def run_produce_command(kafka, topic, source, count, *options):
    """Run the complete process: start-up, generating or reading the records, and publishing."""
    command = ["produce", source, "--kafka", kafka, "--topic", topic, "--count", count, *options]
    subprocess.run([*DRIFTWAKE, *map(str, command)], check=True, capture_output=True)


def run_json_loop(kafka, topic, records, count):
    """Publish prebuilt dicts, with the same delivery guarantees and batching as `driftwake produce`."""
    config = {"enable.idempotence": True, "linger.ms": 20, "queue.buffering.max.messages": 0}
    producer = Producer(Connection.parse(kafka).get_confluent_config() | config)
    for index, record in enumerate(islice(cycle(records), count)):
        producer.produce(topic, json.dumps(record).encode(), b"plain")
        if index % 4096 == 0:
            producer.poll(0)
    producer.flush()


def compare_throughput(kafka, source, count, run_count):
    stream = open_source(source, count=count)
    count = sum(map(len, stream.read_batches(1 << 16)))
    records = [json.loads(message) for message in encode_records(next(stream.read_batches(10_000)))]
    publishers = {
        "driftwake produce": (run_produce_command, source),
        "json.dumps loop": (run_json_loop, records),
    }
    rates = {name: [] for name in publishers}
    cpu_times = {name: [] for name in publishers}
    for _ in range(run_count + 1):
        for name, (publish, publisher_input) in publishers.items():
            with create_temporary_topic(kafka) as topic:
                start_time, start_cpu_seconds = time.perf_counter(), sum(os.times()[:4])
                publish(kafka, topic, publisher_input, count)
                rates[name].append(count / (time.perf_counter() - start_time))
                cpu_times[name].append((sum(os.times()[:4]) - start_cpu_seconds) / count * 1e6)
    medians = []
    for name, (_, *warm_rates) in rates.items():  # the first run warms the broker
        medians.append(statistics.median(warm_rates))
        cpu_time = statistics.median(cpu_times[name])
        rate_range = f"{min(warm_rates):,.0f} to {max(warm_rates):,.0f}"
        print(f"{name:18} {medians[-1]:>10,.0f} records/s ({rate_range}), {cpu_time:.2f} CPU µs/record")
    print(f"ratio {medians[0] / medians[1]:.1f}")


def measure_rate_accuracy(kafka):
    """Print the relative error of the rate, overall and in the worst second, from message timestamps."""
    for rate in RATES:
        count = rate * RATE_TEST_SECONDS + 1
        with create_temporary_topic(kafka) as topic:
            run_produce_command(kafka, topic, "sea", count, "--rate", rate)
            consumer = Consumer(
                Connection.parse(kafka).get_confluent_config()
                | {"group.id": topic, "enable.auto.commit": False}
            )
            consumer.assign([TopicPartition(topic, 0, 0)])
            times = []
            while len(times) < count:
                times += [message.timestamp()[1] for message in consumer.consume(10_000, 0.1)]
            consumer.close()
        errors = 1000 / np.diff(times[::rate]) - 1
        overall_error = 1000 * RATE_TEST_SECONDS / (times[-1] - times[0]) - 1
        print(f"--rate {rate:<7} error {overall_error:+.2%}; worst second {max(errors, key=abs):+.2%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", default="sea")
    parser.add_argument("--count", type=int, default=5_000_000)
    parser.add_argument("--runs", type=int, default=3, help="throughput runs; 0 measures only rate accuracy")
    parser.add_argument("--kafka", help="broker address; by default a local broker is started")
    options = parser.parse_args()
    with ensure_broker(options.kafka) as kafka:
        if options.runs:
            compare_throughput(kafka, options.source, options.count, options.runs)
        measure_rate_accuracy(kafka)


if __name__ == "__main__":
    main()
