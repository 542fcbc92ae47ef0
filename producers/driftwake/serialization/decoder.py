"""Decodes messages to batches: applies a Layout to a Deserializer's columns, and names the models."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from driftwake.records.batch import DictionaryColumn
from driftwake.records.builder import BatchBuilder, DecodeResult
from driftwake.records.layout import READING_VERSION, Layout
from driftwake.records.messages import Messages
from driftwake.records.model_names import Partitions, name_models_by_key, name_models_by_partition
from driftwake.records.reading_rules import READING_RULES
from driftwake.records.rejections import MAX_NAME_LENGTH, Reason, RowRejections
from driftwake.serialization.deserializer import Deserializer, ParsedColumns
from driftwake.serialization.json.deserializer import JsonDeserializer


class Decoder:
    """Decodes one topic's messages, as JSON by default. `ids` and `times` are opt-in, for speed."""

    def __init__(
        self,
        layout: Layout | None = None,
        deserializer: Deserializer | None = None,
        *,
        ids: bool = False,
        times: bool = False,
        reading_version: int = READING_VERSION,
    ) -> None:
        self.layout, self.reading_version = layout or Layout(), reading_version
        self.deserializer = deserializer or JsonDeserializer(self.layout)
        self._reads_ids, self._reads_times = ids, times

    def decode_batch(self, messages: Messages) -> DecodeResult:
        """Decode into one batch, with no bound on memory."""
        parsed = self.deserializer.deserialize_messages(messages)
        return self._build_batch(messages, messages.partition, parsed)

    def decode_chunks(
        self, messages: Messages, partitions: NDArray[np.integer] | None = None
    ) -> Iterator[DecodeResult]:
        """Decode into consecutive batches, in bounded memory. Row indexes refer to `messages`.

        `partitions` has each message's source partition, if the messages have been repartitioned.
        """
        start = 0
        while start < len(messages):
            remaining = messages[start:] if start else messages
            parsed = self.deserializer.deserialize_messages(remaining, allow_partial=True)
            end = start + parsed.message_count
            chunk = remaining if end == len(messages) else messages[start:end]
            chunk_partitions = messages.partition if partitions is None else partitions[start:end]
            batch, rows, rejections = self._build_batch(chunk, chunk_partitions, parsed)
            del parsed  # free the parsed values before the next chunk is deserialized
            rejections = [rejection._replace(index=rejection.index + start) for rejection in rejections]
            yield DecodeResult(batch, rows + start, rejections)
            start = end

    def _build_batch(self, messages: Messages, partitions: Partitions, parsed: ParsedColumns) -> DecodeResult:
        builder = BatchBuilder(
            self.layout,
            len(messages),
            ids=self._reads_ids,
            times=self._reads_times,
            reading_version=self.reading_version,
        )
        builder.rejections.update(parsed.rejections)
        for column in parsed.columns:
            builder.add_column(column)
        model_keys = self._name_models(messages, partitions, builder.rejections)
        return builder.build_batch(model_keys, messages.times)

    def _name_models(
        self, messages: Messages, partitions: Partitions, rejections: RowRejections
    ) -> DictionaryColumn:
        if self.layout.model_scope == "partition":
            return name_models_by_partition(partitions, len(messages))
        if self.layout.model_scope != "key" or not messages:
            return DictionaryColumn(np.zeros(len(messages), np.int32), [messages.topic])
        models = name_models_by_key(messages.keys, partitions, READING_RULES[self.reading_version])
        if max(map(len, models.names)) > MAX_NAME_LENGTH:
            is_too_long = np.array([len(name) > MAX_NAME_LENGTH for name in models.names])[models.codes]
            detail = f"a key of over {MAX_NAME_LENGTH:,} characters"
            rejections.reject_rows(np.flatnonzero(is_too_long), Reason.TOO_LARGE, detail)
        return models
