"""Reads a source on another thread. Arrow and kernels release the GIL, so reading overlaps other work."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from threading import Event

from driftwake.records.batch import Batch
from driftwake.streams.sources import DataFile, Source

BATCH_SIZE = 16_384

_MAX_PREFETCHED_CELLS = 1 << 22


class PrefetchingReader:
    """Iterates once over `source`. Prefetching starts at once for a regular file, otherwise on iteration."""

    def __init__(self, source: Source) -> None:
        self.name, self._batches = source.name, source.read_batches(BATCH_SIZE)
        self._is_on_disk = isinstance(source, DataFile) and source.name != "stdin" and source.path.is_file()
        self._is_pipe = isinstance(source, DataFile) and not self._is_on_disk
        self._executor, self._is_requested = ThreadPoolExecutor(1), Event()
        # The first batch triggers the format's imports, and two threads must not import Numba at once.
        self._first_batches = list(islice(self._batches, 1)) if self._is_on_disk else []
        self._future = self._executor.submit(self._read_ahead) if self._is_on_disk else None

    def __iter__(self) -> Iterator[Batch]:
        if self._is_pipe:  # Ctrl-C cannot interrupt a blocking read on another thread
            yield from self._batches
            return
        with self._executor:
            try:
                yield from self._first_batches
                while batches := self._collect_batches():
                    self._future = self._executor.submit(self._read_ahead)
                    yield from batches
            finally:
                self._is_requested.set()

    def _collect_batches(self) -> list[Batch]:
        self._is_requested.set()
        batches = self._future.result() if self._future else self._read_ahead()
        self._is_requested.clear()
        return batches

    def _read_ahead(self) -> list[Batch]:
        batches, cell_count = [], 0
        for batch in self._batches:
            batches.append(batch)
            cell_count += len(batch) * (1 + len(batch.numeric) + len(batch.nominal))
            if not self._is_on_disk or self._is_requested.is_set() or cell_count >= _MAX_PREFETCHED_CELLS:
                break
        return batches
