from dataclasses import replace

import msgspec
import numpy as np
import pytest

from driftwake.kafka.log_position import LogPosition
from driftwake.records.binary_columns import BinaryColumn
from driftwake.worker.errors import CheckpointError
from driftwake.worker.repartition.message_format import (
    MAX_MESSAGE_BYTES,
    decode_repartition_message,
    encode_repartition_messages,
)
from driftwake.worker.repartition.source_batch import SourceBatch, SourcePartition
from tests.support.processor import (
    make_source_messages,
)


def test_message_size_is_bounded_and_duplicates_are_dropped():
    source, messages = make_source_messages("t", 3, range(100))
    messages = replace(messages, values=BinaryColumn.from_values([b"{}", *[b"x" * 50_000] * 99]))
    encoded, offsets = list(encode_repartition_messages(SourceBatch.from_messages(messages, source))), {}
    assert max(map(len, encoded)) <= MAX_MESSAGE_BYTES
    record_offsets = [
        decode_repartition_message("t", value, offsets).messages.offsets for value in [*encoded[:2], *encoded]
    ]
    assert np.concatenate(record_offsets).tolist() == list(range(100))
    assert offsets == {source: LogPosition.from_messages(messages, 100, None)}


@pytest.mark.parametrize(
    ("version", "keys", "values", "sizes"),
    [(1, [b"k", None], [None, b"{}"], []), (2, b"k", b"{}", [[1, -1], [-1, 2]])],
)
def test_every_format_is_decoded(version, keys, values, sizes):
    offsets, integer_columns = {}, np.array([[0, 0], [5, 7], [100, 200], *sizes], "<i8").tobytes()
    message = [version, [[["t", "id", 3], 8]], keys, values, integer_columns]
    messages = decode_repartition_message("t", msgspec.msgpack.encode(message), offsets).messages
    rows = zip(messages.keys, messages.values, messages.offsets, messages.times, strict=True)
    assert list(rows) == [(b"k", None, 5, 100), (None, b"{}", 7, 200)]
    assert offsets == {SourcePartition("t", "id", 3): LogPosition(8)}


def test_sizes_that_exceed_the_data_are_rejected():
    message = [2, [[["t", "id", 3], 8]], b"", b"{}", np.array([0, 5, 100, -1, 3], "<i8").tobytes()]
    with pytest.raises(CheckpointError, match="invalid message"):
        decode_repartition_message("t", msgspec.msgpack.encode(message), {})


def test_newer_format_requires_an_upgrade():
    with pytest.raises(CheckpointError, match="format 99: upgrade"):
        decode_repartition_message("t", msgspec.msgpack.encode([99, {"quite": "different"}]), {})
