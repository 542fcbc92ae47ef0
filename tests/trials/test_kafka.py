"""Trials through Apache Kafka and real workers."""

from collections import Counter

import numpy as np
import pytest

from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import ClusterError
from driftwake.kafka.topic_admin import TopicAdmin
from driftwake.trials import Experiment
from driftwake.trials.execution.remote import RemoteConfig
from driftwake.trials.execution.result_consumer import TrialResultConsumer
from driftwake.trials.execution.runner import run_remaining_trials
from driftwake.trials.execution.trial_log import TrialLog
from driftwake.worker.tasks import trial_messages
from tests.support.command import DRIFTWAKE, run_driftwake
from tests.support.kafka import read_messages, send_messages, wait_until
from tests.support.trials import read_result_files
from tests.support.workers import read_checkpoints


@pytest.fixture
def topic(topic):
    return f"driftwake-trials-{topic}"


def assert_equal_to_local_run(results, cases):
    local = run_remaining_trials(TrialLog(cases))
    assert all(results[name] == local[name] for name in local if name != "timing")


def test_remote_results_equal_local_results_even_if_a_worker_is_killed(
    kafka, topic, group, spawn, start_worker, tmp_path
):
    options = ["--stream", "stagger", "--trials", 16, "--wait-seconds", 600]
    command = spawn(
        [
            *DRIFTWAKE,
            "trials",
            *options,
            "--out",
            tmp_path / "kafka",
            "--kafka",
            kafka,
            "--trials-topic",
            topic,
        ]
    )
    command.wait_for_log(f"driftwake worker --kafka {kafka} --topic {topic}")
    first_worker = start_worker("--checkpoint-seconds", 0.05)
    run_driftwake("trials", *options, "--out", tmp_path / "local")
    assert command.process.wait(180) == 0, command.log
    assert read_result_files(tmp_path / "kafka") == read_result_files(tmp_path / "local")
    messages = read_messages(kafka, topic)
    assert Counter(message.partition() for message in messages) == dict.fromkeys(range(8), 2 * 121)
    assert len({message.key() for message in messages}) == 16

    data = tmp_path / "data.csv"
    data.write_text(
        "a,b,label\n"
        + "".join(
            f"{index % 7 / 3},{'xyz'[index % 3]},{['no', 'yes', ''][index % 11 % 3]}\n"
            for index in range(900)
        )
    )
    cases = Experiment(
        streams=["sea:period=10000", data], trials=12, label_delay=20, missing_labels=0.1
    ).build_cases()
    start_worker("--checkpoint-seconds", 0.05).wait_for_log("Reading")

    def kill_worker_after_two_trials(finished_count, _):
        if finished_count == 2:
            first_worker.kill()

    assert_equal_to_local_run(
        run_remaining_trials(
            TrialLog(cases), cluster=RemoteConfig(kafka, topic), on_progress=kill_worker_after_two_trials
        ),
        cases,
    )
    assert first_worker.process.returncode is not None
    wait_until(lambda: not any(checkpoint.entries for checkpoint in read_checkpoints(kafka, group)))


def test_resumed_run_reuses_results_finished_while_it_was_stopped(kafka, topic, start_worker, tmp_path):
    cases = Experiment(streams=["stagger"], trials=6).build_cases()
    with pytest.raises(ClusterError, match="no worker consumed"):
        run_remaining_trials(TrialLog(cases, tmp_path), cluster=RemoteConfig(kafka, topic, timeout_seconds=0))
    worker = start_worker()
    worker.wait_until(lambda: len(read_messages(kafka, trial_messages.get_results_topic(topic))) == 6)
    worker.stop()
    assert_equal_to_local_run(
        run_remaining_trials(TrialLog(cases, tmp_path), cluster=RemoteConfig(kafka, topic)), cases
    )
    assert len(read_messages(kafka, topic)) == 6 * 121


def test_chunked_result_is_reassembled_after_a_partial_duplicate(kafka, topic):
    lost_counters, counters = np.random.default_rng(0).random((2, 200_000))
    chunks = [*trial_messages.encode_success(lost_counters)[:2], *trial_messages.encode_success(counters)]
    send_messages(kafka, topic, [(b"key", chunk) for chunk in chunks])
    connection = Connection.parse(kafka)
    consumer = TrialResultConsumer(connection, TopicAdmin(connection).require_topic(topic), start_time=1)
    assert wait_until(lambda: list(consumer.poll_results(0.1))) == [(b"key", counters.tobytes())]
    consumer.close()
