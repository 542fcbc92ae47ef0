"""Backups of a broker's directories. Restoring one truncates the logs in it."""

import shutil
from contextlib import contextmanager

from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import ClusterError
from driftwake.worker.checkpoints.reader import ChangelogReader
from driftwake.worker.processor import LATEST
from tests.support.kafka import wait_until


def back_up_directory(directory, backup_directory):
    """Omit the preallocated indexes, which the broker rebuilds."""
    shutil.copytree(directory, backup_directory / directory.name, ignore=shutil.ignore_patterns("*index"))


def restore_directory(directory, backup_directory):
    shutil.rmtree(directory)
    shutil.copytree(backup_directory / directory.name, directory)


@contextmanager
def stop_broker(broker, topic):
    """On exit, restart `broker` and wait until it leads partition 0 of `topic`."""

    def has_leader():
        try:
            with ChangelogReader(Connection.parse(broker.address), "tests") as reader:
                return reader.find_offset(topic, 0, LATEST) >= 0
        except ClusterError:
            return False

    broker.stop()
    yield
    broker.start()
    wait_until(has_leader)
