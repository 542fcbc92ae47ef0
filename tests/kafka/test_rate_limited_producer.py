"""The rate limiter runs on a fake clock, so that machine load cannot affect the results."""

import json

import numpy as np
import pytest

from driftwake.kafka import rate_limited_producer
from driftwake.records.layout import Layout
from driftwake.streams.playback.keyed_streams import PlaybackConfig


class FakeClockAndPublisher:
    """A clock that oversleeps, and a publisher that takes time for each record."""

    def __init__(self, seconds_per_record):
        self.now, self.seconds_per_record, self.times = 0.0, seconds_per_record, []

    def monotonic(self):
        return self.now

    time = monotonic

    def sleep(self, seconds):
        self.now += seconds + 0.002

    def send(self, topic, values, keys):
        self.times += [self.now] * len(values)
        self.now += self.seconds_per_record * len(values)

    def poll(self, timeout_seconds):
        pass

    def flush(self):
        pass


def measure_send_times(monkeypatch, seconds_per_record, **options):
    monkeypatch.setattr(rate_limited_producer, "time", fake := FakeClockAndPublisher(seconds_per_record))
    producer = rate_limited_producer.RateLimitedProducer(fake, "topic")
    producer.publish_streams(PlaybackConfig(**options).open_streams("sine1g"))
    return np.array(fake.times), producer.lag_seconds


@pytest.mark.parametrize(("rate", "trials"), [(10, 1), (1000, 5), (100_000, 1)])
def test_no_record_is_early_and_lag_does_not_accumulate(monkeypatch, rate, trials):
    times, _ = measure_send_times(monkeypatch, 1e-6, rate=rate, count=2 * rate // trials, trials=trials)
    lag = times - np.arange(2 * rate) / rate
    assert lag.min() >= 0 and lag.max() < 0.005


def test_unattainable_rate_reports_lag_and_skips_no_record(monkeypatch):
    times, lag_seconds = measure_send_times(monkeypatch, 1e-3, rate=10_000, count=20_000)
    assert len(times) == 20_000 and lag_seconds > 10


def capture_messages(spec, labels_topic=None, **options):
    """Return every message as (topic, key, fields), in send order."""
    messages = []

    class RecordingPublisher(FakeClockAndPublisher):
        def send(self, topic, values, keys):
            keys = keys if isinstance(keys, list) else [keys] * len(values)
            messages.extend((topic, key, json.loads(value)) for key, value in zip(keys, values, strict=True))

    rate_limited_producer.RateLimitedProducer(RecordingPublisher(0), "topic", labels_topic).publish_streams(
        PlaybackConfig(**options).open_streams(spec)
    )
    return messages


@pytest.mark.parametrize("rate", [None, 1e5])
@pytest.mark.parametrize("delay", [1, 5000, 20_000])
def test_label_is_sent_label_delay_records_after_its_record(delay, rate):
    expected = [fields for *_, fields in capture_messages("sea", count=9000)]
    records, labelled = [], []
    for _, key, fields in capture_messages("sea", count=9000, label_delay=delay, rate=rate):
        index = int(fields["id"].removeprefix("sea:0:"))
        assert key == b"sea"
        if "label" in fields:
            assert (fields["label"], len(records)) == (expected[index]["label"], min(index + delay + 1, 9000))
            labelled.append(index)
        else:
            records.append(fields["features"])
    assert records == [record["features"] for record in expected] and labelled == list(range(9000))


def test_same_labels_are_dropped_with_or_without_labels_topic():
    labelled_indexes = [
        index
        for index, (*_, fields) in enumerate(capture_messages("sea", count=9000, missing_labels=0.3))
        if "label" in fields
    ]
    separate_messages = capture_messages("sea", "labels", count=9000, missing_labels=0.3, label_delay=0)
    assert len(labelled_indexes) == pytest.approx(6300, abs=150)
    assert [fields["id"] for topic, _, fields in separate_messages if topic == "labels"] == [
        f"sea:0:{index}" for index in labelled_indexes
    ]
    assert not any("label" in fields for topic, _, fields in separate_messages if topic == "topic")


def test_delayed_label_from_file_has_id_and_key_of_its_record(tmp_path):
    (tmp_path / "log.csv").write_text("ref,shop,x,y\np,a,1,up\nq,b,2,down\nr,c,3,up\n")
    messages = capture_messages(
        str(tmp_path / "log.csv"), label_delay=1, layout=Layout(id="ref", model_per="shop")
    )
    summaries = [f"{key.decode()} {fields['id']} {fields.get('label', '-')}" for _, key, fields in messages]
    assert summaries == ["a p -", "b q -", "a p up", "c r -", "b q down", "c r up"]
