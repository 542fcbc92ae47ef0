"""Reads sources for callers that have no label join, and so need each label in its record."""

from collections.abc import Iterator

from driftwake.core.errors import InputError
from driftwake.records.batch import Batch
from driftwake.serialization.row_kinds import mark_label_rows
from driftwake.streams import DataFile, Source


def read_complete_records(source: Source, batch_size: int) -> Iterator[Batch]:
    layout = source.layout if isinstance(source, DataFile) else None
    for batch in mark_label_rows(source.read_batches(batch_size), layout):
        if batch.label_only is not None and batch.label_only.any():
            raise InputError(
                f"{source.name} has labels in messages of their own, which only evaluate and worker can join"
            )
        yield batch
