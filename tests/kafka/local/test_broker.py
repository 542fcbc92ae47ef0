import os
import socket
import subprocess

import psutil
import pytest

from tests.support.command import DRIFTWAKE, run_driftwake
from tests.support.kafka import create_local_broker, read_messages, send_messages, wait_until


def test_data_persists_and_java_exits_with_command(tmp_path):
    create_local_broker()  # skips without Java
    command = [*DRIFTWAKE, "broker", "--port", "0", "--data", tmp_path / "dä ta"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as broker:
        try:
            send_messages(broker.stdout.readline().strip(), "persistent", [(None, b"value")])
        finally:
            broker.terminate()
    assert broker.returncode == 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as broker:
        try:
            assert [
                message.value() for message in read_messages(broker.stdout.readline().strip(), "persistent")
            ] == [b"value"]
            children = psutil.Process(broker.pid).children(recursive=True)
            assert "java" in [child.name() for child in children]
        finally:
            broker.kill()
    wait_until(lambda: all(map(has_ended, children)))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_port_in_use_error_names_port():
    create_local_broker()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert f"port {port} is not free" in run_driftwake("broker", "--port", port, expected_status=1).stderr


def test_missing_java_error_names_required_version(tmp_path):
    environment = os.environ | {"PATH": str(tmp_path), "JAVA_HOME": ""}
    assert "needs Java 25" in run_driftwake("broker", "--port", 0, expected_status=1, env=environment).stderr


@pytest.mark.parametrize(("version", "major_version"), [("24.0.2", 24), ("1.8.0_452", 8)])
def test_old_java_error_names_required_and_actual_version(tmp_path, version, major_version):
    (java := tmp_path / "java").write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
    java.chmod(0o755)
    environment = os.environ | {"PATH": str(tmp_path), "JAVA_HOME": ""}
    error = run_driftwake("broker", "--port", 0, expected_status=1, env=environment).stderr
    assert "needs Java 25" in error and f"is Java {major_version}" in error
