"""Publishes keyed streams to a topic concurrently, each record at its scheduled time."""

import heapq
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np
from numpy.typing import NDArray

from driftwake.kafka.publisher import Keys, Publisher
from driftwake.records.batch import Batch
from driftwake.serialization.json.writer import encode_records
from driftwake.streams.playback.keyed_streams import KeyedStream

_MIN_SLEEP_SECONDS = 0.001  # at high rates, records are therefore sent in small groups
_PROGRESS_INTERVAL_SECONDS = 0.1


class RateLimitedProducer:
    """Send times are relative to one start, so neither oversleeping nor a stall changes the mean rate."""

    def __init__(self, publisher: Publisher, topic: str, labels_topic: str | None = None) -> None:
        self._publisher = publisher
        self._topic = topic
        self._labels_topic = labels_topic or topic
        self._start_time: float | None = None
        self._is_stopped = False
        self._next_timestamp_ms = int(time.time() * 1000)
        self.lag_seconds = 0.0  # of the latest record behind its scheduled time

    @property
    def elapsed_seconds(self) -> float:
        return 0.0 if self._start_time is None else time.monotonic() - self._start_time

    def publish_streams(
        self, streams: Sequence[KeyedStream], on_progress: Callable[[], None] = lambda: None
    ) -> None:
        """Block until every stream has ended and is delivered. Call `on_progress` ten times per second."""
        sequence = count()  # breaks ties round-robin
        queue = [
            (send_time, next(sequence), sender)
            for sender in map(self._send_stream, streams)
            if (send_time := next(sender, None)) is not None
        ]
        heapq.heapify(queue)
        self._start_time = time.monotonic()
        last_progress_time = 0.0
        while queue and not self._is_stopped:
            send_time, _, sender = queue[0]
            if (wait_seconds := send_time - self.elapsed_seconds) > 0:
                self.lag_seconds = 0.0
                self._publisher.poll(0)
                time.sleep(min(max(wait_seconds, _MIN_SLEEP_SECONDS), _PROGRESS_INTERVAL_SECONDS))
            elif (next_send_time := next(sender, None)) is None:
                heapq.heappop(queue)
            else:
                heapq.heapreplace(queue, (next_send_time, next(sequence), sender))
            if self.elapsed_seconds > last_progress_time + _PROGRESS_INTERVAL_SECONDS:
                last_progress_time = self.elapsed_seconds
                on_progress()
        if not self._is_stopped:
            self._publisher.flush()

    def stop(self) -> None:
        """End `publish_streams`, from another thread, without waiting for deliveries."""
        self._is_stopped = True

    def _send_stream(self, stream: KeyedStream) -> Iterator[float]:
        """Yield the next record's send time. When resumed, send every record whose time has passed."""
        key = None if stream.key is None else stream.key.encode(errors="replace")
        for batch, send_times in stream.chunks:
            labels = None
            if send_times is None and batch.times is None and self._labels_topic != self._topic:
                batch = self._add_timestamps(batch)
            if stream.label_delay:
                batch, labels = stream.label_delay.delay_labels(batch)
            records = _EncodedMessages(batch, key)
            label_messages = labels and _EncodedMessages(labels.batch, key)
            start = 0
            while start < len(batch):
                yield 0.0 if send_times is None else float(send_times[start])
                stop = len(batch)
                if send_times is not None:
                    now = self.elapsed_seconds
                    self.lag_seconds = now - float(send_times[start])
                    stop = int(send_times.searchsorted(now, side="right"))
                if labels and label_messages:
                    self._send_with_labels(records, label_messages, labels.preceding_rows, slice(start, stop))
                else:
                    self._send_messages(self._topic, *records[start:stop])
                start = stop
        if stream.label_delay:
            label_messages = _EncodedMessages(stream.label_delay.flush_labels(), key)
            self._send_messages(self._labels_topic, *label_messages[:])

    def _add_timestamps(self, batch: Batch) -> Batch:
        """A worker merges two topics by time, and Kafka would give thousands of records one timestamp."""
        start_ms = self._next_timestamp_ms
        self._next_timestamp_ms += len(batch)
        return replace(batch, times=np.arange(start_ms, self._next_timestamp_ms))

    def _send_with_labels(
        self, records: _EncodedMessages, labels: _EncodedMessages, preceding_rows: NDArray, rows: slice
    ) -> None:
        """Send `records[rows]` and the labels that follow those rows."""
        label_range = slice(*preceding_rows.searchsorted([rows.start, rows.stop]))
        (values, keys), (label_values, label_keys) = records[rows], labels[label_range]
        if self._labels_topic != self._topic:
            self._send_messages(self._topic, values, keys)
            self._send_messages(self._labels_topic, label_values, label_keys)
            return
        order = np.r_[rows, preceding_rows[label_range]].argsort(kind="stable").tolist()
        values += label_values
        if isinstance(keys, list) and isinstance(label_keys, list):
            keys = list(map((keys + label_keys).__getitem__, order))
        self._send_messages(self._topic, [values[index] for index in order], keys)

    def _send_messages(self, topic: str, values: list[bytes], keys: Keys) -> None:
        if values:
            self._publisher.send(topic, values, keys)


class _EncodedMessages:
    """The message values and keys of `batch`. Keys of its rows, if it has any, override `default_key`."""

    def __init__(self, batch: Batch, default_key: bytes | None) -> None:
        self._values = encode_records(batch)
        self._default_key = default_key
        self._keys = [key.encode() for key in batch.keys.tolist() if key is not None] if batch.keys else []

    def __getitem__(self, rows: slice) -> tuple[list[bytes], Keys]:
        return self._values[rows], self._keys[rows] or self._default_key
