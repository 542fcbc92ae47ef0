"""The same faults on a group whose labels come late, on a second topic that is partitioned differently."""

import json
from collections import deque

from driftwake.kafka.topic_admin import TopicAdmin
from tests.faults.group import GROUP, PARTITIONS, TOPIC, FaultInjector
from tests.faults.traffic import TrafficProducer
from tests.support.kafka import read_messages, wait_until
from tests.support.workers import count_learned_labels, read_status

LABELS, PREDICTIONS = "faults-labels", "faults-predictions"
KEY_COUNT, BURST_SIZE, DELAY_BURSTS = 4, 40, 20


class LateLabelProducer(TrafficProducer):
    """Each label is sent twice, and every tenth also precedes its record."""

    def __init__(self, connection):
        super().__init__(connection, TOPIC, PARTITIONS, KEY_COUNT, rate=1)
        self._pending_labels = deque()
        self.labelled_count = 0

    def publish_burst(self):
        ids = range(self.sent_counts.total(), self.sent_counts.total() + BURST_SIZE)
        self._publish_labels(ids[::10])
        for index in ids:
            record = json.dumps({"id": index, "features": {"x": index % 7}})
            self._producer.produce(
                TOPIC, record, str(index % KEY_COUNT), index % PARTITIONS, self._record_failure
            )
            self.sent_counts[index % KEY_COUNT] += 1
        self._pending_labels.append(ids)
        self._publish_due_labels(DELAY_BURSTS)
        self._producer.poll(0)

    def stop(self):
        super().stop()
        self._publish_due_labels(0)
        super().stop()

    def _publish_due_labels(self, retained_burst_count):
        while len(self._pending_labels) > retained_burst_count:
            self._publish_labels([*(ids := self._pending_labels.popleft()), *ids])
            self.labelled_count += BURST_SIZE

    def _publish_labels(self, ids):
        for index in ids:
            label = json.dumps({"id": index, "label": index % 3})
            self._producer.produce(LABELS, label, str(index), on_delivery=self._record_failure)


class LateLabelFaultInjector(FaultInjector):
    options = ("--labels-topic", LABELS, "--predictions-topic", PREDICTIONS)
    checkpoint_partition_count = 1

    def __init__(self, broker, seed):
        super().__init__(broker, seed)
        TopicAdmin(self.connection).ensure_topic(LABELS, 3)
        self.traffic = LateLabelProducer(self.connection)

    def wait_until_checkpointed(self):
        labelled_count = self.traffic.labelled_count

        def is_reached():
            for worker in self.workers:
                assert worker.process.poll() is None, f"a worker exited:\n{worker.log}"
            return count_learned_labels(self.broker.address, GROUP) >= max(1, labelled_count)

        wait_until(is_reached, timeout_seconds=300, interval_seconds=0.5)

    def verify_models(self):
        """Check that every record was predicted, and that each key learned exactly its records."""
        self.traffic.stop()
        self.wait_until_checkpointed()
        while self.workers:
            self._stop_worker(self.workers.pop())
        models = read_status(self.broker.address, GROUP)
        actual = {(int(row["key"]), row["records"], row["unlabelled"]) for row in models}
        assert actual == {(key, count, 0) for key, count in self.traffic.sent_counts.items()}
        predicted = {
            json.loads(message.value())["id"] for message in read_messages(self.broker.address, PREDICTIONS)
        }
        assert predicted == set(map(str, range(self.traffic.sent_counts.total())))
        return len(models)
