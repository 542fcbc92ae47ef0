import msgspec
import numpy as np
import pytest

from driftwake.core.errors import InputError
from driftwake.streams import GeneratedStream, open_source, open_sources
from driftwake.streams.scenarios import BUILTIN_SCENARIOS
from tests.support.streams import encode_stream, read_single_batch, write_scenario

EVERY_CHANGE = """
[[feed]]
stream = "sea:noise=0"
rate = 1000
phase = [
    { seconds = 10 },
    { seconds = 10, concept = 2, gradual_seconds = 4 },
    { seconds = 10, noise = 0.3 },
    { seconds = 10, balance = 0.02 },
    { seconds = 10, features.x1 = { low = 5 } },
    { seconds = 10, concept = 0 },
    { records = 10000, rate = 5000 },
]
"""


@pytest.fixture
def scenario(tmp_path):
    return lambda text: write_scenario(tmp_path, text, "scenario.toml")


def test_each_phase_change_is_applied_and_counts_as_one_drift(scenario):
    feed = open_source(scenario(EVERY_CHANGE))
    batch = read_single_batch(feed)
    x0, x1, labels = (
        column.reshape(7, -1) for column in (*list(batch.numeric.values())[:2], batch.labels.codes)
    )
    is_mislabelled = labels != (x0 + x1 <= np.array([8, 7, 7, 7, 7, 8, 8])[:, None])
    assert not is_mislabelled[[0, 3, 4, 5, 6]].any()
    assert (
        is_mislabelled[1, :2000].sum()
        > 2 * is_mislabelled[1, 2000:4000].sum()
        > 0
        == is_mislabelled[1, 4000:].sum()
    )
    assert is_mislabelled[2].mean() == pytest.approx(0.3, abs=0.015)
    assert labels[3].mean() == pytest.approx(0.02, abs=0.005)
    assert x1[4].min() >= 5 and x1[5].min() < 1
    assert feed.find_drifts().tolist() == [
        10_000,
        20_000,
        30_000,
        40_000,
        50_000,
    ]  # a new rate is not a drift
    assert batch.concepts[::10_000].tolist() == [0, 2, 3, 4, 5, 0, 0]


def test_records_depend_on_seed_but_not_on_batch_size_or_serialization(scenario):
    feed = open_source(scenario(EVERY_CHANGE), seed=3)
    decoded = msgspec.json.decode(msgspec.json.encode(feed), type=GeneratedStream)
    assert decoded == feed
    assert (
        encode_stream(feed, 777)
        == encode_stream(decoded, 30_000)
        != encode_stream(open_source(scenario(EVERY_CHANGE)))
    )


def test_holdout_uses_phase_distribution_without_noise(scenario):
    batch = open_source(scenario(EVERY_CHANGE)).generate_holdout([25_000, 35_000], 10_000)
    assert np.array_equal(batch.labels.codes, batch.numeric["x0"] + batch.numeric["x1"] <= 7)
    assert batch.labels.codes.reshape(2, -1).mean(axis=1) == pytest.approx([0.245, 0.02], abs=0.012)


def test_phase_overrides_categorical_weights(scenario):
    text = (
        '[[feed]]\nstream = "stagger"\nphase = [{ records = 10000, features.color = { red = 4, blue = 0 } }]'
    )
    colors = read_single_batch(open_source(scenario(text))).nominal["color"].tolist()
    assert colors.count("red") == pytest.approx(8000, abs=200) and "blue" not in colors


def test_gradual_drift_of_one_record_equals_abrupt_drift(scenario):
    text = '[[feed]]\nstream = "stagger"\nphase = [{ records = 50 }, { records = 50, concept = 1%s }]'
    assert encode_stream(open_source(scenario(text % ""))) == encode_stream(
        open_source(scenario(text % ", gradual_records = 1"))
    )


def test_feeds_have_distinct_names_and_records(scenario):
    path = scenario('[[feed]]\nstream = "sine1g"\n[[feed]]\nstream = "sine1g"\nname = "Other"')
    first, second = open_sources(path)
    assert (first.name, second.name) == ("scenario/sine1g", "Other")
    assert not set(encode_stream(first)) & set(encode_stream(second))
    assert open_source(f"{path}:feed=Other") == second
    with pytest.raises(InputError, match="several feeds"):
        open_source(path)


@pytest.mark.parametrize(
    ("phase", "counts_per_second"),
    [
        ("seconds = 4", [100, 100, 100, 100]),
        ("seconds = 4, ramp_to = 500", [150, 250, 350, 450]),
        ("records = 240, ramp_to = 20", [90, 70, 50, 30]),
        ("seconds = 4, burst_rate = 1000, burst_seconds = 0.5, burst_every = 2", [100, 550, 100, 550]),
    ],
)
def test_constant_ramp_and_burst_rates_repeat_each_cycle(scenario, phase, counts_per_second):
    feed = open_source(scenario(f'[[feed]]\nstream = "sea"\nrate = 100\nphase = [{{ {phase} }}]'))
    send_times = feed.rate_schedule.compute_send_times(np.arange(2 * feed.length))
    assert np.bincount((send_times + 1e-9).astype(int)).tolist() == 2 * counts_per_second


@pytest.mark.parametrize("name", BUILTIN_SCENARIOS)
def test_builtin_scenario_opens_by_name(name):
    for feed in open_sources(name):
        assert feed.rate_schedule and len(feed.find_drifts())
        assert sum(map(len, feed.read_batches(50_000))) == feed.length


@pytest.mark.parametrize(
    ("phase", "expected_message"),
    [
        ("record = 5", "unknown parameter 'record'; choose from: concept, records, seconds"),
        ("concept = 1", "give either records or seconds"),
        ("seconds = 5", "seconds needs a rate"),
        ("records = 5, rate = 5", "some phases have a rate and some have none"),
        ("records = 5, concept = 4", "unknown concept '4'; choose from: 0, 1, 2, 3"),
        ("records = 5, noise = 10", "noise=10"),
        ("records = 5, gradual_records = 6", "cannot be longer"),
        ("records = 5, rate = 1, burst_rate = 9", "a burst needs"),
        ("records = 5, features.x9 = { low = 1 }", "unknown feature 'x9'; choose from: x0, x1, x2"),
        ("records = 5, features.x0 = { mean = 1 }", "features.x0: .*choose from: low, high"),
        ("records = 5, features.x0 = { low = 11 }", "must not exceed high"),
        ("records = 5, balance = 0.5, features.x0 = { low = 9 }", "balance needs class 1"),
    ],
)
def test_invalid_phase_error_names_feed_and_phase(scenario, phase, expected_message):
    text = f'[[feed]]\nname = "a"\nstream = "sea"\nphase = [{{ records = 5 }}, {{ {phase} }}]'
    with pytest.raises(InputError, match=rf"scenario.toml: feed 1 \(a\): phase 2: .*{expected_message}"):
        open_sources(scenario(text))


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("", r"at least one \[\[feed\]\]"),
        ("[[feed]]\nstream = sea", "line 2, column 10"),
        ("[[feeds]]", "choose from: feed, repeat"),
        ("[[feed]]", "feed 1: give a stream; choose from: stagger"),
        ('[[feed]]\nstream = "see"', "feed 1: unknown stream 'see'; choose from: stagger"),
        ('[[feed]]\nstream = "sea"\n' * 2, "feed 2: an earlier feed is also named"),
        (
            '[[feed]]\nstream = "sea"\nrate = 5\n[[feed]]\nstream = "stagger"',
            "'scenario/stagger' has no rate",
        ),
        ('[[feed]]\nstream = "sea:period=9"\nphase = [{ records = 5 }]', "leave period out"),
        ("feed = " + "[" * 100_000, "nested"),
        ("#" * 2_000_000, "bytes"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_scenario_error_names_file_and_cause(scenario, text, expected_message):
    with pytest.raises(InputError, match=f"scenario.toml: .*{expected_message}"):
        open_sources(scenario(text))
