"""Times one consumer process at a time on a prefilled topic: one partition, one JSON record per message.

Each consumer reports its record count twice per second. Its rate is measured after a warm-up, which excludes
start-up. Its accuracy is that of its last learner, over the records that it processed.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
import uuid
from functools import partial
from pathlib import Path

from benchmarks.processes import ENVIRONMENT, read_peak_megabytes
from benchmarks.speed import peers
from benchmarks.speed.comparison import Comparison, Measurement, SpeedRatio
from driftwake.kafka.connection import Connection
from driftwake.kafka.local.broker import LocalBroker
from driftwake.kafka.publisher import Publisher
from driftwake.kafka.topic_admin import TopicAdmin
from driftwake.learners import DEFAULT_LEARNERS
from driftwake.serialization.json.writer import encode_records
from tests.support.metrics import fetch_page
from tests.support.workers import build_worker_command

# The warm-up ends after these seconds or this fraction of the topic, whichever is first. On cores shared with
# the broker, the JVM takes about ten seconds to reach its steady rate.
WARM_UP_SECONDS, JVM_WARM_UP_SECONDS, WARM_UP_FRACTION = 2, 12, 0.55
TIMED_SECONDS = 4
SEND_BATCH_SIZE = 10_000


def fill_topic(connection, workload):
    topic = TopicAdmin(connection).ensure_topic(workload.name).name
    publisher = Publisher(connection, [topic], is_rate_limited=False)
    keys = [b"key-%d" % index for index in range(workload.key_count)] * (
        SEND_BATCH_SIZE // workload.key_count
    )
    values = encode_records(workload.batch)
    wrapped_values = values * 2
    for offset in range(0, workload.message_count, SEND_BATCH_SIZE):
        start = offset % len(values)
        batch_values = wrapped_values[start : start + SEND_BATCH_SIZE]
        publisher.send(topic, batch_values, keys if workload.key_count > 1 else keys[0])
    publisher.flush()
    return topic


def measure_consumer(command, read_totals, message_count):
    """`read_totals(process)` yields the cumulative counts of records and of correct predictions."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=ENVIRONMENT
    ) as process:
        try:
            warm_up_start, samples = None, []  # (time, record count) after the warm-up
            warm_up_seconds = JVM_WARM_UP_SECONDS if command[0] == "java" else WARM_UP_SECONDS
            for record_count, correct_count in read_totals(process):
                now, accuracy = time.perf_counter(), correct_count and correct_count / record_count
                if record_count >= message_count or (samples and now > samples[0][0] + TIMED_SECONDS):
                    break
                if record_count:
                    warm_up_start = warm_up_start or now
                    if (
                        now > warm_up_start + warm_up_seconds
                        or record_count > WARM_UP_FRACTION * message_count
                    ):
                        samples.append((now, record_count))
            else:
                raise RuntimeError(f"{command} exited before the measurement was complete")
            (start_time, start_count), *_, (end_time, end_count) = samples
            rate = (end_count - start_count) / (end_time - start_time)
            return Measurement(rate, accuracy, read_peak_megabytes(process))
        finally:
            process.kill()


def read_printed_totals(process):
    for line in process.stdout:
        if line.startswith("["):
            yield json.loads(line)
        elif "Error" in line or "Exception" in line:
            print(line, end="", file=sys.stderr)


def scrape_totals(learner, process):
    def sum_counter(page, name):
        pattern = rf'^driftwake_{name}_total{{.*learner="{learner}".*}} (\S+)$'
        return sum(map(float, re.findall(pattern, page, re.MULTILINE)))

    address = next(match[1] for line in process.stdout if (match := re.search(r"http://(\S+)/metrics", line)))
    while True:
        time.sleep(0.5)
        page = fetch_page(address, "/metrics")[1]
        record_count = sum_counter(page, "predictions")
        yield record_count, record_count - sum_counter(page, "prediction_errors")


def build_candidates(kafka, topic, workload, header_path):
    def measure_driftwake(learners):
        options = [f"--learner={learner}" for learner in learners]
        command = build_worker_command(kafka, topic, "--group", uuid.uuid4().hex, *options)
        return measure_consumer(command, partial(scrape_totals, learners[-1]), workload.message_count)

    def measure_peer(build_command, *arguments):
        """Build the command on demand, so that a peer that `--only` excludes is never installed."""
        command = [*build_command(*arguments), kafka, topic, uuid.uuid4().hex]
        return measure_consumer(command, read_printed_totals, workload.message_count)

    candidates = {}
    for name, learners in {"wm + dwm + eddm": DEFAULT_LEARNERS, "eddm": ["eddm"]}.items():
        candidates[f"driftwake {name}"] = partial(measure_driftwake, learners)
        candidates[f"Kafka Streams + MOA {name}"] = partial(
            measure_peer, peers.build_kafka_streams_command, header_path, learners
        )
    measure_script = partial(measure_peer, peers.build_script_command)
    if workload.has_targets:
        candidates["Quix Streams + River eddm"] = partial(measure_peer, peers.build_quix_command)
        candidates["Faust + River eddm"] = partial(measure_script, "stock_faust", "eddm")
    if workload.name == "sea":
        candidates["Faust, empty agent"] = partial(measure_script, "stock_faust", "empty")
        candidates["driftwake's client, doing nothing"] = partial(measure_script, "fetch_only")
    return candidates


def build_comparisons(workloads):
    with LocalBroker() as broker, tempfile.TemporaryDirectory() as directory:
        connection, header_path = Connection.parse(broker.address), Path(directory, "header.arff")
        for workload in workloads:
            topic = fill_topic(connection, workload)
            header_path.write_text(peers.format_arff_header(workload.batch))
            all_learners, eddm = "driftwake wm + dwm + eddm", "driftwake eddm"
            ratios = [
                SpeedRatio(
                    all_learners, "Kafka Streams + MOA wm + dwm + eddm", workload.get_target_ratio(10)
                ),
                SpeedRatio(eddm, "Kafka Streams + MOA eddm", workload.get_target_ratio(1.5)),
                SpeedRatio(eddm, "Quix Streams + River eddm", 120),
                SpeedRatio(eddm, "Faust + River eddm", 250),
                SpeedRatio(all_learners, "Faust, empty agent", 40 if workload.name == "sea" else None),
            ]
            candidates = build_candidates(broker.address, topic, workload, header_path)
            yield Comparison(f"Through Kafka: {workload.name}", candidates, ratios)
            TopicAdmin(connection).delete_topic(topic)
