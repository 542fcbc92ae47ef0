"""A scenario's changes appear identically in /metrics, the events topic and `evaluate`."""

import json

import pytest

from tests.support.command import run_driftwake
from tests.support.kafka import read_messages
from tests.support.metrics import Scrape, get_metrics_address
from tests.support.streams import write_scenario
from tests.support.workers import read_status, sum_saved_offsets

STREAM_NAME = "scenario"
SCENARIO = """
[[feed]]
stream = "sea:noise=0.02,thresholds=8/13"
phase = [
    { records = 5000 },
    { records = 5000, concept = 1 },                                # harmful
    { records = 5000, noise = 0.3 },                                # harmful
    { records = 5000 },                                             # an improvement
    { records = 5000, features.x2 = { low = 0, high = 5 } },        # harmless, and a shift
]
"""


@pytest.fixture
def scenario_path(tmp_path):
    return write_scenario(tmp_path, SCENARIO, f"{STREAM_NAME}.toml")


def test_each_harmful_change_raises_one_alert(kafka, topic, group, start_worker, scenario_path, tmp_path):
    def produce_scenario():
        run_driftwake("produce", scenario_path, "--kafka", kafka, "--topic", topic, "--partitions", 1)

    produce_scenario()
    worker = start_worker("--learner", "dwm", "--metrics-port", 0)
    worker.wait_until(lambda: sum_saved_offsets(kafka, group) == 25_000)
    scrape = Scrape(get_metrics_address(worker))
    assert scrape.get_value("true_drifts_total", stream=STREAM_NAME) == 4
    assert scrape.get_value("drift_alerts_total", stream=STREAM_NAME, learner="dwm") == 2
    worker.stop()

    messages = read_messages(kafka, f"{group}-events")
    events = [json.loads(message.value()) for message in messages]
    first, second = (event for event in events if event["kind"] == "alert")
    assert abs(first["began_record"] - 5000) < 100 and abs(second["began_record"] - 10_000) < 100
    assert list(events[-1]["features"]) == ["x2"]
    source = read_messages(kafka, topic)
    for message, event in zip(messages, events, strict=True):
        assert (message.key().decode(), event["topic"], event["partition"]) == (STREAM_NAME, topic, 0)
        assert event["offset"] == event["record"] - 1
        assert event["time"] == source[event["offset"]].timestamp()[1]

    output = run_driftwake(
        "evaluate", scenario_path, "--learner", "dwm", "--events", tmp_path / "events.jsonl"
    ).stdout
    assert f"{STREAM_NAME}, record {first['record']:,}: dwm's error went from" in output
    assert "shift in x2" in output
    for line, event in zip((tmp_path / "events.jsonl").read_text().splitlines(), events, strict=True):
        assert {
            name: value for name, value in json.loads(line).items() if value is not None
        }.items() <= event.items()

    # A changed threshold applies to the restored model.
    produce_scenario()
    worker = start_worker("--learner", "dwm", "--smallest-rise", 0.9)
    worker.wait_until(lambda: sum_saved_offsets(kafka, group) == 50_000)
    assert [(row["records"], row["alerts"]) for row in read_status(kafka, group)] == [(50_000, 2)]


def test_smallest_rise_in_percent_is_rejected(scenario_path):
    failure = run_driftwake("evaluate", scenario_path, "--smallest-rise", 5, expected_status=1).stderr
    assert "--smallest-rise must be from 0.0001 to 0.9, and is 5" in failure
