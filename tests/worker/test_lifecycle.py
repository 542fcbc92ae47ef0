"""Checkpoints and the watchdog, with a stub processor that stores every message."""

import sys
from pathlib import Path

import pytest

from tests.support.kafka import send_messages
from tests.support.workers import read_checkpoints


@pytest.fixture
def start_relay(spawn, kafka, topic):
    command = [sys.executable, "-m", "tests.support.relay", kafka, topic]
    return lambda *options: spawn([*command, *options], cwd=Path(__file__).parents[2])


def read_entries(kafka, group):
    checkpoints = read_checkpoints(kafka, group)
    return {key: entry for checkpoint in checkpoints for key, entry in checkpoint.entries.items()}


def test_large_entries_have_each_message_exactly_once_after_sigkill(kafka, topic, start_relay):
    messages = [(b"%d" % (n % 5), b"%099d," % n) for n in range(60_000)]
    expected = {str(key): b"".join(value for _, value in messages[key::5]) for key in range(5)}
    assert all(len(entry) > 1 << 20 for entry in expected.values())
    send_messages(kafka, topic, messages[:20_000], partition_count=3)
    worker = start_relay()
    worker.wait_until(lambda: read_entries(kafka, topic))
    send_messages(kafka, topic, messages[20_000:40_000])
    worker.kill()
    send_messages(kafka, topic, messages[40_000:])
    worker = start_relay()
    worker.wait_until(lambda: sum(map(len, read_entries(kafka, topic).values())) >= 100 * len(messages))
    worker.stop()
    assert read_entries(kafka, topic) == expected


def test_watchdog_stops_a_worker_with_lag_and_no_progress(kafka, topic, start_relay):
    send_messages(kafka, topic, [(b"key", b"hang")])
    assert "has lag and has made no progress" in start_relay(8).wait_for_failure()
