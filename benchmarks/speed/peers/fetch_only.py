"""The upper bound on a worker's throughput: it fetches, verifies and unpacks messages, but decodes none."""

import sys

from benchmarks.speed.peers.river_eddm import start_reporting, totals
from driftwake.kafka.connection import Connection
from driftwake.kafka.topic_admin import TopicAdmin
from driftwake.worker.lifecycle import run_topology
from driftwake.worker.process import configure_process
from driftwake.worker.processor import Topology
from driftwake.worker.tasks.health import WorkerHealth


class NoOpProcessor:
    def restore_entries(self, entries):
        pass

    def decode_messages(self, messages):
        return len(messages)

    def process_decoded(self, message_count):
        totals[0] += message_count
        return []

    def drain_changes(self):
        return {}


kafka, topic, group = sys.argv[1:]
connection = Connection.parse(kafka)
admin = TopicAdmin(connection)
configure_process()
start_reporting()
topology = Topology(admin.require_topic(topic), lambda _: NoOpProcessor())
run_topology(connection, admin, group, topology, WorkerHealth(180), 1.0)
