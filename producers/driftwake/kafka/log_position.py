"""A position in a partition's log, with enough of the preceding record to detect that it was replaced.

A log that is truncated reuses offsets for other records, so an offset alone does not identify a position.
"""

import zlib
from typing import Self

import msgspec

from driftwake.records.messages import Messages


class LogPosition(msgspec.Struct, frozen=True, array_like=True):
    """The next offset to read. The other fields describe the record at `offset - 1`, and are None if unknown.

    The field order and the checksum are stored in checkpoints and repartition messages.
    """

    offset: int
    leader_epoch: int | None = None
    checksum: int | None = None

    @classmethod
    def from_messages(cls, messages: Messages, offset: int, leader_epoch: int | None, row: int = -1) -> Self:
        """`row` is the last message before `offset`. Compaction may have removed the one at `offset - 1`."""
        if not messages or messages.offsets[row] != offset - 1:
            return cls(offset, leader_epoch)
        # The batch's own CRC is not used, because compaction rewrites batches around the records it retains.
        key, value = messages.keys[row] or b"", messages.values[row] or b""
        prefix = b"%d:%d:%b" % (messages.times[row], len(key), key)
        return cls(offset, leader_epoch, zlib.crc32(value, zlib.crc32(prefix)))
