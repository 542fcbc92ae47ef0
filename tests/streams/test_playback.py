from itertools import islice

import numpy as np
import pytest

from driftwake.core.errors import InputError
from driftwake.records.layout import Layout
from driftwake.serialization.json.writer import encode_records
from driftwake.streams import derive_trial_seed, open_source, open_sources
from driftwake.streams.playback.keyed_streams import PlaybackConfig
from tests.support.streams import encode_stream, write_scenario


def read_chunks(stream, chunk_count=None):
    """Return the messages of `stream` and their send times."""
    batches, send_times = zip(*islice(stream.chunks, chunk_count), strict=True)
    messages = [message for batch in batches for message in encode_records(batch)]
    return messages, stream.is_rate_limited and np.concatenate(send_times)


@pytest.fixture
def csv_path(tmp_path):
    path = tmp_path / "log.csv"
    rows = [f"2026-01-01T00:{time}Z,{x},a" for x, time in enumerate(["00:10", "00:30", "00:20", "01:10"])]
    path.write_text("\n".join(["when,x,class", *rows]))
    return str(path)


@pytest.mark.parametrize(
    ("name", "rate", "drifts"), [("stagger", 100, [6000, 12_000]), ("sea", 10, [1000, 2000])]
)
def test_rate_limited_generator_is_unbounded_with_scaled_period(name, rate, drifts):
    (stream,) = PlaybackConfig(rate=rate).open_streams(name)
    concepts = np.concatenate([batch.concepts for batch, _ in islice(stream.chunks, 4)])
    assert stream.length is None
    assert (np.flatnonzero(np.diff(concepts)) + 1)[:2].tolist() == drifts


def test_rate_changes_no_record_when_count_or_period_is_set():
    (with_count,) = PlaybackConfig(rate=50, count=300).open_streams("stagger")
    (with_period,) = PlaybackConfig(rate=50).open_streams("stagger:period=40")
    expected = encode_stream(open_source("stagger", count=300))
    assert read_chunks(with_count)[0] == read_chunks(with_period, 1)[0][:300] == expected


def test_trials_divide_rate_round_robin():
    streams = PlaybackConfig(rate=10, count=4, trials=3, seed=7).open_streams("sea")
    assert [stream.key for stream in streams] == ["sea#0", "sea#1", "sea#2"]
    values, send_times = zip(*map(read_chunks, streams), strict=True)
    assert np.transpose(send_times).ravel() == pytest.approx(np.arange(12) / 10)
    assert values[2] == encode_stream(open_source("sea", count=4, seed=derive_trial_seed(7, 2)))


@pytest.mark.parametrize("options", [{}, {"speed": 9}, {"rate": 7}, {"flat_out": True}])
def test_scenario_records_are_independent_of_rate(options):
    for stream, feed in zip(
        PlaybackConfig(**options).open_streams("tour"), open_sources("tour"), strict=True
    ):
        assert (stream.key, stream.is_rate_limited) == (feed.name, "flat_out" not in options)
        assert read_chunks(stream, 10)[0][: feed.length] == encode_stream(feed)


def test_scenario_is_bounded_unless_repeat_is_set(tmp_path):
    feed = '[[feed]]\nstream = "stagger"\nrate = 10'
    (stream,) = PlaybackConfig(speed=4).open_streams(write_scenario(tmp_path, feed))
    assert read_chunks(stream)[1] == pytest.approx(np.arange(120) / 40)
    assert PlaybackConfig().open_streams(write_scenario(tmp_path, f"repeat = true\n{feed}"))[0].length is None


def test_file_is_replayed_by_its_timestamps(csv_path):
    (stream,) = PlaybackConfig(speed=10, layout=Layout(time="when")).open_streams(csv_path)
    assert (stream.key, read_chunks(stream)[1].tolist()) == ("log", [0, 2, 2, 6])


def test_file_is_truncated_by_count_and_looped_by_endless(csv_path):
    single_pass = encode_stream(open_source(csv_path))
    assert read_chunks(PlaybackConfig(count=3).open_streams(csv_path)[0])[0] == single_pass[:3]
    values, send_times = read_chunks(PlaybackConfig(endless=True, rate=2).open_streams(csv_path)[0], 3)
    assert (values, send_times[-1]) == (3 * single_pass, 5.5)


@pytest.mark.parametrize(
    ("spec", "options", "expected_message"),
    [
        ("sea", {"rate": 0}, "--rate must be"),
        ("sea", {"rate": float("nan")}, "--rate must be"),
        ("sea", {"rate": 1, "speed": 1}, "only one of"),
        ("sea", {"endless": True, "count": 1}, "either"),
        ("sea", {"speed": 2}, "--speed needs"),
        (None, {"speed": 2}, "--time-field"),
        (None, {"trials": 2}, "same every time"),
        ("tour", {"key": ""}, "need keys"),
    ],
)
def test_invalid_options_raise_input_error(csv_path, spec, options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        PlaybackConfig(**options).open_streams(spec or csv_path)
