"""Pins the field names and field order of checkpoint headers, held dead letters and repartition messages.

`messages-N` has checkpoint format N. Release 0.2.0 wrote the first. Never replace a released format's file.
"""

import gzip

import msgspec
import numpy as np
import pytest

from driftwake.kafka.log_position import LogPosition
from driftwake.pipeline.stores import drain_stores
from driftwake.records.binary_columns import BinaryColumn
from driftwake.records.messages import Messages
from driftwake.records.rejections import Reason, Rejection
from driftwake.worker.checkpoints.format import (
    VERSION,
    ChangelogIndex,
    CheckpointPosition,
    assemble_checkpoint,
)
from driftwake.worker.checkpoints.group_options import StoredOptions, dump_options, load_options
from driftwake.worker.checkpoints.stores import dump_source_offsets, load_source_offsets
from driftwake.worker.listener import ProcessorListener
from driftwake.worker.repartition.message_format import (
    decode_repartition_message,
    encode_repartition_messages,
    encode_start_offsets,
)
from driftwake.worker.repartition.source_batch import SourceBatch, SourcePartition
from driftwake.worker.sinks.dead_letters import DeadLetterSink
from tests.support.processor import make_processor, process_records
from tests.worker.checkpoints.store_checkpoint import FIXTURE_DIRECTORY

SOURCE = SourcePartition(topic="payments", topic_id="topic-id", partition=3)
MESSAGES = Messages(
    "payments",
    3,
    BinaryColumn.from_values([b"key", None]),
    BinaryColumn.from_values([None, b"{}"]),
    np.array([5, 7]),
    np.array([100, 200]),
)
TOPIC_FIELDS = {"topic": "group-repartition", "topic_id": "repartition-id", "partitions": 1}
POSITIONS = {
    1: CheckpointPosition(**TOPIC_FIELDS, next_offset=2),
    2: CheckpointPosition(**TOPIC_FIELDS, next_offset=2, leader_epoch=6, record_checksum=1234),
}
SOURCE_POSITIONS = {1: LogPosition(offset=8), 2: LogPosition(offset=8, leader_epoch=4, checksum=3739925738)}
OPTIONS = {1: StoredOptions(), 2: StoredOptions(values={"label-field": "fraud"}, reference_model="key")}

for_all_formats = pytest.mark.parametrize("version", range(1, VERSION + 1))


def load_fixture(version):
    return msgspec.msgpack.decode(
        gzip.decompress((FIXTURE_DIRECTORY / f"messages-{version}.msgpack.gz").read_bytes())
    )


def encode_current_format():
    batch = SourceBatch.from_messages(MESSAGES, SOURCE)
    dead_letters = DeadLetterSink("group-dead-letters", ProcessorListener())
    dead_letters.add_rejections(batch, [Rejection(0, Reason.TOMBSTONE, "no value")])
    entries = dump_source_offsets({SOURCE: SOURCE_POSITIONS[VERSION]}) | drain_stores(
        {"held-letters": dead_letters}
    )
    entries |= dump_options(OPTIONS[VERSION])
    return {
        "changelog": [
            list(record) for record in ChangelogIndex().encode_changes(POSITIONS[VERSION], entries)
        ],
        "repartition": [
            encode_start_offsets({SOURCE: LogPosition(5)}),
            *encode_repartition_messages(batch, lambda *_: 4),
        ],
    }


def test_the_current_format_is_written_byte_for_byte():
    assert encode_current_format() == load_fixture(VERSION)


@for_all_formats
def test_checkpoint_positions_and_options_are_read(version):
    checkpoint = assemble_checkpoint(dict(load_fixture(version)["changelog"]))
    assert checkpoint.position == POSITIONS[version]
    assert load_source_offsets(checkpoint.entries) == {SOURCE: SOURCE_POSITIONS[version]}
    assert load_options(checkpoint.entries) == OPTIONS[version]


@for_all_formats
def test_held_dead_letters_are_read(version):
    entries = assemble_checkpoint(dict(load_fixture(version)["changelog"])).entries
    processor = make_processor(entries={"held-letters": entries["held-letters"]}, topic="payments")
    (output,) = process_records(processor, [{"features": {"x": 1}, "label": 1}])
    assert (output.keys, output.values) == ([b"key"], [None])
    assert dict(output.headers[0]) == {
        "reason": b"tombstone",
        "detail": b"no value",
        "topic": b"payments",
        "partition": b"3",
        "offset": b"5",
    }


@for_all_formats
def test_repartition_messages_are_read(version):
    (start_message, message), offsets = load_fixture(version)["repartition"], {}
    assert not decode_repartition_message("payments", start_message, offsets)
    assert offsets == {SOURCE: LogPosition(5)}
    messages = decode_repartition_message("payments", message, offsets).messages
    rows = zip(messages.keys, messages.values, messages.offsets, messages.times, strict=True)
    assert list(rows) == [(b"key", None, 5, 100), (None, b"{}", 7, 200)]
    assert offsets == {SOURCE: SOURCE_POSITIONS[version]}
