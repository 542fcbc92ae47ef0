"""The `Processor` interface and the `Topology` that connects a processor to topics.

Neither depends on Faust or on the changelog, so processors are tested without a broker.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from driftwake.kafka.topic_admin import Topic
from driftwake.records.messages import Messages
lazy from driftwake.worker.status import ProcessorStatus

EARLIEST, LATEST = -2, -1  # the timestamps with which Kafka selects the start and the end of a log

type Headers = list[tuple[str, str | bytes | None]]


@dataclass(frozen=True, slots=True)
class OutputBatch:
    """Messages for one topic, as columns of equal length. They are delivered at least once."""

    topic: str
    values: Sequence[bytes | None]
    keys: Sequence[bytes | None] | None = None
    partition: int | None = None  # None partitions by key, as the Java producer does
    times: Sequence[int] | None = None  # milliseconds since the epoch; None is the current time
    headers: Sequence[Headers] | None = None


class Processor(Protocol):
    """The state of one partition. It must depend only on the messages, not on batch boundaries."""

    def restore_entries(self, entries: Mapping[str, bytes]) -> None:
        """Called once, first, with the last checkpoint (empty if none). Raise if `entries` are unusable."""

    def decode_messages(self, messages: Messages) -> Any:
        """Called on the event loop, concurrently with the methods below: share no mutable state with them."""

    def process_decoded(self, decoded: Any) -> Sequence[OutputBatch]:
        """Called on the step thread, in order. After an exception the worker stops without saving it."""

    def drain_changes(self) -> Mapping[str, bytes | None]:
        """Return the entries, of any size, that changed since the last call. None deletes an entry."""

    def get_status(self) -> ProcessorStatus:
        """Called on the step thread between two batches, like `drain_changes`."""


@dataclass(frozen=True)
class Topology:
    """The topics that a group reads and writes. All workers of a group must have the same topology."""

    source_topic: Topic  # each partition has one `Processor` and one checkpoint
    create_processor: Callable[[int], Processor]  # called with the partition index
    outputs: Mapping[str, int] = field(default_factory=dict)  # the partition count, if a topic is created
    start_time: int = EARLIEST  # of a partition without a checkpoint: EARLIEST, LATEST or a timestamp
    # Called with each partition's entries before joining the group. Raises if the options conflict with them.
    check_entries: Callable[[Mapping[str, bytes]], None] | None = None
    skip_lost: bool = False  # skip records that Kafka has deleted or truncated
    # Called with the TaskManager. Writes `source_topic` and delivers locally. A failure stops the worker.
    run_repartitioner: Callable[[Any], Awaitable[None]] | None = None
