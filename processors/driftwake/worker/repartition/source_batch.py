"""Messages of several source partitions in one order."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import msgspec
import numpy as np

from driftwake.kafka.log_position import LogPosition
from driftwake.kernels import Ints
from driftwake.records.messages import Messages, concatenate_messages


class SourcePartition(msgspec.Struct, frozen=True, array_like=True):
    """One partition of a topic that the group learns from. The field order is stored."""

    topic: str
    topic_id: str | None
    partition: int


type SourceOffsets = dict[SourcePartition, LogPosition]  # the position of each partition's next record


@dataclass(frozen=True, slots=True)
class SourceBatch:
    messages: Messages  # with their offsets and timestamps in the source partitions
    sources: Sequence[SourcePartition]
    source_indexes: Ints  # each message's index in `sources`

    @classmethod
    def from_messages(cls, messages: Messages, source: SourcePartition | None = None) -> SourceBatch:
        source = source or SourcePartition(messages.topic, None, messages.partition)
        return cls(messages, [source], np.zeros(len(messages), int))

    def __len__(self) -> int:
        return len(self.messages)

    def select_rows(self, rows: Ints) -> SourceBatch:
        return SourceBatch(self.messages[rows], self.sources, self.source_indexes[rows])

    def get_partitions(self) -> Ints:
        return np.array([source.partition for source in self.sources], np.int64)[self.source_indexes]

    def get_location(self, row: int) -> dict[str, str | int]:
        source, offset = self.sources[self.source_indexes[row]], int(self.messages.offsets[row])
        return {"topic": source.topic, "partition": source.partition, "offset": offset}


def concatenate_batches(batches: Sequence[SourceBatch]) -> SourceBatch:
    if len(batches) == 1:
        return batches[0]
    sources = [source for batch in batches for source in batch.sources]
    starts = accumulate((len(batch.sources) for batch in batches), initial=0)
    indexes = [batch.source_indexes + start for batch, start in zip(batches, starts, strict=False)]
    messages = concatenate_messages([batch.messages for batch in batches])
    return SourceBatch(messages, sources, np.concatenate(indexes))
