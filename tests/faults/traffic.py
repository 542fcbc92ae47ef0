"""Publishes keyed SEA streams while faults are injected."""

import json
import threading
from collections import Counter

from confluent_kafka import Producer

from driftwake.serialization.json.writer import encode_records
from driftwake.streams.sources import open_source

SOURCE = "sea"
MAX_RECORD_COUNT = 10**9


class TrafficProducer(threading.Thread):
    """Key N carries seed N, on partition N modulo the partitions."""

    def __init__(self, connection, topic, partitions, keys, rate):
        super().__init__(daemon=True)
        self._connection, self._topic, self._partitions = connection, topic, partitions
        size = max(1, rate // keys // 10)
        self._streams = [
            open_source(SOURCE, seed=seed, count=MAX_RECORD_COUNT).read_batches(size) for seed in range(keys)
        ]
        self._producer = Producer(
            connection.get_confluent_config()
            | {"enable.idempotence": True, "linger.ms": 20, "queue.buffering.max.messages": 0}
        )
        self._stop_event = threading.Event()
        self._failures = []
        self.sent_counts = Counter()

    @property
    def is_healthy(self):
        return self._stop_event.is_set() or (self.is_alive() and len(self._producer) < 50_000)

    def run(self):
        while not self._stop_event.wait(0.1):
            self.publish_burst()

    def publish_burst(self):
        for key, stream in enumerate(self._streams):
            for message in encode_records(next(stream)):
                self._producer.produce(
                    self._topic, message, str(key), key % self._partitions, self._record_failure
                )
                self.sent_counts[key] += 1
        self._producer.poll(0)

    def stop(self):
        self._stop_event.set()
        self.join()
        assert self._producer.flush(120) == 0
        assert not self._failures, self._failures

    def publish_aborted_records(self):
        """Publish a record that would corrupt each model, in a transaction that is then aborted."""
        producer = Producer(
            self._connection.get_confluent_config() | {"transactional.id": f"{self._topic}-aborts"}
        )
        producer.init_transactions(120)
        producer.begin_transaction()
        message = json.dumps({"features": {"x0": 1e6}, "label": "aborted"})
        for key in range(len(self._streams)):
            producer.produce(self._topic, message, str(key), key % self._partitions)
        assert producer.flush(120) == 0
        producer.abort_transaction(120)

    def _record_failure(self, error, _):
        if error:
            self._failures.append(error)
