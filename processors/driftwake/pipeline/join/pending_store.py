"""The features of pending records, and the predictions that were made for them on receipt.

Only present values are stored, so memory use does not depend on the number of distinct field names.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count, islice, pairwise

import numpy as np

from driftwake.kernels import Ints
from driftwake.pipeline.join.ring import SEGMENT_SIZE
from driftwake.pipeline.join.segment import KEY, NOMINAL, NUMERIC, RecordSegment
from driftwake.records.batch import MISSING, Batch, DictionaryColumn
from driftwake.records.interleave import drop_unused_names

MAX_CELLS = 4_000_000  # rows x columns of a batch from `read_records`

_UNSEALED_COUNT = 2  # of the newest segments; with short label delays, a segment is dropped before sealing


class PendingRecordStore:
    """Records by sequence number. `metadata_names` names the integers that are stored with each."""

    def __init__(self, metadata_names: Sequence[str]) -> None:
        self._metadata_names = list(metadata_names)
        self._segments: dict[int, RecordSegment] = {}
        self._changed: set[int] = set()  # segment numbers, as are the keys of `_segments`
        self._saved: set[int] = set()
        self._checked_segment = -1  # the newest when `compact_segments` last counted rows

    def add_records(self, sequences: Ints, batch: Batch, metadata: Ints) -> None:
        """`sequences` must ascend, both within a call and across calls."""
        for number, span in _group_by_segment(sequences):
            if number not in self._segments:
                self._segments[number] = RecordSegment(self._metadata_names)
            self._segments[number].append_rows(sequences[span] % SEGMENT_SIZE, batch[span], metadata[span])
            self._changed.add(number)
        self._seal_old_segments()

    def read_records(self, sequences: Ints) -> tuple[Batch, Ints] | None:
        """Return the records and metadata of `sequences`, or None if several would exceed `MAX_CELLS`."""
        metadata = np.empty((len(sequences), len(self._metadata_names)), np.int64)
        columns: dict[str, int] = defaultdict(count().__next__)
        strings: list[str] = []
        order, cell_groups = sequences.argsort(kind="stable"), []
        for number, span in _group_by_segment(sequences[order]):
            segment = self._segments[number]
            segment_rows = segment.find_rows(sequences[order[span]])
            metadata[order[span]], cells = segment.metadata[segment_rows], segment.read_cells(segment_rows)
            cells.values[cells.is_string] += len(strings)
            strings += cells.strings
            column_indexes = np.fromiter(map(columns.__getitem__, cells.columns.names), np.intp)
            rows = order[span].repeat(cells.row_lengths)
            cell_groups.append((column_indexes[cells.columns.codes] * len(sequences) + rows, cells.values))
        if len(sequences) > 1 and len(columns) * len(sequences) > MAX_CELLS:
            return None
        table = np.full((len(columns), len(sequences)), np.nan)
        for cell_indexes, values in cell_groups:
            table.put(cell_indexes, values)
        dictionary = DictionaryColumn.from_values(strings)
        return _build_batch(dict(zip(columns, table, strict=True)), dictionary, len(sequences)), metadata

    def release_records(self, sequences: Ints) -> None:
        """Count `sequences` as no longer pending, and drop the segments that become empty."""
        for number, span in _group_by_segment(np.sort(sequences)):
            self._segments[number].pending_count -= span.stop - span.start
            if not self._segments[number].pending_count:
                del self._segments[number]

    def drop_segments_before(self, min_sequence: int) -> None:
        while (first := next(iter(self._segments), min_sequence)) < min_sequence // SEGMENT_SIZE:
            del self._segments[first]

    def compact_segments(self, max_pending: int, list_pending_sequences: Callable[[], Ints]) -> None:
        """Free the rows of records that are no longer pending, once there are over 1.5 * `max_pending`."""
        newest = next(reversed(self._segments), -1)
        if newest <= self._checked_segment:
            return
        self._checked_segment = newest
        older = {number: segment for number, segment in self._segments.items() if number < newest}
        if sum(segment.row_count for segment in older.values()) <= 1.5 * max_pending:
            return
        sequences = list_pending_sequences()
        spans = dict(_group_by_segment(sequences))
        for number, segment in older.items():
            if number not in spans:
                del self._segments[number]
            elif len(pending := sequences[spans[number]]) < 0.75 * segment.row_count:
                segment.compact_rows(pending)
                self._changed.add(number)

    def drain_changes(self) -> dict[str, bytes | None]:
        dropped = self._saved - {*self._segments}
        changes: dict[str, bytes | None] = {f"records/{number}": None for number in dropped}
        for number in self._changed & {*self._segments}:
            changes[f"records/{number}"] = self._segments[number].to_bytes()
        self._saved, self._changed = set(self._segments), set()
        return changes

    def restore_segments(self, entries: Mapping[str, bytes], pending_sequences: Ints) -> None:
        """Load the segments that hold `pending_sequences`, which must ascend."""
        self._saved = {int(name.removeprefix("records/")) for name in entries if name.startswith("records/")}
        for number, span in _group_by_segment(pending_sequences):
            segment = RecordSegment.from_bytes(entries[f"records/{number}"], self._metadata_names)
            self._segments[number], segment.pending_count = segment, span.stop - span.start
            self._seal_old_segments()

    def _seal_old_segments(self) -> None:
        for segment in islice(reversed(self._segments.values()), _UNSEALED_COUNT, None):
            if not segment.seal_buffers():
                break


def _group_by_segment(sequences: Ints) -> Iterator[tuple[int, slice]]:
    numbers = sequences // SEGMENT_SIZE
    if len(numbers):
        boundaries = np.flatnonzero(numbers[1:] != numbers[:-1]) + 1
        for start, stop in pairwise([0, *boundaries.tolist(), len(numbers)]):
            yield int(numbers[start]), slice(start, stop)


def _build_batch(table: Mapping[str, np.ndarray], strings: DictionaryColumn, row_count: int) -> Batch:
    codes = np.append(strings.codes, np.int32(MISSING))

    def decode_column(values: np.ndarray) -> DictionaryColumn:
        row_codes = codes[np.fmax(values, MISSING).astype(np.intp)]
        return drop_unused_names(DictionaryColumn(row_codes, strings.names))

    return Batch(
        {name[1:]: values for name, values in table.items() if name[0] == NUMERIC},
        {name[1:]: decode_column(values) for name, values in table.items() if name[0] == NOMINAL},
        DictionaryColumn(np.full(row_count, MISSING, np.int32), []),
        decode_column(table[KEY]) if row_count else None,
    )
