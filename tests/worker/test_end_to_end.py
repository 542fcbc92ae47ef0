"""A worker on Apache Kafka learns the same models as `evaluate`."""

import json

from confluent_kafka import Producer

from driftwake.kafka.local.broker import MemoryBroker
from driftwake.streams.sources import open_source
from tests.support.command import run_driftwake
from tests.support.data import get_data_path
from tests.support.kafka import read_messages, send_messages
from tests.support.streams import encode_stream
from tests.support.workers import (
    assert_equals_evaluate,
    build_worker_command,
    read_committed_offset,
    read_status,
    sum_saved_offsets,
)

VALID_RECORD = b'{"features": {"x": 1}, "label": 1}'


def test_generators_on_eight_partitions_equal_evaluate_across_a_restart(kafka, topic, group, start_worker):
    sources = ["stagger", "sea", "hyperplane", "sine1g"]
    streams = {source: encode_stream(open_source(source, seed=3, count=5000)) for source in sources}
    for rows, total in ((slice(1234), 4 * 1234), (slice(1234, None), 4 * 5000)):
        send_messages(
            kafka, topic, [(key, value) for key in sources for value in streams[key][rows]], partition_count=8
        )
        worker = start_worker()
        worker.wait_until(lambda total=total: sum_saved_offsets(kafka, group) == total)
        worker.stop()
    models = read_status(kafka, group)
    for source in sources:
        assert_equals_evaluate(
            [row for row in models if row["key"] == source], source, "--seed", 3, "--count", 5000
        )


def test_produced_file_equals_evaluate(kafka, topic, group, start_worker):
    electricity = get_data_path("elecNormNew.arff")
    run_driftwake("produce", electricity, "--kafka", kafka, "--topic", topic)
    start_worker().wait_until(lambda: sum_saved_offsets(kafka, group) == 45_312)
    models = read_status(kafka, group)
    assert [row["records"] for row in models] == [45_312] * 3
    assert_equals_evaluate(models, electricity)


def test_every_codec_is_read_and_aborted_transactions_are_skipped(kafka, topic, group, start_worker):
    stream = iter(encode_stream(open_source("sea", count=800)))
    send_messages(kafka, topic, [])
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        producer = Producer(
            {"bootstrap.servers": kafka, "transactional.id": topic, "compression.type": codec}
        )
        producer.list_topics(topic, 60)
        producer.init_transactions(60)
        for commit in (False, True, False):
            producer.begin_transaction()
            for _ in range(200):
                producer.produce(topic, next(stream) if commit else VALID_RECORD, "sea")
            producer.flush(60)
            (producer.commit_transaction if commit else producer.abort_transaction)(60)
    start_worker().wait_until(lambda: sum_saved_offsets(kafka, group) == 12 * 201)
    assert_equals_evaluate(read_status(kafka, group), "sea", "--count", 800)


def test_invalid_records_are_skipped_and_sent_to_the_dead_letter_topic(kafka, topic, group, start_worker):
    oversized_value = b'{"features": {"x": "' + b"a" * 900_000
    values = [VALID_RECORD, b"not json", None, b"[]", VALID_RECORD, oversized_value]
    send_messages(kafka, topic, [(b"key", value) for value in values])
    start_worker().wait_until(lambda: sum_saved_offsets(kafka, group) == 6)
    assert {row["records"] for row in read_status(kafka, group)} == {2}
    dead_letters = read_messages(kafka, f"{group}-dead-letters")
    assert [letter.value() for letter in dead_letters[:3]] == values[1:4]
    headers = [dict(letter.headers()) for letter in dead_letters]
    assert [(fields["reason"], fields["partition"], fields["offset"]) for fields in headers] == [
        (b"not_json", b"0", b"1"),
        (b"tombstone", b"0", b"2"),
        (b"not_an_object", b"0", b"3"),
        (b"not_json", b"0", b"5"),
    ]
    assert ["truncated" in fields for fields in headers] == [False, False, False, True]


def test_keyless_records_on_four_partitions_train_four_models_with_a_warning(
    kafka, topic, group, start_worker
):
    send_messages(kafka, topic, [(None, VALID_RECORD, index % 4) for index in range(40)], partition_count=4)
    start_worker("--learner", "nb").wait_until(lambda: sum_saved_offsets(kafka, group) == 40)
    assert sorted(row["key"] for row in read_status(kafka, group)) == [
        f"keyless-partition-{n}" for n in range(4)
    ]
    result = run_driftwake("status", "--kafka", kafka, "--group", group)
    assert "keyless-partition-3" in result.stdout
    assert "4 separate models" in result.stderr
    assert "one key" in result.stderr


def test_ten_thousand_models_are_restored(kafka, topic, group, start_worker):
    first, second = encode_stream(open_source("sea", count=2))
    for value, total in ((first, 10_000), (second, 20_000)):
        send_messages(kafka, topic, [(str(key), value) for key in range(10_000)])
        worker = start_worker()
        worker.wait_until(lambda total=total: read_committed_offset(kafka, group, topic) == total)
        worker.stop()
    models = read_status(kafka, group)
    assert len({row["key"] for row in models}) == 10_000
    assert len({json.dumps([row["learner"], row["records"], row["digest"]]) for row in models}) == 3
    assert_equals_evaluate(models[:3], "sea", "--count", 2)


def test_idle_worker_takes_over_after_the_owner_stops(kafka, topic, group, start_worker):
    send_messages(kafka, topic, [(b"key", VALID_RECORD)])
    first = start_worker()
    first.wait_until(lambda: sum_saved_offsets(kafka, group) == 1)
    idle_worker = start_worker()
    idle_worker.wait_for_log("a spare")
    first.stop()
    send_messages(kafka, topic, [(b"key", VALID_RECORD)])
    idle_worker.wait_until(lambda: sum_saved_offsets(kafka, group) == 2)
    assert {row["records"] for row in read_status(kafka, group)} == {2}


def test_worker_runs_on_the_in_memory_broker(spawn):
    with MemoryBroker() as broker:
        send_messages(
            broker.address, "sea", [(b"sea", value) for value in encode_stream(open_source("sea", count=500))]
        )
        worker = spawn(build_worker_command(broker.address, "sea"))
        worker.wait_until(lambda: sum_saved_offsets(broker.address, "driftwake-sea") == 500)
        worker.stop()
        assert_equals_evaluate(read_status(broker.address, "driftwake-sea"), "sea", "--count", 500)
