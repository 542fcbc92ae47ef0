"""Writes one partition's checkpoints in Kafka transactions."""

import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice

from confluent_kafka import KafkaException

from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import ClusterError
from driftwake.kafka.topic_admin import REQUEST_TIMEOUT_SECONDS, wait_for_broker
from driftwake.worker.checkpoints.format import (
    BARRIER_KEY,
    HEADER_KEY,
    ChangelogIndex,
    ChangelogRecord,
    Checkpoint,
    CheckpointPosition,
    assemble_checkpoint,
)
from driftwake.worker.checkpoints.reader import ChangelogReader
from driftwake.worker.errors import TaskFencedError, UnreadableCheckpointError
from driftwake.worker.processor import OutputBatch
from driftwake.worker.sinks.output_producer import OutputProducer

_RECORDS_PER_SEND = 16  # each record is a copy, so sending all at once would double the memory use


class CheckpointWriter:
    """Construction fences every previous owner: the broker aborts their transactions and rejects new ones.

    A writer that has raised TaskFencedError cannot be reused.
    """

    def __init__(self, connection: Connection, changelog: str, partition: int) -> None:
        self._changelog, self._partition = changelog, partition
        self._transactional_id = f"{changelog}-{partition}"
        self.index = ChangelogIndex()
        config = {"transactional.id": self._transactional_id, "retry.backoff.ms": 10}
        self._output = OutputProducer(connection, config)
        with self._translate_errors():
            wait_for_broker(self._output.producer, changelog)
            self._output.producer.init_transactions(REQUEST_TIMEOUT_SECONDS)

    def read_checkpoint(self, reader: ChangelogReader) -> Checkpoint:
        """Return the last checkpoint, which no previous owner can change and later writes update."""
        try:
            checkpoint = assemble_checkpoint(self._read_records(reader))
        except UnreadableCheckpointError:
            self.check_ownership()  # a newer owner's concurrent write is not corruption
            raise
        self.index = checkpoint.index
        return checkpoint

    def write_checkpoint(
        self,
        position: CheckpointPosition,
        changes: Mapping[str, bytes | None],
        outputs: Sequence[OutputBatch] = (),
    ) -> None:
        self._commit_transaction(self.index.encode_changes(position, changes), outputs)

    def erase_checkpoint(self, reader: ChangelogReader) -> None:
        """Leave an empty header, which distinguishes an erased checkpoint from a missing one."""
        self._commit_transaction([*((key, None) for key in self._read_records(reader)), (HEADER_KEY, b"")])

    def check_ownership(self) -> None:
        """Raise TaskFencedError if a newer writer of the partition exists."""
        self._commit_transaction([(BARRIER_KEY, b"")])

    def _read_records(self, reader: ChangelogReader) -> dict[bytes, bytes]:
        # The previous owner's last commit may not be readable yet, so read up to a barrier that follows it.
        barrier = uuid.uuid4().bytes
        self._commit_transaction([(BARRIER_KEY, barrier)])
        return reader.read_latest_records(self._changelog, self._partition, until=(BARRIER_KEY, barrier))

    def _commit_transaction(
        self, records: Iterable[ChangelogRecord], outputs: Sequence[OutputBatch] = ()
    ) -> None:
        records = iter(records)
        with self._translate_errors():
            self._output.producer.begin_transaction()
            self._output.send_outputs(outputs)
            while batch := list(islice(records, _RECORDS_PER_SEND)):
                keys, values = zip(*batch, strict=True)
                self._output.send_outputs([OutputBatch(self._changelog, values, keys, self._partition)])
            self._output.producer.commit_transaction(2 * REQUEST_TIMEOUT_SECONDS)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as exception:  # a fatal error inside a callback surfaces as SystemError
            error = exception.args[0] if isinstance(exception, KafkaException) else None
            if error and error.name() == "TRANSACTIONAL_ID_AUTHORIZATION_FAILED":
                message = f"this user lacks the Write right on transactional id {self._transactional_id}"
                raise ClusterError(message) from None
            cause = error.str() if error else exception.__cause__ or exception
            message = f"cannot write partition {self._partition} of {self._changelog}: {cause}"
            raise TaskFencedError(message) from None
