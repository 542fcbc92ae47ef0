import json
from itertools import islice

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from driftwake.core.errors import InputError
from driftwake.serialization.json.writer import encode_records
from driftwake.streams import GeneratedStream, derive_trial_seed, open_source
from driftwake.streams.generators import GENERATORS
from tests.support.streams import encode_stream, read_single_batch

parametrize_generators = pytest.mark.parametrize("name", GENERATORS)


def generate_records(spec, **options):
    return [json.loads(message) for message in encode_stream(open_source(spec, **options))]


@pytest.mark.parametrize(
    ("name", "length", "drifts"),
    [
        ("stagger", 120, [40, 80]),
        ("sea", 50_000, [12_500, 25_000, 37_500]),
        ("hyperplane", 3000, [1000, 2000]),
        ("sine1g", 500, [150]),
    ],
)
def test_default_schedule_matches_paper(name, length, drifts):
    stream = open_source(name)
    assert (len(read_single_batch(stream)), stream.find_drifts().tolist()) == (length, drifts)


def test_stagger_follows_its_three_rules():
    rules = [
        lambda size, color, shape: size == "small" and color == "red",
        lambda size, color, shape: color == "green" or shape == "circle",
        lambda size, color, shape: size in ("medium", "large"),
    ]
    for index, record in enumerate(generate_records("stagger", count=1000)):
        assert record["concept"] == index // 40 % 3
        assert record["label"] == rules[record["concept"]](**record["features"])


def test_sea_noise_flips_ten_percent_of_labels_and_no_feature():
    noisy, clean = read_single_batch(open_source("sea")), read_single_batch(open_source("sea:noise=0"))
    x = noisy.numeric
    assert np.array_equal(clean.labels.codes, x["x0"] + x["x1"] <= np.repeat([8, 9, 7, 9.5], 12_500))
    assert (noisy.labels.codes != clean.labels.codes).mean() == pytest.approx(0.1, abs=0.005)
    assert np.abs(np.corrcoef(list(x.values())) - np.eye(3)).max() < 0.02


@pytest.mark.parametrize(
    ("name", "fractions"), [("stagger", [1 / 9, 5 / 9, 2 / 3]), ("sea", [0.32, 0.405, 0.245, 0.451])]
)
def test_holdout_has_noise_free_positive_fraction_of_each_concept(name, fractions):
    stream = open_source(name)
    labels = stream.generate_holdout([0, *stream.find_drifts()], 50_000).labels.codes
    assert labels.reshape(len(fractions), -1).mean(axis=1) == pytest.approx(fractions, abs=0.008)


def test_hyperplane_weights_change_linearly_and_reverse_at_period_ends():
    generator = open_source("hyperplane:dimensions=500").generator
    weights = generator.compute_weights(np.arange(3001), np.random.SeedSequence(1))
    steps = np.diff(weights)
    assert weights[:, 0].min() >= 0 and weights[:, 0].max() <= 1
    assert np.allclose(np.abs(steps), 0.3 / 1000)
    is_reversed = np.diff(np.sign(steps)) != 0
    assert np.flatnonzero(is_reversed.any(axis=0)).tolist() == [999, 1999]
    assert is_reversed[:, [999, 1999]].mean() == pytest.approx(0.1, abs=0.03)


def test_hyperplane_swaps_classes_at_each_drift():
    batch = read_single_batch(open_source("hyperplane:dimensions=1,change=0,noise=0"))
    assert np.array_equal(batch.labels.codes, (batch.numeric["x0"] >= 0.5) ^ (np.arange(3000) // 1000 == 1))


def test_sine1g_transition_probability_is_linear():
    batch = open_source("sine1g").generate_holdout([0, 149, 199, 249, 299, 349, 499], 20_000)
    is_swapped = batch.labels.codes != (batch.numeric["y"] < np.sin(batch.numeric["x"]))
    assert is_swapped.reshape(7, -1).mean(axis=1) == pytest.approx([0, 0, 0.25, 0.5, 0.75, 1, 1], abs=0.012)


def test_gradual_drift_of_width_one_is_abrupt():
    batch = read_single_batch(open_source("sine1g:width=1"))
    first_rule = batch.numeric["y"] < np.sin(batch.numeric["x"])
    assert np.array_equal(batch.labels.codes, first_rule ^ (np.arange(500) >= 150))


@parametrize_generators
@given(size=st.integers(20, 2000), count=st.integers(1, 1500))
def test_neither_batch_size_nor_count_changes_a_record(name, size, count):
    assert (
        encode_stream(open_source(name, count=count), size)
        == encode_stream(open_source(name, count=1500))[:count]
    )


@given(
    period=st.integers(1, 30), start=st.integers(0, 50), width=st.integers(1, 30), count=st.integers(1, 300)
)
def test_each_drift_is_one_change_of_concept(period, start, width, count):
    stream = open_source(f"stagger:period={period},start={start},width={min(width, period)}", count=count)
    changes = np.flatnonzero(np.diff(read_single_batch(stream).concepts)) + 1
    assert changes.tolist() == stream.find_drifts().tolist() == list(range(start or period, count, period))


@parametrize_generators
def test_holdout_is_independent_of_training_records_and_chunking(name):
    stream, indexes = open_source(name, count=1000), [5, 6, 7, 200, 201, 990, 3]
    combined = encode_records(stream.generate_holdout(indexes, 20))
    assert combined == [
        message for index in indexes for message in encode_records(stream.generate_holdout([index], 20))
    ]
    assert encode_records(stream.generate_holdout(range(1000), 1)) != encode_stream(stream)
    if name != "stagger":  # it has only 27 different records
        assert len(set(combined) - set(encode_stream(stream))) == len(combined)


def test_unbounded_stream_extends_bounded_stream():
    endless = replace(open_source("stagger"), length=None)
    messages = [
        message for batch in islice(endless.read_batches(100), 5) for message in encode_records(batch)
    ]
    assert messages == encode_stream(open_source("stagger", count=500))


@parametrize_generators
def test_stream_round_trips_through_json(name):
    stream = open_source(name, seed=5, count=300).reseed_for_trial(2)
    assert encode_stream(
        msgspec.json.decode(msgspec.json.encode(stream), type=GeneratedStream)
    ) == encode_stream(stream)


def test_decoding_rejects_unregistered_generator_tag():
    encoded = msgspec.to_builtins(open_source("sea"))
    encoded["generator"]["name"] = "os.system"
    with pytest.raises(msgspec.ValidationError, match=r"generator\.name"):
        msgspec.convert(encoded, GeneratedStream)


def test_seeds_and_trials_give_different_records():
    assert len({derive_trial_seed(seed, trial) for seed in range(30) for trial in range(30)}) == 900
    streams = [
        open_source("sine1g"),
        open_source("sine1g", seed=1),
        open_source("sine1g").reseed_for_trial(0),
    ]
    assert len({message for stream in streams for message in encode_stream(stream)}) == 1500


@pytest.mark.parametrize(
    ("spec", "expected_message"),
    [
        ("sae", "no such file, generator .stagger, sea, hyperplane, sine1g. or scenario .*tour"),
        ("sea:nois=1", "unknown parameter 'nois'; choose from: .*noise"),
        ("sea:noise=2", "noise=2"),
        ("sea:thresholds=8/nan", "thresholds"),
        ("sine1g:width=1000", "must not exceed period"),
        ("hyperplane:dimensions=0", "dimensions=0"),
    ],
)
def test_invalid_spec_error_names_cause(spec, expected_message):
    with pytest.raises(InputError, match=expected_message):
        open_source(spec)
