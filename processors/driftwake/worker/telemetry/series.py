"""Assigns each stream and class an index in the counter arrays, and limits the number of series."""

import logging
import re
import threading
from collections import Counter

OTHER = "(other)"

_MAX_CLASSES_PER_STREAM = 30
_MEAN_CLASSES_PER_STREAM = 4
_TRIAL_SUFFIX = re.compile(r"(?<=.)#[0-9]+\Z")

log = logging.getLogger(__name__)


class SeriesIndex:
    """An index is fixed for the life of the process. Streams and classes beyond the limits share OTHER."""

    def __init__(self, max_streams: int) -> None:
        self._max_streams = max_streams
        self._max_classes = _MAX_CLASSES_PER_STREAM + _MEAN_CLASSES_PER_STREAM * max_streams
        self.streams: dict[str, int] = {}
        self._classes: dict[tuple[str, str], int] = {}  # by stream and class name
        self._class_counts: Counter[str] = Counter()
        self._lock = threading.Lock()  # one task can be restoring while another processes a batch
        self.capacities = max_streams + 1, self._max_classes + max_streams + 1  # streams, then classes

    def add_stream(self, key: str) -> str:
        """Return the `stream` label for a model `key`. The keys `NAME#0`, `NAME#1` and so on share `NAME`."""
        stream = _TRIAL_SUFFIX.sub("", key)
        with self._lock:
            if stream not in self.streams and len(self.streams) >= self._max_streams:
                if OTHER not in self.streams:
                    log.warning("Streams beyond --metrics-streams=%d share %s.", self._max_streams, OTHER)
                stream = OTHER
            self.streams.setdefault(stream, len(self.streams))
        return stream

    def add_class(self, stream: str, name: str) -> int:
        """Return the class series index, assigning one if needed."""
        with self._lock:
            if (stream, name) not in self._classes:
                is_stream_full = self._class_counts[stream] >= _MAX_CLASSES_PER_STREAM
                if is_stream_full or len(self._classes) >= self._max_classes:
                    name = OTHER
                self._class_counts[stream] += 1
            return self._classes.setdefault((stream, name), len(self._classes))

    def list_series(self) -> tuple[list[str], list[tuple[str, str]]]:
        """Return the streams and the (stream, class) pairs, each in index order."""
        with self._lock:
            return list(self.streams), list(self._classes)
