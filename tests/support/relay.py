"""A worker with a stub processor, to test the runtime alone: `python -m tests.support.relay KAFKA TOPIC`.

It appends each message to its key's entry, so the entries reveal lost, duplicated and reordered messages.
The value `hang` blocks the step thread.
"""

import sys
import threading

from driftwake.kafka.connection import Connection
from driftwake.kafka.topic_admin import TopicAdmin
from driftwake.worker.lifecycle import run_topology
from driftwake.worker.process import configure_process
from driftwake.worker.processor import Topology
from driftwake.worker.tasks.health import WorkerHealth


class AppendProcessor:
    def restore_entries(self, entries):
        self.entries, self.changed = {key: bytearray(entry) for key, entry in entries.items()}, set()

    def decode_messages(self, messages):
        return messages

    def process_decoded(self, messages):
        for key, value in zip(messages.keys, messages.values, strict=True):
            if value == b"hang":
                threading.Event().wait()
            self.entries.setdefault(key.decode(), bytearray()).extend(value)
            self.changed.add(key.decode())
        return []

    def drain_changes(self):
        changed, self.changed = self.changed, set()
        return {key: bytes(self.entries[key]) for key in changed}


def main(kafka, topic, stall_seconds="180"):
    configure_process()
    connection = Connection.parse(kafka)
    topics = TopicAdmin(connection)
    topology = Topology(topics.require_topic(topic), lambda _: AppendProcessor())
    run_topology(connection, topics, topic, topology, WorkerHealth(float(stall_seconds)), 0.2)


if __name__ == "__main__":
    main(*sys.argv[1:])
