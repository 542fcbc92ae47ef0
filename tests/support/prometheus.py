"""A real Prometheus with the deployment's own configuration, and the programs that check deployment files."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml

from driftwake.kafka.local.broker import find_free_port
from tests.support.command import run_driftwake
from tests.support.kafka import wait_until
from tests.support.metrics import fetch_page

DEPLOY = Path(__file__).parents[2] / "deploy"


def require_program(name):
    """Return the path of the program `name`. If it is missing, skip the test, or fail it in CI."""
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    return path


def run_program(name, *arguments, **options):
    result = subprocess.run([require_program(name), *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Prometheus:
    def __init__(self, address):
        self.address = address

    def call_api(self, path, **parameters):
        status, body = fetch_page(self.address, f"/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, body
        return json.loads(body)["data"]

    def query_instant(self, expression):
        """Return the current labels and value of each series."""
        return [
            (series["metric"], float(series["value"][1]))
            for series in self.call_api("query", query=expression)["result"]
        ]

    def query_range(self, expression, start, end):
        """Return all values of all series from `start` to `end`."""
        result = self.call_api("query_range", query=expression, start=start, end=end, step=1)["result"]
        return [float(value) for series in result for _, value in series["values"]]

    def is_ready(self):
        with suppress(OSError):
            return fetch_page(self.address, "/-/ready")[0] == 200


@contextmanager
def run_prometheus(directory, jobs, interval=None):
    """`jobs` (addresses by job) replaces DNS discovery. `interval` overrides the global intervals."""
    run_driftwake("monitoring", "--out", directory)
    config = yaml.safe_load((DEPLOY / "prometheus.yml").read_text())
    if interval:
        config["global"] = dict.fromkeys(config["global"], interval)
    (scrape_config,) = config["scrape_configs"]
    del scrape_config["dns_sd_configs"]
    config["scrape_configs"] = [
        scrape_config | {"job_name": job, "static_configs": [{"targets": targets}]}
        for job, targets in jobs.items()
    ]
    (directory / "prometheus.yml").write_text(yaml.safe_dump(config))
    server = Prometheus(f"127.0.0.1:{find_free_port()}")
    command = [require_program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with (directory / "prometheus.log").open("w") as log:
        process = subprocess.Popen(
            [*command, f"--web.listen-address={server.address}"], cwd=directory, stderr=log
        )
    try:
        wait_until(lambda: process.poll() is not None or server.is_ready())
        assert process.poll() is None, (directory / "prometheus.log").read_text()
        yield server
    finally:
        process.kill()
        process.wait()
