"""The errors that stop a worker or remove one of its tasks."""

from driftwake.core.errors import DriftwakeError


class CheckpointError(DriftwakeError):
    """Continuing would lose or corrupt learned state. The message names a remedy."""


class UnreadableCheckpointError(DriftwakeError):
    """A checkpoint is corrupt, or has a newer format."""


class OutOfRangeError(DriftwakeError):
    """Retention removed records that the group had not read."""

    def __init__(self, topic: str, partition: int, offset: int, earliest: int) -> None:
        super().__init__(
            f"in partition {partition} of topic {topic}, "
            f"offsets {offset} to {earliest - 1} were removed before they were learned"
        )


class LogTruncatedError(DriftwakeError):
    """A log lost records that the group had read, so their offsets now belong to other records, or will."""

    def __init__(self, topic: str, partition: int, offset: int, truncation_offset: int | None = None) -> None:
        self.resume_offset = offset if truncation_offset is None else truncation_offset
        location = "an unknown offset" if truncation_offset is None else f"offset {truncation_offset}"
        super().__init__(
            f"in partition {partition} of topic {topic}, the log was truncated at {location} after the group "
            f"had read up to offset {offset}, as by an unclean leader election or a restored backup"
        )


class TaskFencedError(DriftwakeError):
    """Another worker owns the partition, or a transaction's outcome is unknown. Restoring again is safe."""


class StalledError(DriftwakeError):
    """The worker has made no progress for `--stall-seconds`."""
