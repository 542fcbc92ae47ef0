"""Error rate alerts, on synthetic errors and on real learners."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwake.models.events import DriftAlert
from driftwake.models.snapshots import snapshot
from driftwake.models.summary import summarise_model
from driftwake.records.batch import Batch, DictionaryColumn
from driftwake.scoring.alerts.config import AlertConfig
from driftwake.streams import open_source
from tests.models.snapshots.store_model import STORED
from tests.support.learning import make_evaluator

START_TIME = 1_700_000_000_000


def make_rates(*phases):
    """Return a rate per record. A phase is (length, rate) or (length, first rate, last rate)."""
    return np.concatenate([np.linspace(ends[0], ends[-1], length) for length, *ends in phases])


def make_error_batch(error_rates, rare_error_rates=None, rare_fraction=0.3, seed=0):
    """Return one record per second, with an external prediction that is wrong at the given rates."""
    rng, size = np.random.default_rng(seed), len(error_rates)
    is_rare = rng.random(size) < rare_fraction
    rare_error_rates = error_rates if rare_error_rates is None else rare_error_rates
    is_wrong = rng.random(size) < np.where(is_rare, rare_error_rates, error_rates)
    labels, predictions = (
        DictionaryColumn(codes.astype(np.int32), ["common", "rare"])
        for codes in (is_rare, is_rare ^ is_wrong)
    )
    return Batch({}, {}, labels, times=START_TIME + 1000 * np.arange(size), predictions=predictions)


def collect_alerts(batch, evaluator=None, **alert_options):
    evaluator = evaluator or make_evaluator("watched", alert_config=AlertConfig(**alert_options))
    return [event for _, event in evaluator.process_batch(batch).events if isinstance(event, DriftAlert)]


@pytest.mark.parametrize("rate", [0.0, 0.005, 0.1, 0.3, 0.4, 1.0])
def test_constant_error_rate_raises_no_alert(rate):
    assert collect_alerts(make_error_batch(make_rates((500_000, rate)))) == []


def test_single_error_raises_no_alert():
    assert collect_alerts(make_error_batch(make_rates((100, 0), (1, 1), (1000, 0)))) == []


@pytest.mark.parametrize(
    ("expected", "phases"),
    [
        pytest.param(0, [(5000, 0.4), (20_000, 0.05)], id="an improvement"),
        pytest.param(0, [(300, 0.5, 0.2), (3000, 0.2, 0.1), (20_000, 0.1)], id="a learning curve"),
        pytest.param(0, [(20_000, 0.1), (100_000, 0.12)], id="a rise below the threshold"),
        pytest.param(1, [(50_000, 0.1), (50_000, 0.15)], id="the smallest rise"),
        pytest.param(1, [(2000, 0.1), (50_000, 0.3)], id="a step"),
        pytest.param(1, [(1000, 0.0), (1000, 1.0)], id="from perfect to always wrong"),
        pytest.param(1, [(5000, 0.1), (3000, 0.1, 0.8), (5000, 0.8)], id="a steep ramp"),
        pytest.param(1, [(5000, 0.1), (50_000, 0.1, 0.4), (20_000, 0.4)], id="a slow ramp"),
        pytest.param(1, [(5000, 0.4), (3000, 0.05), (3000, 0.25)], id="a rise from a new low"),
        pytest.param(2, [(5000, 0.1), (10_000, 0.3), (5000, 0.6)], id="two steps"),
        pytest.param(20, [(850, 0.05), (150, 0.7)] * 20, id="a recurring change"),
    ],
)
def test_each_change_raises_one_alert(expected, phases):
    assert [len(collect_alerts(make_error_batch(make_rates(*phases), seed=seed))) for seed in range(5)] == [
        expected
    ] * 5


def test_rise_from_10_to_30_percent_is_detected_early_and_located_accurately():
    events = [
        collect_alerts(make_error_batch(make_rates((2000, 0.1), (1000, 0.3)), seed=seed))[0]
        for seed in range(50)
    ]
    assert min(event.record for event in events) > 2000
    assert np.median([event.record for event in events]) < 2250
    assert np.median([abs(event.began_record - 2001) for event in events]) < 32
    assert np.median([event.error_before for event in events]) == pytest.approx(0.1, abs=0.01)
    assert np.median([event.error_after for event in events]) == pytest.approx(0.3, abs=0.05)


def test_event_has_record_times_and_the_worst_class():
    (event,) = collect_alerts(
        make_error_batch(make_rates((6000, 0.05)), make_rates((5000, 0.05), (1000, 0.8)))
    )
    assert event.time == START_TIME + 1000 * (event.record - 1)
    assert event.began_time == START_TIME + 1000 * (event.began_record - 2)
    assert (event.cause, event.learner, event.worst_class.name) == ("error", "watched", "rare")
    assert event.worst_class.recall_before > 0.9 > 0.5 > event.worst_class.recall_after


def assert_equals_recount(event, batch):
    labels, is_correct = np.array(batch.labels.tolist()), batch.labels.codes == batch.predictions.codes
    worst = event.worst_class
    for rows, error, recall in (
        (slice(event.reference_record - 1, event.began_record - 1), event.error_before, worst.recall_before),
        (slice(event.began_record - 1, event.record), event.error_after, worst.recall_after),
    ):
        assert error == pytest.approx(1 - is_correct[rows].mean(), abs=1e-6)
        class_hits = is_correct[rows][labels[rows] == worst.name]
        assert recall == (pytest.approx(class_hits.mean(), abs=1e-6) if len(class_hits) else None)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    phases=st.lists(
        st.tuples(
            st.integers(100, 9_000),
            st.sampled_from([0, 0.02, 0.3, 1]),
            st.sampled_from([0, 0.1, 0.9]),
            st.sampled_from([0, 0.01, 0.3, 1]),
        ),
        max_size=6,
    ),
    seed=st.integers(0, 1_000),
)
def test_event_figures_equal_a_recount(phases, seed):
    """Each phase is a length, the two classes' error rates, and the rare class's fraction."""
    lengths, *columns = zip(*phases, (20_000, 0, 0, 0.1), (1_000, 1, 1, 0.1), strict=True)
    batch = make_error_batch(*(np.repeat(column, lengths) for column in columns), seed=seed)
    events = collect_alerts(batch)
    assert events
    for event in events:
        assert_equals_recount(event, batch)


def test_new_class_has_no_recall_before():
    batch = make_error_batch(
        make_rates((6_000, 0.01)), make_rates((6_000, 1)), make_rates((5_000, 0), (1_000, 0.5))
    )
    batch = replace(
        batch, labels=DictionaryColumn(batch.labels.codes * (np.arange(6_000) >= 5_025), batch.labels.names)
    )
    (event,) = collect_alerts(batch)
    assert (event.worst_class.name, event.worst_class.recall_before) == ("rare", None)
    assert_equals_recount(event, batch)


def test_alert_that_spans_an_upgrade_from_format_2_equals_a_recount():
    """The fixture is the model of release 0.2.0 after the first 5,100 of these records."""
    batch, evaluator = make_error_batch(make_rates((5_000, 0.1), (1_000, 0.3))), make_evaluator("watched")
    evaluator.add_model("", snapshot.load_snapshot((STORED / "rising-error-2.model").read_bytes()))
    (event,) = collect_alerts(batch[5_100:], evaluator)
    assert event.record == collect_alerts(batch)[0].record
    assert_equals_recount(event, batch)


def test_poorly_predicted_class_that_becomes_frequent_is_the_worst_class():
    rare_fraction = make_rates((20_000, 0.01), (1000, 0.4))
    (event,) = collect_alerts(
        make_error_batch(make_rates((21_000, 0.01)), make_rates((21_000, 0.9)), rare_fraction)
    )
    assert event.worst_class.name == "rare"


@pytest.mark.parametrize("seed", range(5))
def test_rare_class_collapse_is_detected_when_accuracy_barely_changes(seed):
    batch = make_error_batch(
        make_rates((60_000, 0.02)), make_rates((30_000, 0.1), (30_000, 0.9)), rare_fraction=0.005, seed=seed
    )
    (event,) = collect_alerts(batch)
    assert (event.cause, event.worst_class.name) == ("recall", "rare")
    assert 30_000 < event.record < 38_000
    assert event.error_after < 0.03
    assert_equals_recount(event, batch)


def test_stationary_error_bursts_raise_no_alert_after_warm_up():
    lengths = np.random.default_rng(0).geometric([1 / 45, 1 / 5], (6000, 2)).ravel()
    burst_rates = np.repeat(np.tile([0.0, 1.0], 6000), lengths)
    events = collect_alerts(make_error_batch(np.concatenate([burst_rates, make_rates((2000, 0.5))])))
    assert [event.record > len(burst_rates) for event in events if event.record > 10_000] == [True]


def test_smallest_rise_and_false_alarm_every_control_sensitivity():
    small_rise = make_error_batch(make_rates((50_000, 0.005), (50_000, 0.025)))
    assert (len(collect_alerts(small_rise)), len(collect_alerts(small_rise, smallest_rise=0.01))) == (0, 1)
    assert (
        0 < len(collect_alerts(make_error_batch(make_rates((1_000_000, 0.3))), false_alarm_every=1000)) < 1000
    )


def test_learner_warm_up_and_restarts_raise_no_alert():
    evaluator = make_evaluator("wm", "dwm", "eddm")
    (batch,) = open_source("sea:thresholds=8", count=300_000).read_batches(300_000)
    keys = DictionaryColumn((np.arange(len(batch)) // 5000).astype(np.int32), list(map(str, range(60))))
    assert evaluator.process_batch(replace(batch, keys=keys)).events == []
    assert sum(model.learner_entries["eddm"].score["drift_count"] for model in evaluator.models.values()) > 50


RECURRING_DRIFT = make_error_batch(make_rates(*[(1500, 0.05), (500, 0.6)] * 3))


@settings(max_examples=15)
@given(boundaries=st.lists(st.integers(0, len(RECURRING_DRIFT)), max_size=8), alert_offset=st.integers(-1, 1))
def test_events_do_not_depend_on_batch_boundaries_or_restores(boundaries, alert_offset):
    reference = make_evaluator("watched")
    expected, actual, evaluator = collect_alerts(RECURRING_DRIFT, reference), [], make_evaluator("watched")
    for start, end in itertools.pairwise(
        sorted([0, *boundaries, expected[0].record + alert_offset, len(RECURRING_DRIFT)])
    ):
        actual += collect_alerts(RECURRING_DRIFT[start:end], evaluator)
        for key, model in list(evaluator.models.items()):
            evaluator.add_model(key, snapshot.load_snapshot(snapshot.dump_snapshot(model)))
    assert actual == expected and len(actual) == 3
    assert snapshot.dump_snapshot(evaluator.models[""]) == snapshot.dump_snapshot(reference.models[""])


def test_alert_config_does_not_affect_the_digest():
    (batch,) = open_source("stagger:period=4000,noise=0.05", count=12_000).read_batches(12_000)
    default, insensitive = (
        make_evaluator("dwm"),
        make_evaluator("dwm", alert_config=AlertConfig(1e30, 0.9, 1.0)),
    )
    default.process_batch(batch[:6000])
    insensitive.add_model("", snapshot.load_snapshot(snapshot.dump_snapshot(default.models[""])))
    for evaluator in (default, insensitive):
        evaluator.process_batch(batch[6000:])
    (default_summary,), (insensitive_summary,) = (
        summarise_model("", evaluator.models[""]) for evaluator in (default, insensitive)
    )
    assert (default_summary["alerts"], insensitive_summary["alerts"]) == (2, 1)
    assert default_summary["digest"] == insensitive_summary["digest"]


def test_precision_recall_and_balanced_accuracy():
    evaluator = make_evaluator("watched")
    evaluator.process_batch(
        Batch(
            {},
            {},
            DictionaryColumn.from_values([*"aaaabb", None]),
            predictions=DictionaryColumn.from_values("aaabbcb"),
        )
    )
    (summary,) = summarise_model("", evaluator.models[""])
    assert summary["classes"] == {
        "a": {"records": 4, "precision": 1.0, "recall": 0.75},
        "b": {"records": 2, "precision": 0.5, "recall": 0.5},
        "c": {"records": 0, "precision": 0.0, "recall": None},
    }
    assert summary["balanced_accuracy"] == 0.625
