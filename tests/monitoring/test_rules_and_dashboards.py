"""The rules and dashboards, as `driftwake monitoring` writes them."""

import json
import re
from pathlib import Path

import promql_parser
import pytest
import yaml

from deploy.dashboards import build_dashboards
from tests.support.command import run_driftwake
from tests.support.exporter import run_exporter
from tests.support.prometheus import DEPLOY, run_program

DOCS = DEPLOY.parent / "docs"


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    run_driftwake("monitoring", "--out", directory := tmp_path_factory.mktemp("monitoring"))
    return directory


def read_rules(directory):
    return [
        rule
        for group in yaml.safe_load((directory / "rules.yml").read_text())["groups"]
        for rule in group["rules"]
    ]


@pytest.fixture(scope="module")
def metric_names():
    with run_exporter() as exporter:
        return set(re.findall(r"^# TYPE (driftwake_\w+)", exporter.scrape_metrics().text, re.MULTILINE))


def test_packaged_dashboards_equal_the_generated_ones(output_directory):
    dashboards = {path.name: path.read_text() for path in (output_directory / "dashboards").iterdir()}
    assert dashboards == build_dashboards(), "run python -m deploy.dashboards"


@pytest.mark.parametrize("name", build_dashboards())
def test_panels_follow_the_conventions(name):
    panels = json.loads(build_dashboards()[name])["panels"]
    assert len({panel["id"] for panel in panels}) == len(panels)
    for panel in (panel for panel in panels if panel["type"] != "row"):
        assert panel["title"] and panel["description"] and panel["fieldConfig"]["defaults"]["unit"]
        assert panel["datasource"]["uid"] == "${datasource}"
        for target in panel["targets"]:
            assert "$job" in target["expr"] and not re.search(r"\[\d", target["expr"])
            promql_parser.parse(target["expr"].replace("$__rate_interval", "1m"))


def test_queries_use_only_exported_metrics(output_directory, metric_names):
    text = "".join(build_dashboards().values()) + (output_directory / "rules.yml").read_text()
    assert set(re.findall(r"(?<!:)\bdriftwake_\w+", text)) <= metric_names


def test_docs_list_exactly_the_exported_metrics(metric_names):
    table_cells = re.findall(r"^\| (`driftwake_.*?) \|", (DOCS / "monitoring.md").read_text(), re.MULTILINE)
    assert set(re.findall(r"driftwake_\w+", " ".join(table_cells))) == metric_names


def test_rules_pass_promtool_unit_tests():
    run_program("promtool", "test", "rules", Path(__file__).with_name("rules_test.yml"))


def test_each_alert_has_a_runbook_entry(output_directory):
    alerts = [rule for rule in read_rules(output_directory) if "alert" in rule]
    headings = re.findall(r"^## (Driftwake\w+)$", (DOCS / "runbook.md").read_text(), re.MULTILINE)
    assert headings == [alert["alert"] for alert in alerts]
    for alert in alerts:
        assert alert["labels"]["severity"] and alert["annotations"]["summary"]
        assert alert["annotations"]["runbook_url"] == f"docs/runbook.md#{alert['alert'].lower()}"


def test_runbook_url_is_configurable_and_overwriting_requires_force(tmp_path):
    run_driftwake("monitoring", "--out", tmp_path, "--runbook-url", "https://wiki.example/a: {{b}}")
    links = [rule["annotations"]["runbook_url"] for rule in read_rules(tmp_path) if "alert" in rule]
    assert links[0] == "https://wiki.example/a:%20%7B%7Bb%7D%7D#driftwakedrift"
    assert "--force" in run_driftwake("monitoring", "--out", tmp_path, expected_status=1).stderr
    assert "wiki.example" in (tmp_path / "rules.yml").read_text()
    run_driftwake("monitoring", "--out", tmp_path, "--force")
    assert "wiki.example" not in (tmp_path / "rules.yml").read_text()
