"""Every name that a release made public must still exist. A new name does not fail these tests.

At a release, run them with RECORD_PUBLIC_NAMES=1, which adds the new names to `recorded/` and removes none.
"""

import inspect
import json
import os
import re
from annotationlib import Format
from pathlib import Path

from confluent_kafka.admin import AdminClient

from driftwake import api
from driftwake.cli.app import build_application
from driftwake.kafka.connection import Connection
from driftwake.trials import TrialResults
from tests.support.command import run_driftwake
from tests.support.kafka import read_messages, send_messages
from tests.support.metrics import Scrape, get_metrics_address
from tests.support.streams import write_scenario
from tests.support.workers import build_worker_command, read_status, sum_saved_offsets

RECORDED = Path(__file__).with_name("recorded")
RECORD_COUNT = 8_000
# Raises an alert, and ends with a shifted feature.
SCENARIO = """
[[feed]]
stream = "sea:noise=0,thresholds=7/13"
phase = [{ records = 5000 }, { records = 3000, concept = 1, features.x2 = { low = 20, high = 30 } }]
"""
FIELDS_WITH_DATA_AS_KEYS = ("features", "predictions", "probabilities")


def assert_names_exist(kind, names):
    path, names = RECORDED / f"{kind}.txt", set(names)
    if os.environ.get("RECORD_PUBLIC_NAMES"):
        path.touch()
        path.write_text("".join(f"{name}\n" for name in sorted({*names, *path.read_text().splitlines()})))
    recorded = set(path.read_text().splitlines())
    assert recorded
    assert sorted(recorded - names) == []


def list_json_fields(prefix, objects):
    for json_object in objects:
        for name, value in json_object.items():
            yield f"{prefix}.{name}"
            if isinstance(value, dict) and name not in FIELDS_WITH_DATA_AS_KEYS:
                yield from list_json_fields(f"{prefix}.{name}", [value])


def list_event_fields(lines):
    for event in map(json.loads, lines):
        yield from list_json_fields(event["kind"], [event])


def list_parameters(name, function):
    """One line for each way of passing, or of omitting, each parameter."""
    signature = inspect.signature(function, annotation_format=Format.STRING)
    for index, parameter in enumerate(signature.parameters.values()):
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            yield f"{name}: {parameter.name} at position {index}"
        if parameter.kind in (parameter.KEYWORD_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            yield f"{name}: {parameter.name} by keyword"
        if parameter.kind == parameter.VAR_KEYWORD:
            yield f"{name}: any keyword"
        if parameter.default is not parameter.empty:
            yield f"{name}: {parameter.name} is optional"


def list_metric_names(worker):
    for sample in Scrape(get_metrics_address(worker)).samples:
        if sample.name.startswith("driftwake_"):
            yield sample.name
            yield from (f"{sample.name}{{{label}}}" for label in sample.labels)


def list_topic_names(kafka, prefix, placeholder):
    admin = AdminClient(Connection.parse(kafka).get_confluent_config())
    topics = admin.list_topics(timeout=60).topics
    return [name.replace(prefix, placeholder) for name in topics if name.startswith(prefix)]


def test_commands_flags_and_environment_variables():
    application = build_application()
    names = set(application.commands)
    for command_name, command in {"driftwake": application, **application.commands}.items():
        for parameter in command.params:
            for flag in parameter.opts + parameter.secondary_opts:
                names.add(f"{command_name} {flag} {parameter.envvar or ''}".strip())
    assert_names_exist("command_line", names)


def test_python_names_and_signatures():
    names = set()
    for name, value in ((name, getattr(api, name)) for name in api.__all__):
        names.add(name)
        if isinstance(value, type) and issubclass(value, Exception):
            continue
        names.update(list_parameters(name, value))
        for member_name, member in inspect.getmembers(value) if isinstance(value, type) else ():
            is_internal = value is api.Layout and member_name not in value.__struct_fields__
            if not member_name.startswith("_") and not is_internal:
                names.add(f"{name}.{member_name}")
                if inspect.isfunction(member):
                    names.update(list_parameters(f"{name}.{member_name}", member))
    assert_names_exist("python", [*names, *list_parameters("TrialResults.save", TrialResults.save)])


def test_trial_tables_and_columns():
    results = api.trials("stagger", learners=["dwm", "eddm"], trials=2)
    names = (f"{name}.{column}" for name, table in results.items() for column in table.column_names)
    assert_names_exist("trial_tables", names)


def test_recording_rules_and_alerts(tmp_path):
    run_driftwake("monitoring", "--out", tmp_path)
    assert_names_exist(
        "rules", re.findall(r"- (?:record|alert): (\S+)", (tmp_path / "rules.yml").read_text())
    )


def test_json_fields_of_evaluate(tmp_path):
    options = ["--learner", "nb", "--json", "--events", events_path := tmp_path / "events.jsonl"]
    summaries = json.loads(run_driftwake("evaluate", write_scenario(tmp_path, SCENARIO), *options).stdout)
    event_fields = list_event_fields(events_path.read_text().splitlines())
    assert_names_exist("evaluate", [*list_json_fields("summary", summaries), *event_fields])


def test_metrics_topics_and_message_fields_of_a_worker(kafka, topic, group, start_worker, tmp_path):
    run_driftwake("produce", write_scenario(tmp_path, SCENARIO), "--kafka", kafka, "--topic", topic)
    send_messages(kafka, topic, [(None, b"not JSON")])
    options = ["--learner", "eddm", "--predictions-topic", f"{topic}-predictions", "--metrics-port", 0]
    worker = start_worker(*options)
    worker.wait_until(lambda: sum_saved_offsets(kafka, group) == RECORD_COUNT + 1)
    assert_names_exist("worker_metrics", list_metric_names(worker))
    worker.stop()
    predictions = (json.loads(message.value()) for message in read_messages(kafka, f"{topic}-predictions"))
    (dead_letter,) = read_messages(kafka, f"{group}-dead-letters")
    names = [
        *list_topic_names(kafka, group, "GROUP"),
        *list_json_fields("status", read_status(kafka, group)),
        *list_json_fields("prediction", predictions),
        *list_event_fields(message.value() for message in read_messages(kafka, f"{group}-events")),
        *(f"dead letter header {name}" for name, _ in dead_letter.headers()),
    ]
    assert_names_exist("worker_outputs", names)


def test_metrics_and_topics_of_a_worker_with_a_labels_topic(kafka, topic, group, start_worker):
    labels_option = ["--labels-topic", f"{topic}-labels"]
    run_driftwake("produce", "stagger", "--kafka", kafka, "--topic", topic, *labels_option)
    worker = start_worker("--learner", "nb", "--metrics-port", 0, *labels_option)
    worker.wait_until(lambda: Scrape(get_metrics_address(worker)).sum_values("labelled_records_total") == 120)
    join_metrics = (name for name in list_metric_names(worker) if re.search("pending|early|unjoined", name))
    assert_names_exist("late_labels", [*join_metrics, *list_topic_names(kafka, group, "GROUP")])


def test_metrics_and_topics_of_a_trials_worker(kafka, topic, spawn, tmp_path):
    trials_topic = f"driftwake-trials-{topic}"
    worker = spawn(build_worker_command(kafka, trials_topic, "--metrics-port", 0))
    options = ["--stream", "stagger", "--learner", "nb", "--trials", 1, "--out", tmp_path]
    run_driftwake("trials", *options, "--kafka", kafka, "--trials-topic", trials_topic)
    trial_metrics = (name for name in list_metric_names(worker) if name.startswith("driftwake_trial"))
    assert_names_exist("remote_trials", [*trial_metrics, *list_topic_names(kafka, trials_topic, "TOPIC")])
