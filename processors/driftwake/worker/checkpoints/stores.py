"""Models and source offsets as checkpoint entries."""

from collections.abc import Iterator, Mapping

from driftwake.models.model import Model
from driftwake.models.snapshots.snapshot import SnapshotError
from driftwake.pipeline.stores import MODEL_PREFIX, load_snapshots, select_entries
from driftwake.worker.checkpoints.checkpoint_errors import build_topic_mismatch_error
from driftwake.worker.errors import UnreadableCheckpointError
from driftwake.worker.repartition.message_format import decode_source_offsets, encode_source_offsets
from driftwake.worker.repartition.source_batch import SourceOffsets

SOURCE_OFFSETS_KEY = "marks"


def load_models(entries: Mapping[str, bytes]) -> Iterator[tuple[str, Model]]:
    try:
        yield from load_snapshots(select_entries(entries, MODEL_PREFIX))
    except SnapshotError as error:
        raise UnreadableCheckpointError(str(error)) from None


def dump_source_offsets(offsets: SourceOffsets, key: str = SOURCE_OFFSETS_KEY) -> dict[str, bytes]:
    return {key: encode_source_offsets(offsets)} if offsets else {}


def load_source_offsets(entries: Mapping[str, bytes], key: str = SOURCE_OFFSETS_KEY) -> SourceOffsets:
    return decode_source_offsets(entries[key]) if key in entries else {}


class SourceOffsetStore:
    """The `StateStore` of the processed offset in each source partition. Empty without repartitioning."""

    def __init__(self, group: str, topic: str) -> None:
        self._group, self._topic = group, topic
        self.offsets: SourceOffsets = {}

    def restore_entries(self, entries: Mapping[str, bytes]) -> None:
        self.offsets = load_source_offsets(entries, key="")
        saved_topics = sorted({source.topic for source in self.offsets})
        if saved_topics and self._topic not in saved_topics:
            raise build_topic_mismatch_error(self._group, " and ".join(saved_topics), self._topic)

    def drain_changes(self) -> dict[str, bytes]:
        return dump_source_offsets(self.offsets, key="")
