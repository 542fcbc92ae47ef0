"""Apache Kafka, rate-limited producers, workers and Prometheus, queried as Grafana would query them."""

import json
import math
import re
import time
from string import Template
from types import SimpleNamespace

import pytest
import yaml

from deploy.dashboards import build_dashboards
from driftwake.kafka.connection import Connection
from driftwake.kafka.topic_admin import TopicAdmin
from tests.support.command import DRIFTWAKE, run_driftwake
from tests.support.kafka import send_messages, wait_until
from tests.support.metrics import Scrape, get_metrics_address
from tests.support.prometheus import DEPLOY, require_program, run_program, run_prometheus
from tests.support.workers import build_worker_command, read_status

pytestmark = pytest.mark.timeout(900)

SCENARIO = """
[[feed]]
name = "drifting"
stream = "sine1g"
rate = 500
phase = [{ concept = 0, seconds = 10 }, { concept = 1, seconds = 10 }]

[[feed]]
name = "steady"
stream = "sea:thresholds=8"
rate = 500
phase = [{ seconds = 20 }]

[[feed]]
name = "sensor"
stream = "sea:thresholds=8"
rate = 500
phase = [{ seconds = 16 }, { seconds = 4, features = { x2 = { low = 5, high = 15 } } }]
"""
RECORD_COUNT, LEARNERS = 10_000, ("wm", "dwm", "eddm")
VARIABLE_VALUES = dict.fromkeys(("job", "instance", "stream", "learner"), ".+") | {"__rate_interval": "20s"}
DASHBOARDS = {name: json.loads(text) for name, text in build_dashboards().items()}


def test_alerts_and_dashboards_work_on_the_full_stack(kafka, topic, group, spawn, tmp_path):
    require_program("prometheus")
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    scenario, trials_topic = tmp_path / "scenario.toml", f"driftwake-trials-{topic}"
    scenario.write_text(SCENARIO)

    def start_service(name, *options):
        command = [
            scenario if argument == "/scenario.toml" else argument for argument in services[name]["command"]
        ]
        return spawn([*DRIFTWAKE, *command, "--kafka", kafka, "--topic", topic, *options])

    TopicAdmin(Connection.parse(kafka)).ensure_topic(topic, 6)
    workers = [start_service("worker"), start_service("worker")]
    trial_worker = spawn(build_worker_command(kafka, trials_topic, "--learner", "wm"))
    addresses = [get_metrics_address(worker) for worker in workers]
    jobs = {"payments": addresses, "experiments": [get_metrics_address(trial_worker)]}
    with run_prometheus(tmp_path, jobs) as server:
        query = 'driftwake_partitions{job="payments"}'
        wait_until(lambda: [count for _, count in server.query_instant(query)] == [3, 3], 400)
        start, feeds = time.time(), start_service("feeds")
        send_messages(kafka, topic, [(b"steady", b"not JSON")])
        send_messages(kafka, topic, [(b"waiting", b'{"features": {"x": 1}, "id": "its label never comes"}')])
        send_messages(kafka, trials_topic, [(b"a trial with no start message", b"{}")])
        trials = ("--stream", "stagger", "--learner", "wm", "--trials", 8, "--out", tmp_path / "trials")
        run_driftwake("trials", *trials, "--kafka", kafka, "--trials-topic", trials_topic)
        assert feeds.process.wait(300) == 0, feeds.log
        wait_until(lambda: sum(model["records"] for model in read_status(kafka, group)) == 9 * RECORD_COUNT)
        wait_until(lambda: server.query_instant(f"sum(driftwake_predictions_total) == {9 * RECORD_COUNT}"))
        wait_until(lambda: server.query_instant("sum(driftwake_trials_finished_total) == 8"))
        for name in ("Drift", "FeaturesMoved", "RecordsRejected"):
            wait_until(lambda name=name: server.query_instant(f'ALERTS{{alertname="Driftwake{name}"}}'))
        stack = SimpleNamespace(server=server, start=start, end=time.time())

        assert server.query_instant("sum(driftwake_pending_records) == 1")
        check_alerts(stack)
        check_accuracy(server, read_status(kafka, group))
        for dashboard in DASHBOARDS.values():
            check_variables(server, dashboard)
            check_panels(stack, dashboard)
        check_annotations(stack)
        rule_groups = server.call_api("rules")["groups"]
        assert {rule["health"] for rule_group in rule_groups for rule in rule_group["rules"]} == {"ok"}
        for address in (*addresses, *jobs["experiments"]):
            assert not run_program("promtool", "check", "metrics", input=Scrape(address).text)


def check_alerts(stack):
    fired = stack.server.query_instant('last_over_time(ALERTS{alertstate="firing"}[1h])')
    assert {(labels["alertname"], labels.get("stream"), labels.get("feature")) for labels, _ in fired} - {
        ("DriftwakeFeaturesMoved", "drifting", None)  # its predictions may shift
    } == {
        ("DriftwakeDrift", "drifting", None),
        ("DriftwakeFeaturesMoved", "sensor", "x2"),
        ("DriftwakeRecordsRejected", None, None),
    }
    ((_, drift_time),) = stack.server.query_instant(
        'driftwake_last_true_drift_timestamp_seconds{stream="drifting"}'
    )
    ((_, alert_time),) = stack.server.query_instant('min(ALERTS_FOR_STATE{alertname="DriftwakeDrift"})')
    print(f"The alert fired {alert_time - drift_time:.0f} s after the drift")
    assert -1 < alert_time - drift_time < 30


def check_accuracy(server, models):
    accuracies = server.query_instant(
        "1 - driftwake_prediction_errors_total / (driftwake_predictions_total > 0)"
    )
    assert {(labels["stream"], labels["learner"]): value for labels, value in accuracies} == pytest.approx(
        {(model["key"], model["learner"]): model["accuracy"] for model in models if model["records"]}
    )


def expand_variables(query):
    return Template(query).substitute(VARIABLE_VALUES)


def check_variables(server, dashboard):
    streams = (
        {"stagger"} if dashboard["uid"] == "driftwake-trials" else {"drifting", "steady", "sensor", "waiting"}
    )
    expected = {"job": {"payments", "experiments"}, "stream": streams, "learner": set(LEARNERS)}
    expected["instance"] = {labels["instance"] for labels, _ in server.query_instant("up")}
    for variable in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(
            r"label_values\((.+), (\w+)\)", expand_variables(variable["query"])
        ).groups()
        assert set(server.call_api(f"label/{label}/values", **{"match[]": series})) == expected[label]


# Panels for conditions that these feeds do not cause, or that may begin and end between two scrapes.
MAY_BE_ZERO = {
    "Checkpoint failures", "Most lag", "Lag", "Oldest unsaved work", "Checkpoint age", "Throughput",
    "Never joined", "Labels by stream", "Furthest behind", "Records waiting", "Trials running",
    "Running trial", "Pending labels",
}  # fmt: skip


def check_panels(stack, dashboard):
    for panel in dashboard["panels"]:
        for target in panel.get("targets", ()):
            title = panel["title"]
            values = stack.server.query_range(expand_variables(target["expr"]), stack.start, stack.end)
            if (title, target["refId"]) == ("What moved", "B"):  # no feed is certain to shift its predictions
                continue
            assert values, title
            max_value = 1 if panel["fieldConfig"]["defaults"]["unit"] == "percentunit" else math.inf
            assert all(math.isfinite(value) and -1e-9 <= value <= max_value + 1e-9 for value in values), title
            assert max(values) > 0 or title in MAY_BE_ZERO, title


def check_annotations(stack):
    for annotation in DASHBOARDS["drift.json"]["annotations"]["list"]:
        times = set(stack.server.query_range(expand_variables(annotation["expr"]), stack.start, stack.end))
        assert times, annotation["name"]
        assert all(stack.start < time_ms / 1000 < stack.end for time_ms in times), annotation["name"]
        assert len(times) == 2 or annotation["name"] != "True drift"  # one for each scripted change
