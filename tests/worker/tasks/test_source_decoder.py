"""A worker stops on input that it would otherwise learn wrongly."""

import pytest

from driftwake.core.errors import InputError
from driftwake.records.layout import READING_VERSION, Layout
from driftwake.worker.repartition.source_batch import SourceBatch, SourcePartition, concatenate_batches
from driftwake.worker.tasks.source_decoder import SourceDecoder
from tests.support.batches import make_messages
from tests.support.processor import make_config, make_processor, process_records


def decode_two_topics(label_fields, label_time=None):
    layout = Layout(label="y", id="ref", time="at")
    config = make_config(topic="records", layout=layout, labels_topic="labels", label_time_field=label_time)
    decoder = SourceDecoder(config, READING_VERSION)
    records = [{"ref": index, "at": 1_790_000_000, "x": index} for index in range(5)]
    labels = [{"ref": index, "y": index % 2, **label_fields} for index in range(5)]
    topics = {"records": records, "labels": labels}
    batch = concatenate_batches(
        [
            SourceBatch.from_messages(make_messages(rows), SourcePartition(topic, "id", 0))
            for topic, rows in topics.items()
        ]
    )
    return decoder.decode_fetch(batch).chunks[0].batch.times[5:].tolist()


def test_labels_topic_without_the_time_field_is_rejected():
    with pytest.raises(InputError, match=r"no time field 'at'.*reported.*--label-time-field"):
        decode_two_topics({"reported": 1_790_000_001})


def test_label_time_field_selects_a_field_or_the_kafka_timestamp():
    assert decode_two_topics({"reported": 1_790_000_001}, "reported") == [1_790_000_001_000] * 5
    assert decode_two_topics({}, "none") == [1_000, 1_001, 1_002, 1_003, 1_004]


def test_continuous_labels_that_begin_after_the_first_records_are_rejected():
    processor = make_processor(layout=Layout(label="price", id="ref"), has_label_source=True)
    process_records(processor, [{"ref": index, "area": index} for index in range(1_500)])
    with pytest.raises(InputError, match="continuous"):
        process_records(processor, [{"ref": index, "price": index * 1.37} for index in range(200)])
