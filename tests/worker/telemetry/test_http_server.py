import pytest

from driftwake.core.errors import InputError
from driftwake.worker.http.server import start_http_server
from tests.support.metrics import fetch_page


def test_probes_reflect_worker_health(start_exporter):
    exporter = start_exporter()

    def get_statuses():
        return [fetch_page(exporter.address, path)[0] for path in ("/live", "/ready", "/metrics", "/other")]

    assert get_statuses() == [200, 200, 200, 404]
    exporter.health.task_manager.is_ready = False
    assert get_statuses() == [200, 503, 200, 404]
    for _ in range(7):
        exporter.health.detect_stall(tick_seconds=1, cluster_response_count=0)
    assert get_statuses() == [503, 503, 200, 404]


def test_servers_with_default_port_get_distinct_ports(start_exporter):
    exporter = start_exporter()
    servers = [start_http_server(exporter.recorder, exporter.health, "127.0.0.1", None) for _ in range(2)]
    assert len({server.server_port for server in servers}) == 2
    for server in servers:
        server.shutdown()
        server.server_close()


def test_explicit_port_in_use_is_an_error(start_exporter):
    exporter = start_exporter()
    with pytest.raises(InputError, match=rf"port {exporter.server.server_port}: .*--metrics-port"):
        start_http_server(exporter.recorder, exporter.health, "127.0.0.1", exporter.server.server_port)
