"""A checkpoint as records of a compacted topic.

| Key         | Value                                                                    |
|-------------|--------------------------------------------------------------------------|
| `head`      | JSON: the format's version, the position, and a checksum over all chunks |
| `N:NAME`    | Chunk N of the entry NAME                                                |
| `barrier`   | The record up to which a new owner reads                                 |

The checksum is a sum, so a checkpoint writes only the changed entries and still covers all of them.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple, Self

import msgspec

from driftwake.kafka.log_position import LogPosition
from driftwake.kafka.topic_admin import Topic
from driftwake.worker.errors import UnreadableCheckpointError

VERSION = 2
CHUNK_BYTES = 512 << 10  # well under Kafka's default limit of 1 MB per message
HEADER_KEY, BARRIER_KEY = b"head", b"barrier"

ChangelogRecord = tuple[bytes, bytes | None]


class CheckpointPosition(msgspec.Struct, frozen=True, omit_defaults=True):
    """Stored as JSON, which the checksum covers. Defaults are omitted, because format 1 lacks them."""

    topic: str
    topic_id: str
    partitions: int
    next_offset: Annotated[int, msgspec.Meta(ge=0)]
    leader_epoch: int | None = None  # these two describe the record before `next_offset`
    record_checksum: int | None = None

    @classmethod
    def from_topic(cls, topic: Topic) -> Self:
        return cls(topic.name, topic.id, topic.partition_count, 0)

    @property
    def log_position(self) -> LogPosition:
        return LogPosition(self.next_offset, self.leader_epoch, self.record_checksum)

    def move_to(self, position: LogPosition) -> Self:
        return type(self)(self.topic, self.topic_id, self.partitions, *msgspec.structs.astuple(position))


class _FormatVersion(msgspec.Struct):
    version: int


class _CheckpointHeader(_FormatVersion):
    position: CheckpointPosition
    checksum: int


class _EntryInfo(NamedTuple):
    chunk_count: int = 0
    size: int = 0
    checksum: int = 0


class ChangelogIndex:
    """The size and checksum of each entry in the changelog."""

    def __init__(self) -> None:
        self._entries: dict[str, _EntryInfo] = {}
        self.byte_count = self._checksum = 0

    def encode_changes(
        self, position: CheckpointPosition, changes: Mapping[str, bytes | None]
    ) -> Iterator[ChangelogRecord]:
        """Update the index, and yield the records that apply `changes` to the changelog."""
        for name, entry in changes.items():
            old, new = self.update_entry(name, entry)
            for chunk_index in range(max(old.chunk_count, new.chunk_count)):
                chunk = (entry or b"")[chunk_index * CHUNK_BYTES : (chunk_index + 1) * CHUNK_BYTES]
                yield f"{chunk_index}:{name}".encode(), chunk if chunk_index < new.chunk_count else None
        header = _CheckpointHeader(VERSION, position, self.compute_checksum(position))
        yield HEADER_KEY, msgspec.json.encode(header)

    def update_entry(self, name: str, entry: bytes | None) -> tuple[_EntryInfo, _EntryInfo]:
        old, new = self._entries.pop(name, _EntryInfo()), _EntryInfo()
        if entry is not None:
            chunk_count = max(1, -(-len(entry) // CHUNK_BYTES))
            checksum = zlib.crc32(entry, zlib.crc32(f"{len(name)}:{name}".encode()))
            new = self._entries[name] = _EntryInfo(chunk_count, len(entry), checksum)
        self.byte_count += new.size - old.size
        self._checksum += new.checksum - old.checksum
        return old, new

    def compute_checksum(self, position: CheckpointPosition) -> int:
        return self._checksum + zlib.crc32(msgspec.json.encode(position))


@dataclass
class Checkpoint:
    position: CheckpointPosition | None = None  # None if nothing was ever saved
    entries: dict[str, bytes] = field(default_factory=dict)
    index: ChangelogIndex = field(default_factory=ChangelogIndex)
    is_erased: bool = False  # by `recover`, which leaves an empty header


def assemble_checkpoint(records: dict[bytes, bytes]) -> Checkpoint:
    """Build a checkpoint from the latest record of each key. Removes them from `records` to save memory."""
    keys = records.keys() - {HEADER_KEY, BARRIER_KEY}
    if not records.get(HEADER_KEY):
        if keys:
            raise UnreadableCheckpointError("it is damaged: its header record is missing")
        return Checkpoint(is_erased=HEADER_KEY in records)
    try:
        version = msgspec.json.decode(records[HEADER_KEY], type=_FormatVersion).version
        if version > VERSION:
            raise UnreadableCheckpointError(f"format {version} exceeds {VERSION}: it needs a newer driftwake")
        header = msgspec.json.decode(records[HEADER_KEY], type=_CheckpointHeader)
        chunks: dict[str, dict[int, bytes]] = defaultdict(dict)
        for key in keys:
            chunk_index, name = key.decode().split(":", 1)
            chunks[name][int(chunk_index)] = records.pop(key)
        entries = {name: b"".join(map(chunks[name].pop, range(len(chunks[name])))) for name in sorted(chunks)}
    except ValueError, KeyError, RecursionError:
        raise UnreadableCheckpointError("it is damaged: a record is malformed or missing") from None
    index = ChangelogIndex()
    for name, entry in entries.items():
        index.update_entry(name, entry)
    if index.compute_checksum(header.position) != header.checksum:
        raise UnreadableCheckpointError("it is damaged: its checksum does not match")
    return Checkpoint(header.position, entries, index)
