"""The commands of docs/own-topic.md as written, and late labels under faults, on Apache Kafka."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from driftwake.api import load
from tests.support.command import DRIFTWAKE, run_driftwake
from tests.support.kafka import read_messages, send_messages
from tests.support.workers import assert_equals_evaluate, count_learned_labels, read_status

PAGE = (Path(__file__).parents[2] / "docs" / "own-topic.md").read_text()


def test_documented_commands_run_unchanged(kafka, topic, spawn, tmp_path):
    page = PAGE.replace("card-", f"{topic}-").replace("--group cards", f"--group {topic}")

    def find_code_blocks(language):
        return re.findall(f"```{language}\n(.*?)```", page, re.DOTALL)

    process_options = {"env": os.environ | {"DRIFTWAKE_KAFKA": kafka}, "cwd": tmp_path}
    lines = "".join(find_code_blocks("sh")).replace("\\\n", "").splitlines()
    worker_command, *other_commands = ([*DRIFTWAKE, *shlex.split(line)[1:]] for line in lines)
    subprocess.run([sys.executable, "-c", *find_code_blocks("python")], check=True, **process_options)
    worker = spawn(worker_command, **process_options)
    reports = {
        json.loads(message.value())["payment_id"] for message in read_messages(kafka, f"{topic}-reports")
    }
    expired = 40_000 - 30 * 86_400 // 259 - 1
    worker.wait_until(lambda: count_learned_labels(kafka, topic) >= expired)
    worker.stop()
    assert [line for line in find_code_blocks("text")[0].splitlines() if line not in worker.log] == [], (
        worker.log
    )
    (model,) = read_status(kafka, topic)
    assert model["shifts"] == 0
    assert (model["records"], model["alerts"], model["join"]["pending"]) == (expired, 0, 40_000 - expired)

    messages = read_messages(kafka, f"{topic}-predictions")
    predictions = {value["id"]: value for value in (json.loads(message.value()) for message in messages)}
    assert len(messages) == len(predictions) == 40_000
    recent = {id for id in predictions if int(id[1:]) > 15_000 and int(id[1:]) < expired}
    early_predictions = [predictions[f"p{index}"] for index in range(40_000 - expired)]
    assert {(value["prediction"], value["ready"]) for value in early_predictions} == {(None, False)}
    assert all(predictions[id]["ready"] for id in recent)
    flagged = {id for id in recent if predictions[id]["prediction"] is True}
    assert len(flagged & reports) > 0.9 * len(flagged | (reports & recent))

    for command in other_commands:
        subprocess.run(command, check=True, **process_options)
    assert load(tmp_path / "cards.model")


def test_evictions_are_reported_in_the_log_and_in_status(kafka, topic, group, start_worker):
    records = [{"id": n, "features": {"x": n}} for n in range(10)] + [{"id": 0, "label": 1}]
    send_messages(kafka, topic, [("k", json.dumps(record)) for record in records], 1)
    worker = start_worker("--learner", "nb", "--label-wait", "1h", "--max-pending", 4)
    worker.wait_until(lambda: count_learned_labels(kafka, group) == 1)
    worker.stop()
    assert "were evicted at --max-pending" in worker.log
    assert read_status(kafka, group)[0]["join"]["evicted"] == 6
    assert (
        "6 records or early labels were evicted"
        in run_driftwake("status", "--kafka", kafka, "--group", group).stdout
    )


def test_each_id_is_learned_once_across_sigkills(kafka, topic, group, start_worker):
    options = "--labels-topic", f"{topic}-labels", "--predictions-topic", f"{topic}-out", "--learner", "nb"
    round_size, round_count = 6_000, 3
    for round_index in range(round_count + 1):
        records = range(round_index * round_size, min(round_index + 1, round_count) * round_size)
        labels = range(
            max(0, round_index * round_size - round_size // 2 - 100),
            min(round_index * round_size + round_size // 2, round_count * round_size),
        )
        send_messages(
            kafka, topic, [("k", json.dumps({"id": n, "features": {"x": n % 7}}), n % 4) for n in records], 4
        )
        send_messages(
            kafka, f"{topic}-labels", [(str(n), json.dumps({"id": n, "label": n % 2})) for n in labels], 3
        )
        # The second worker is killed before its checkpoint, so the third replays its records.
        worker = start_worker(*options, "--checkpoint-seconds", 40 if round_index == 1 else 0.1)
        if round_index == 1:
            worker.wait_until(lambda end=records.stop: len(read_messages(kafka, f"{topic}-out")) >= end)
        else:
            worker.wait_until(lambda end=labels.stop: count_learned_labels(kafka, group) >= end)
        worker.kill() if round_index in (0, 1) else worker.stop()
    (model,) = read_status(kafka, group)
    assert (model["records"], model["unlabelled"]) == (round_count * round_size, 0)
    values = [message.value() for message in read_messages(kafka, f"{topic}-out")]
    assert len(values) > len({json.loads(value)["id"] for value in values}) == round_count * round_size


@pytest.mark.parametrize("has_labels_topic", [False, True])
def test_worker_with_late_labels_equals_evaluate(kafka, topic, group, start_worker, has_labels_topic):
    labels = ["--labels-topic", f"{topic}-labels"] * has_labels_topic
    stream = "sea", "--count", 20_000, "--label-delay", 1_000
    run_driftwake("produce", *stream, "--kafka", kafka, "--topic", topic, *labels)
    worker = start_worker("--learner", "dwm", *labels)
    worker.wait_until(lambda: count_learned_labels(kafka, group) == 20_000)
    worker.stop()
    assert_equals_evaluate(read_status(kafka, group), *stream, "--learner", "dwm")
