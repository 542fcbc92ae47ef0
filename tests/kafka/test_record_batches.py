"""Compares record batch decoding with aiokafka's, and checks it on corrupt input."""

from contextlib import suppress

from aiokafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwake.kafka.record_batches import CorruptBatchError, iterate_record_batches, unpack_messages

FIELD = st.none() | st.binary(max_size=20) | st.just(b"x" * 70_000)
HEADERS = st.lists(st.tuples(st.text("ab"), st.binary(max_size=3)), max_size=2)
RECORD = st.tuples(st.integers(1, 300), st.integers(0, 2**45), FIELD, FIELD, HEADERS)


@st.composite
def generate_batch(draw):
    builder, offset = DefaultRecordBatchBuilder(2, draw(st.integers(0, 4)), 0, -1, 0, 0, 1 << 30), -1
    for gap, *record in draw(st.lists(RECORD, min_size=1, max_size=5)):
        builder.append(offset := offset + gap, *record)
    data = builder.build()
    data[22] |= draw(st.sampled_from([0, 0x08]))  # log-append time, which a broker sets
    return bytes(data)


@given(st.lists(generate_batch(), min_size=1, max_size=3), st.integers(0, 400), st.integers(0, 60))
def test_unpacked_columns_equal_aiokafka_records(encoded, from_offset, truncated_size):
    messages = unpack_messages(
        "t",
        0,
        list(iterate_record_batches(b"".join(encoded) + encoded[0][:truncated_size], False)),
        from_offset,
    )
    records = [
        record for batch in encoded for record in DefaultRecordBatch(batch) if record.offset >= from_offset
    ]
    assert list(zip(messages.offsets, messages.times, messages.keys, messages.values, strict=True)) == [
        (record.offset, record.timestamp, record.key, record.value) for record in records
    ]


@settings(max_examples=400)
@given(
    generate_batch(), st.lists(st.tuples(st.integers(8, 120), st.binary(min_size=1, max_size=10)), max_size=3)
)
def test_corrupt_batch_without_crc_check_raises_or_stays_in_bounds(batch, edits):
    data = bytearray(batch)
    for position, replacement in edits:
        data[position : position + len(replacement)] = replacement
    with suppress(CorruptBatchError):
        parsed = list(iterate_record_batches(bytes(data), check_crcs=False))
        messages = unpack_messages("t", 0, parsed)
        payload = b"".join(record_batch.payload for record_batch in parsed)
        assert all(field in payload for field in (*messages.keys, *messages.values) if field)
