"""The Compose and Kubernetes files, read by their own tools. No container is started."""

import json
import re
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from driftwake.kafka.local.broker import find_free_port
from driftwake.kafka.local.java import KAFKA_COORDINATES
from driftwake.streams import open_sources
from tests.support.command import run_driftwake
from tests.support.kafka import create_local_broker, read_messages
from tests.support.prometheus import DEPLOY, run_program


@pytest.fixture(scope="module")
def services():
    return json.loads(run_program("docker-compose", "config", "--format", "json", cwd=DEPLOY))["services"]


def test_compose_mounts_files_that_exist_and_publishes_on_loopback(services):
    volumes = [volume for service in services.values() for volume in service["volumes"]]
    mounts = [volume for volume in volumes if volume["type"] == "bind"]
    assert mounts and all(Path(mount["source"]).exists() and mount["read_only"] for mount in mounts)
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert not {"ports", "container_name"} & services["worker"].keys()  # either would prevent --scale


def test_prometheus_and_grafana_configs_match_the_services(services):
    config = yaml.safe_load((DEPLOY / "prometheus.yml").read_text())
    (discovery,) = config["scrape_configs"][0]["dns_sd_configs"]
    assert discovery["names"] == ["worker"]
    assert f"DRIFTWAKE_METRICS_PORT={discovery['port']}" in (DEPLOY / "Dockerfile").read_text()
    (source,) = yaml.safe_load((DEPLOY / "grafana/datasource.yml").read_text())["datasources"]
    assert source["jsonData"]["timeInterval"] == config["global"]["scrape_interval"]
    mounts = {mount["target"]: Path(mount["source"]) for mount in services["grafana"]["volumes"]}
    (provider,) = yaml.safe_load((DEPLOY / "grafana/dashboards.yml").read_text())["providers"]
    home_path = services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    directory, _, file_name = home_path.rpartition("/")
    assert directory == provider["options"]["path"]
    assert json.loads((mounts[directory] / file_name).read_text())["uid"] == "driftwake-drift"
    run_program("promtool", "check", "config", "--syntax-only", DEPLOY / "prometheus.yml")


def test_kafka_starts_with_compose_settings_and_accepts_the_scenario(services):
    assert f":{services['kafka']['image'].partition(':')[2]}+" in KAFKA_COORDINATES
    broker = create_local_broker()
    ports = {"9092": broker.port, "19092": find_free_port(), "9093": find_free_port()}
    settings = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): re.sub(
            r"(?<=[/@])[\w.]*:(\d+)", lambda match: f"127.0.0.1:{ports[match[1]]}", value
        )
        for name, value in services["kafka"]["environment"].items()
    }
    broker.config = settings | {"log.dirs": broker.config["log.dirs"]}
    scenario = str(DEPLOY / "scenario.toml")
    command = [argument.replace("/scenario.toml", scenario) for argument in services["feeds"]["command"]]
    with broker:
        run_driftwake(*command, "--kafka", f"127.0.0.1:{ports['19092']}", "--topic", "events", "--count", 10)
        keys = {message.key().decode() for message in read_messages(broker.address, "events")}
    assert keys == {feed.name for feed in open_sources(scenario)}


def test_kustomize_base_matches_the_kubernetes_schema():
    manifests = list(yaml.safe_load_all(run_program("kubectl", "kustomize", DEPLOY / "kubernetes")))
    assert [manifest["kind"] for manifest in manifests] == ["ConfigMap", "Service", "Deployment"]
    for manifest in manifests:
        kubernetes_validate.validate(manifest, "1.37", strict=True)
    help_text = "".join(run_driftwake("worker", "--help").stdout.split())
    assert all(f"envvar:{name};" in help_text for name in manifests[0]["data"])
