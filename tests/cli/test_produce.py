import json
import re
import signal
import subprocess
from collections import defaultdict

import pytest
from aiokafka.partitioner import DefaultPartitioner
from confluent_kafka import Consumer, TopicPartition

from driftwake.kafka.connection import Connection
from driftwake.kafka.topic_admin import TopicAdmin
from driftwake.streams import open_source, open_sources
from tests.support.command import DRIFTWAKE, run_driftwake
from tests.support.kafka import read_messages, wait_until
from tests.support.streams import encode_stream


@pytest.fixture
def produce(kafka, topic):
    return lambda *arguments, **options: run_driftwake(
        "produce", *arguments, "--kafka", kafka, "--topic", topic, **options
    )


def read_values_by_key(kafka, topic):
    values = defaultdict(list)
    for message in read_messages(kafka, topic):
        values[message.key() and message.key().decode()].append(message.value())
    return values


def test_generator_is_published_in_order_keyed_by_its_name(produce, kafka, topic):
    result = produce("sea:noise=0.2", "--seed", 4, "--count", 70_000)
    assert result.stdout.startswith(f"Published 70,000 records to {topic}")
    assert read_values_by_key(kafka, topic) == {
        "sea:noise=0.2": encode_stream(open_source("sea:noise=0.2", seed=4, count=70_000))
    }


def test_trial_keys_are_partitioned_like_the_default_partitioner(produce, kafka, topic):
    produce("stagger", "--trials", 20, "--partitions", 4, "--key", "run")
    assert read_values_by_key(kafka, topic) == {
        f"run#{index}": encode_stream(open_source("stagger").reseed_for_trial(index)) for index in range(20)
    }
    partitions = list(range(4))
    for message in read_messages(kafka, topic):
        assert message.partition() == DefaultPartitioner()(message.key(), partitions, partitions)


def test_records_without_a_key_reach_every_partition(produce, kafka, topic):
    produce("sine1g", "--partitions", 4, "--key", "")
    assert {(message.key(), message.partition()) for message in read_messages(kafka, topic)} == {
        (None, index) for index in range(4)
    }


def test_rate_limited_scenario_publishes_each_feed_under_its_key(produce, kafka, topic):
    produce("tour", "--speed", 20, "--count", 3000)
    assert read_values_by_key(kafka, topic) == {
        feed.name: encode_stream(feed) for feed in open_sources("tour", count=3000)
    }


def test_file_is_replayed_at_event_time_with_keys_from_a_column(produce, kafka, topic, tmp_path):
    (tmp_path / "log.csv").write_text("at,shop,x,y\n2026-01-01 10:00,a,1.5,up\n2026-01-01 10:01,b,,down\n")
    result = produce(tmp_path / "log.csv", "--time-field", "at", "--speed", 120, "--key-field", "shop")
    assert {key: json.loads(value) for key, (value,) in read_values_by_key(kafka, topic).items()} == {
        "a": {"features": {"x": 1.5}, "label": "up", "time": 1767261600000},
        "b": {"features": {}, "label": "down", "time": 1767261660000},
    }
    assert float(re.search(r"in (\S+) s", result.stdout)[1]) >= 0.5


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM])
def test_reported_count_equals_delivered_count_after_signal(kafka, topic, stop_signal):
    TopicAdmin(connection := Connection.parse(kafka)).ensure_topic(topic)
    consumer = Consumer(connection.get_confluent_config() | {"group.id": topic})
    command = [*DRIFTWAKE, "produce", "sea:period=100", "--rate", "2000", "--kafka", kafka, "--topic", topic]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    previous_handler = signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # a background job inherits SIG_IGN
    with subprocess.Popen(command, **pipes) as process:
        signal.signal(signal.SIGINT, previous_handler)
        try:
            wait_until(lambda: consumer.get_watermark_offsets(TopicPartition(topic, 0))[1])
        finally:
            process.send_signal(stop_signal)
            consumer.close()
        output, errors = process.communicate()
    assert process.returncode == 0, errors
    count = int(re.match(r"Stopped. Published ([\d,]+)", output)[1].replace(",", ""))
    assert read_values_by_key(kafka, topic) == {
        "sea:period=100": encode_stream(open_source("sea:period=100", count=count))
    }


def test_lag_warning_is_printed_if_rate_is_too_high(kafka, topic):
    command = [*DRIFTWAKE, "produce", "hyperplane", "--rate", "1e8", "--kafka", kafka, "--topic", topic]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        line = process.stderr.readline()
        process.kill()
    assert line.startswith("Cannot keep up")


def test_broker_rejection_exits_with_error(produce, kafka, topic):
    TopicAdmin(Connection.parse(kafka)).ensure_topic(topic, config={"max.message.bytes": "100"})
    result = produce("hyperplane", expected_status=1)
    assert re.search(rf"cannot publish to {topic}: .*too large.*\(0 records were confirmed", result.stderr)


def test_invalid_file_creates_no_topic(produce, kafka, topic, tmp_path):
    (tmp_path / "log.csv").write_text("x,y\n1,a\n")
    assert "klass" in produce(tmp_path / "log.csv", "--label-field", "klass", expected_status=1).stderr
    assert TopicAdmin(Connection.parse(kafka)).find_topic(topic) is None


def test_labels_topic_receives_delayed_labels(produce, kafka, topic):
    result = produce("stagger", "--label-delay", 10, "--labels-topic", f"{topic}-labels")
    records, labels = (
        [json.loads(message.value()) for message in read_messages(kafka, name)]
        for name in (topic, f"{topic}-labels")
    )
    assert result.stdout.startswith("Published 240 records and labels")
    times = [record.pop("time") for record in records]
    assert times == list(range(times[0], times[0] + 120))
    assert [label["time"] for label in labels] == times[10:] + times[-1:] * 10
    rejoined = [
        record | {"label": label["label"], "id": label["id"]}
        for record, label in zip(records, labels, strict=True)
    ]
    assert rejoined == [
        json.loads(message) | {"id": f"stagger:0:{index}"}
        for index, message in enumerate(encode_stream(open_source("stagger")))
    ]
