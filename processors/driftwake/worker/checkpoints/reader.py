"""Reads changelogs and offsets, without joining the group."""

from contextlib import AbstractContextManager

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import ClusterError
from driftwake.kafka.topic_admin import REQUEST_TIMEOUT_SECONDS, translate_kafka_errors, wait_for_broker
from driftwake.worker.checkpoints.format import ChangelogRecord, Checkpoint, assemble_checkpoint
from driftwake.worker.processor import LATEST


class ChangelogReader(AbstractContextManager["ChangelogReader"]):
    def __init__(self, connection: Connection, group: str) -> None:
        self._group = group
        self._consumer = Consumer(
            connection.get_confluent_config()
            | {
                "group.id": group,
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "isolation.level": "read_committed",
                "auto.offset.reset": "earliest",
                "fetch.wait.max.ms": 10,
                "fetch.queue.backoff.ms": 5,
                "fetch.error.backoff.ms": 50,
                "queued.max.messages.kbytes": 8 << 10,
            }
        )

    def __exit__(self, *_: object) -> None:
        self._consumer.close()

    def read_checkpoint(self, changelog: str, partition: int) -> Checkpoint:
        return assemble_checkpoint(self.read_latest_records(changelog, partition))

    def read_latest_records(
        self, changelog: str, partition: int, until: ChangelogRecord | None = None
    ) -> dict[bytes, bytes]:
        """Return each key's last committed value, up to the record `until` or the end of the log."""
        records: dict[bytes, bytes] = {}
        with translate_kafka_errors(f"read topic {changelog}", required_operation="Read"):
            wait_for_broker(self._consumer, changelog)
            self._consumer.assign([TopicPartition(changelog, partition, OFFSET_BEGINNING)])
            while (message := self._consumer.poll(REQUEST_TIMEOUT_SECONDS)) is not None:
                error, key, value = message.error(), message.key() or b"", message.value()
                if error:
                    if error.code() != KafkaError._PARTITION_EOF:
                        raise KafkaException(error)
                    if until is None:
                        return records
                elif (key, value) == until:
                    return records
                elif value is None:
                    records.pop(key, None)
                else:
                    records[key] = value
        raise ClusterError(f"cannot read topic {changelog}: no response for {REQUEST_TIMEOUT_SECONDS:.0f} s")

    def find_offset(self, topic: str, partition: int, timestamp: int) -> int:
        """Return the first offset at or after `timestamp`, which may also be EARLIEST or LATEST."""
        with translate_kafka_errors(f"read the offsets of topic {topic}", required_operation="Describe"):
            query = TopicPartition(topic, partition, timestamp)
            (result,) = self._consumer.offsets_for_times([query], REQUEST_TIMEOUT_SECONDS)
            if result.error:
                raise KafkaException(result.error)
        return result.offset if result.offset >= 0 else self.find_offset(topic, partition, LATEST)

    def has_committed_offset(self, topic: str, partition: int) -> bool:
        with translate_kafka_errors(
            f"read the offsets of group {self._group}", required_operation="Describe"
        ):
            (result,) = self._consumer.committed([TopicPartition(topic, partition)], REQUEST_TIMEOUT_SECONDS)
        return result.offset >= 0
