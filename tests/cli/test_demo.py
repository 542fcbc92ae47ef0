import os
import re
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest
from rich.console import Console

from driftwake.cli.demo.history import ALERTS, ERRORS, PREDICTIONS, TRUE_DRIFTS, ScrapeHistory
from driftwake.cli.demo.views import DemoView
from tests.support.command import DRIFTWAKE, run_driftwake
from tests.support.kafka import create_local_broker, wait_until
from tests.support.streams import write_scenario

WITHOUT_JAVA = os.environ | {"PATH": "", "JAVA_HOME": ""}


def make_view(scrapes, stream="[red]shop"):
    """Each scrape is the cumulative (predictions, errors, alerts, true drifts)."""
    history = ScrapeHistory()
    for *counts, drifts in scrapes:
        labels = f'stream="{stream}",learner="dwm"'
        samples = [
            f"{name}{{{labels}}} {count}.0"
            for name, count in zip((PREDICTIONS, ERRORS, ALERTS), counts, strict=True)
        ]
        history.add_scrape("\n".join([*samples, f'{TRUE_DRIFTS}{{stream="{stream}"}} {drifts}']))
    return DemoView(history, [stream], ["dwm"], "http://127.0.0.1:1/metrics", 0.5)


DRIFT_SCRAPES = [(100, 0, 0, 0), (200, 60, 0, 1), (300, 100, 1, 1), (400, 120, 1, 1), (500, 120, 1, 1)]


def test_chart_aligns_accuracy_with_drift_marker_and_escapes_markup():
    console = Console(width=80, height=24, record=True)
    console.print(make_view(DRIFT_SCRAPES))
    _, stream, learner, _ = console.export_text().splitlines()
    assert stream.split() == ["[red]shop", "·▼···"]
    assert learner.split() == ["dwm", "█▁!▅█", "100%", "76.0%", "1"]
    assert stream.index("▼") == learner.index("▁")


def test_plain_lines_give_recent_accuracy_and_events():
    assert make_view(DRIFT_SCRAPES[:3], "a").format_lines(1, 2) == [
        "   1 s  a  dwm  50%  <- true drift  alert: dwm"
    ]
    assert make_view(DRIFT_SCRAPES, "a").format_lines(2, 2) == ["   2 s  a  dwm  90%"]


def test_scenario_completes_without_java(tmp_path):
    phases = "phase = [{ seconds = 1.5 }, { seconds = 1, concept = 1 }]"
    scenario = write_scenario(tmp_path, f'[[feed]]\nstream = "stagger"\nrate = 1000\n{phases}', "shop.toml")
    # The demo's worker must ignore DRIFTWAKE_* variables.
    result = run_driftwake(
        "demo", scenario, "--learner", "nb", env=WITHOUT_JAVA | {"DRIFTWAKE_LABEL_FIELD": "fraud"}
    )
    assert re.search(r"Broker: .*in-memory.*Java", result.stderr)
    assert re.search(r"Metrics: http://127.0.0.1:\d+/metrics", result.stderr)
    assert re.search(r"shop +nb +2,500 +[78]\d\.\d% +1 +1\b", result.stdout)


@pytest.mark.parametrize(
    ("stop_signal", "has_java"),
    [(signal.SIGINT, False), (signal.SIGKILL, True)],
    ids=["ctrl-c", "kill-on-apache-kafka"],
)
def test_child_processes_exit_with_the_demo(stop_signal, has_java, tmp_path):
    if has_java:
        create_local_broker()  # skips the test if Apache Kafka is unavailable
    environment = (os.environ if has_java else WITHOUT_JAVA) | {"TMPDIR": str(tmp_path)}
    command = [*DRIFTWAKE, "demo", "--learner", "nb", "--duration", "200"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as demo:
        try:
            assert any(re.search(r"sine1g +nb +\d+%", line) for line in demo.stdout)
            children = psutil.Process(demo.pid).children(recursive=True)
            assert any(child.name() == "java" for child in children) == has_java
        finally:
            demo.send_signal(stop_signal)
        output = demo.communicate()[0]
    assert children
    wait_until(lambda: not any(map(is_alive, children)))
    if stop_signal == signal.SIGINT:
        assert demo.returncode == 0 and "true drifts" in output
        assert not list(tmp_path.iterdir())


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
