"""Rejected messages, forwarded with their key and value, and with the cause and location in headers."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import msgspec

from driftwake.records.rejections import Rejection
from driftwake.worker.listener import ProcessorListener
from driftwake.worker.processor import Headers, OutputBatch
from driftwake.worker.repartition.source_batch import SourceBatch

# Longer fields are truncated, so that any source message fits in the dead-letter topic.
MAX_VALUE_BYTES, MAX_KEY_BYTES, MAX_DETAIL_LENGTH = 512 << 10, 64 << 10, 1000

log = logging.getLogger(__name__)


class _DeadLetter(NamedTuple):
    """The field order is stored."""

    key: bytes | None
    value: bytes | None
    headers: dict[str, str]


class DeadLetterSink:
    """Buffers dead letters until their topic has had a valid record, so a wrong topic is never copied.

    It is the `StateStore` of that buffer.
    """

    def __init__(self, topic: str, listener: ProcessorListener) -> None:
        self._topic, self._listener = topic, listener
        self._logged_reasons: set[str] = set()
        self._buffer: list[_DeadLetter] = []
        self._saved_buffer: list[_DeadLetter] = []

    def add_rejections(self, batch: SourceBatch, rejections: Sequence[Rejection]) -> None:
        for row, reason, detail in rejections:
            key, value = batch.messages.keys[row], batch.messages.values[row]
            location = batch.get_location(row)
            self._listener.on_rejected(reason, 1)
            if reason not in self._logged_reasons:
                self._logged_reasons.add(reason)
                text = "offset {offset} of partition {partition} of {topic}".format(**location)
                log.warning("Rejected %s (%s: %r). See topic %s", text, reason, detail, self._topic)
            detail = detail[:MAX_DETAIL_LENGTH].encode(errors="replace").decode()
            headers = {"reason": str(reason), "detail": detail}
            headers |= {name: str(field) for name, field in location.items()}
            truncated = key and key[:MAX_KEY_BYTES], value and value[:MAX_VALUE_BYTES]
            if truncated != (key, value):
                headers["truncated"] = "true"
            self._buffer.append(_DeadLetter(*truncated, headers))

    def pop_outputs(self, has_only_rejections: Callable[[str], bool]) -> list[OutputBatch]:
        """Remove and return the dead letters of each topic for which `has_only_rejections` is false."""
        ready = [letter for letter in self._buffer if not has_only_rejections(letter.headers["topic"])]
        if not ready:
            return []
        self._buffer = [letter for letter in self._buffer if has_only_rejections(letter.headers["topic"])]
        keys, values = [letter.key for letter in ready], [letter.value for letter in ready]
        headers: list[Headers] = [
            [(name, text.encode()) for name, text in letter.headers.items()] for letter in ready
        ]
        return [OutputBatch(self._topic, values, keys, headers=headers)]

    def restore_entries(self, entries: Mapping[str, bytes]) -> None:
        if "" in entries:
            self._saved_buffer = msgspec.msgpack.decode(entries[""], type=list[_DeadLetter])
            self._buffer = list(self._saved_buffer)

    def drain_changes(self) -> dict[str, bytes | None]:
        if self._buffer == self._saved_buffer:
            return {}
        self._saved_buffer = list(self._buffer)
        return {"": msgspec.msgpack.encode(self._buffer) if self._buffer else None}
