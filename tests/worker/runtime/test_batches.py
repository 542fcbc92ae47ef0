"""Unpacking fetches, on record batches built byte by byte."""

import struct

import pytest
from aiokafka import TopicPartition
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import calc_crc32c

from driftwake.kafka.errors import ClusterError
from driftwake.worker.runtime.batches import MAX_UNPACKED_BYTES, ColumnarPartitionRecords, RawRecords

ABORT, COMMIT = b"\0\0\0\0", b"\0\0\0\1"


def build_batch(base_offset, values, producer=-1, deltas=None, marker=None, codec=0, leader_epoch=0):
    builder = DefaultRecordBatchBuilder(2, codec, producer >= 0, producer, 0, 0, 1 << 30)
    for delta, value in zip(deltas or range(len(values)), values, strict=True):
        builder.append(delta, 1000 + delta, marker, value, [])
    data = bytearray(builder.build())
    struct.pack_into(">q", data, 0, base_offset)
    struct.pack_into(">i", data, 12, leader_epoch)
    data[22] |= 0x20 if marker else 0
    struct.pack_into(">I", data, 17, calc_crc32c(bytes(data[21:])))
    return bytes(data)


def unpack_fetches(batches, start=0, aborted=()):
    records = RawRecords(b"".join(batches))
    return list(
        ColumnarPartitionRecords(TopicPartition("t", 0), records, aborted, start, None, None, True, 1)
    )


def test_fetch_bounds_span_offset_gaps_and_exclude_earlier_records():
    (fetch,) = unpack_fetches(
        [build_batch(0, [b"a", b"b"]), build_batch(10, [b"c", None], deltas=[0, 4])], start=1
    )
    assert (fetch.start, fetch.end, list(fetch.messages.values)) == (1, 15, [b"b", b"c", None])
    assert fetch.messages.offsets.tolist() == [1, 10, 14]
    assert fetch.messages.times.tolist() == [1001, 1000, 1004]


def test_aborted_records_and_markers_are_skipped():
    batches = [
        build_batch(0, [b"aborted"], producer=7),
        build_batch(1, [b"other"], producer=8),
        build_batch(2, [b""], producer=7, marker=ABORT),
        build_batch(3, [b"committed"], producer=7),
        build_batch(4, [], producer=9, marker=COMMIT),  # as compaction leaves it
        build_batch(5, [b""], producer=7, marker=COMMIT),
    ]
    (fetch,) = unpack_fetches(batches, aborted=[(7, 0)])
    assert (fetch.end, list(fetch.messages.values)) == (6, [b"other", b"committed"])


def test_highly_compressed_response_is_split_into_contiguous_fetches():
    value = b" " * (MAX_UNPACKED_BYTES // 2)
    fetches = unpack_fetches([build_batch(offset, [value], codec=4) for offset in range(6)])
    assert [(fetch.start, fetch.end) for fetch in fetches] == [(0, 2), (2, 4), (4, 6)]


def test_a_fetch_is_split_where_the_leader_epoch_changes():
    fetches = unpack_fetches(
        [build_batch(offset, [b"a"], leader_epoch=epoch) for offset, epoch in enumerate([0, 0, 2])]
    )
    assert [(fetch.start, fetch.end, fetch.position.leader_epoch) for fetch in fetches] == [
        (0, 2, 0),
        (2, 3, 2),
    ]


def test_the_checksum_depends_only_on_the_last_record_even_if_it_was_aborted():
    def get_checksum(*batches, **options):
        return unpack_fetches(batches, **options)[-1].position.checksum

    checksum = get_checksum(build_batch(0, [b"a", b"b"]))
    assert get_checksum(build_batch(0, [b"b"], deltas=[1], codec=4)) == checksum  # as compaction rewrites it
    assert get_checksum(build_batch(0, [b"a", b"b"], producer=7), aborted=[(7, 0)]) == checksum
    assert get_checksum(build_batch(0, [b"a", b"c"])) not in (checksum, None)


def test_corrupt_batch_raises():
    with pytest.raises(ClusterError, match=r"beyond offset 0: .* CRC"):
        unpack_fetches([build_batch(0, [b"good"]).replace(b"good", b"evil")])
