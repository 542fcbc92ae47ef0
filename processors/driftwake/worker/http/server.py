"""Serves /metrics, /live and /ready on dedicated threads."""

import errno
import logging
import socket
import threading
from collections.abc import Iterable
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, ProcessCollector, generate_latest
from prometheus_client.exposition import ThreadingWSGIServer

from driftwake.core.errors import InputError
from driftwake.worker.tasks.health import WorkerHealth
from driftwake.worker.telemetry.collector import render_metrics
from driftwake.worker.telemetry.recorder import MetricsRecorder

DEFAULT_PORTS = range(9650, 9666)

log = logging.getLogger(__name__)


def start_http_server(
    recorder: MetricsRecorder, health: WorkerHealth, host: str, port: int | None
) -> ThreadingWSGIServer:
    """If `port` is None, bind the first free port of DEFAULT_PORTS, or else an ephemeral port."""
    process_collector = ProcessCollector(registry=None)

    def handle_request(environment: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = environment["PATH_INFO"]
        if path == "/metrics":
            # No compression: it would use more CPU time than the rest of the scrape.
            body = render_metrics(recorder, health) + generate_latest(process_collector)
            start_response("200 OK", [("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)])
            return [body]
        statuses = {True: "200 OK", False: "503 Service Unavailable", None: "404 Not Found"}
        status = statuses[{"/live": health.is_live, "/ready": health.is_ready}.get(path)]
        start_response(status, [("Content-Type", "text/plain")])
        return [f"{status}\n".encode()]

    server = _bind_server(host, [*DEFAULT_PORTS, 0] if port is None else [port])
    server.set_app(handle_request)
    threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
    log.info("Metrics at http://%s:%d/metrics", f"[{host}]" if ":" in host else host, server.server_port)
    return server


class _SilentRequestHandler(WSGIRequestHandler):
    timeout = 30  # seconds, after which an idle client's thread is released

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _bind_server(host: str, ports: list[int]) -> ThreadingWSGIServer:
    class MetricsServer(ThreadingWSGIServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, request: Any, client_address: Any) -> None:
            log.debug("A request from %s failed", client_address, exc_info=True)

    try:
        return MetricsServer((host, ports[0]), _SilentRequestHandler)
    except OSError as error:
        if ports[1:] and error.errno == errno.EADDRINUSE:
            return _bind_server(host, ports[1:])
        raise InputError(
            f"cannot serve metrics on {host}, port {ports[0]}: {error.strerror}"
            " (see --metrics-host and --metrics-port)"
        ) from None
