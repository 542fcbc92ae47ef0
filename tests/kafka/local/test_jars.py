import io
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from driftwake.kafka.local.jars import fetch_jars

POM = b"<project><groupId>g</groupId><artifactId>a</artifactId><version>1</version></project>"


class MavenRepositoryHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = {"pom": POM, "jar": self.server.jar}.get(self.path.rpartition(".")[2])
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        if body:
            self.wfile.write(body[: self.server.truncated_size])

    def log_message(self, *_):
        pass


@pytest.fixture
def repository(tmp_path, monkeypatch):
    with zipfile.ZipFile(jar := io.BytesIO(), "w") as archive:
        archive.writestr("data", bytes(100_000))
    with ThreadingHTTPServer(("127.0.0.1", 0), MavenRepositoryHandler) as server:
        server.jar, server.truncated_size = jar.getvalue(), None
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr("jgo.maven._core.DEFAULT_REMOTE_REPOS", {"central": address})
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_truncated_download_is_not_cached(repository):
    repository.truncated_size = 50_000
    with pytest.raises(OSError, match="IncompleteRead"):
        fetch_jars("g:a:1")
    repository.truncated_size = None
    assert [jar.read_bytes() for jar in fetch_jars("g:a:1")] == [repository.jar]


def test_concurrent_callers_get_complete_jars(repository):
    with ThreadPoolExecutor(4) as pool:
        fetched = list(pool.map(lambda _: [jar.read_bytes() for jar in fetch_jars("g:a:1")], range(4)))
    assert fetched == [[repository.jar]] * 4
