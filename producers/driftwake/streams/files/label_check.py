"""Raises InputError for a file whose label or prediction column does not hold classes."""

from collections.abc import Iterator

import numpy as np

from driftwake.core.errors import InputError
from driftwake.records.batch import MAX_BATCH_CELLS, Batch
from driftwake.serialization.class_sample import SAMPLE_SIZE, ClassSample
from driftwake.streams.files.table_schema import FileContent

_MIN_CONSTANT_RECORDS = 10


class LabelCheck:
    """If `is_guessed`, the label was chosen by position alone, so a constant label is an error too."""

    def __init__(self, source: str, content: FileContent, *, is_guessed: bool) -> None:
        self._source, self._content = source, content
        self.may_be_constant = is_guessed  # a rare class or a sorted file can disprove it at the last record

    def check_batches(self, *, read_ahead: bool) -> Iterator[Batch]:
        """Yield the file's batches. With `read_ahead`, a small file fails before its first batch."""
        buffered: list[Batch] = []
        labels: set[str | None] = set()
        sample = ClassSample(self._content.layout, self._content.nominal)
        record_count = cell_count = 0
        for batch in self._content.batches:
            record_count += len(batch)
            if sample.add_batch(batch) and (problem := sample.find_problem()):
                raise InputError(f"{self._source}: {problem}")
            if self.may_be_constant:
                names = [*batch.labels.names, None]
                labels.update(names[code] for code in np.unique(batch.labels.codes)[:2].tolist())
                self.may_be_constant = len(labels) < 2
            buffered.append(batch)
            cell_count += len(batch) * (1 + len(batch.numeric) + len(batch.nominal))
            is_undecided = self.may_be_constant or record_count < SAMPLE_SIZE
            if not (read_ahead and is_undecided and cell_count < MAX_BATCH_CELLS):
                yield from buffered
                buffered.clear()
        if problem := sample.find_problem(is_final=True):
            raise InputError(f"{self._source}: {problem}")
        if self.may_be_constant and record_count >= _MIN_CONSTANT_RECORDS:
            (label,) = labels
            raise InputError(
                f"{self._source}: the last column, {self._content.layout.label!r}, is "
                f"{repr(label) if label else 'empty'} in all {record_count:,} records; "
                "name the label with --label-field"
            )
        yield from buffered
