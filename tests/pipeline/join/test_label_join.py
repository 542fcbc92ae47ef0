import gzip
import json
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwake.learners import parse_learners
from driftwake.models.snapshots import snapshot
from driftwake.models.summary import summarise_model
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.pipeline.join import JoinConfig, LabelJoin, id_index, pending_store
from driftwake.pipeline.join.ring import SEGMENT_SIZE
from driftwake.records.batch import Batch, DictionaryColumn
from driftwake.records.binary_columns import StringColumn
from driftwake.streams import open_source
from driftwake.streams.playback.label_delay import LabelDelay
from tests.models.snapshots.store_model import STORED
from tests.support.command import run_driftwake

PREDICTION_COUNTERS = ("accuracy.correct_count", "hit_counts", "prediction_counts")


def make_batch(events):
    """Each event is (id, x, label, time). An event whose x is None is a label-only row."""
    ids, xs, labels, times = zip(*events, strict=True)
    colours = DictionaryColumn.from_values(None if x is None else "rgb"[x % 3] for x in xs)
    keys = DictionaryColumn.from_values("ab"[(x or 0) % 2] for x in xs)
    numeric = {"x": np.array(xs, float)}
    return Batch(
        numeric,
        {"c": colours},
        DictionaryColumn.from_values(labels),
        keys,
        times=np.array(times),
        ids=StringColumn.from_values(ids),
        label_only=np.array([x is None for x in xs]),
    )


class JoinDriver:
    def __init__(self, config=None, learners=("nb",)):
        self.learners, self.config = parse_learners(learners), config
        self.join, self.entries, self.learned = LabelJoin(PrequentialEvaluator(self.learners), config), {}, []

    def process_messages(self, batch):
        for results, _, _ in self.join.process_batch(batch):
            rows = zip(next(iter(results.batch.numeric.values())), results.batch.labels.tolist(), strict=True)
            self.learned += [(x, label) for x, label in rows if label]
        return self

    def restart_from_checkpoint(self):
        self.entries = {
            name: data
            for name, data in (self.entries | self.join.drain_changes()).items()
            if data is not None
        }
        evaluator = PrequentialEvaluator(self.learners)
        for key, model in self.join.evaluator.models.items():
            evaluator.add_model(key, snapshot.load_snapshot(snapshot.dump_snapshot(model)))
        self.join = LabelJoin(evaluator, self.config)
        self.join.restore_entries(self.entries)

    def get_summaries(self):
        return [summarise_model(key, model) for key, model in sorted(self.join.evaluator.models.items())]


def test_each_id_is_learned_once_through_restarts():
    events = [
        ("1", 1, None, 0),
        ("2", 2, None, 1),
        ("2", None, "b", 2),
        ("1", None, "a", 3),
        ("1", None, "b", 4),
    ]
    events += [
        ("3", None, "a", 5),
        ("3", 3, None, 6),
        ("4", 4, None, 7),
        ("x", None, "a", 8),
        ("5", 5, None, 200),
    ]
    driver = JoinDriver(JoinConfig(label_timeout_ms=100))
    for event in events:
        driver.process_messages(make_batch([event])).restart_from_checkpoint()
    assert driver.learned == [(2, "b"), (1, "a"), (3, "a")]
    assert driver.join.counters._asdict() == {
        **{"pending": 1, "early": 0, "joined": 3, "expired": 1},
        **{"unmatched": 1, "duplicate": 1, "evicted": 0, "without_id": 0},
    }


def test_late_label_is_scored_against_the_prediction_made_on_receipt():
    records = [(str(x), 2 * x, None, 0) for x in range(10)]
    ((summary,),) = (
        JoinDriver()
        .process_messages(make_batch(records + [(str(x), None, "a", 0) for x in range(10)]))
        .get_summaries()
    )
    assert (summary["records"], summary["correct"], summary["unlabelled"]) == (10, 0, 0)
    assert summary["previous_label_accuracy"] == summary["majority_accuracy"] == 0


def test_early_label_outlasts_lagging_records_and_outlier_timestamp_expires_nothing():
    events = [("late", None, "a", 1000), ("1", 1, None, 0), ("2", 2, None, 10**13), ("3", 3, None, 5)]
    driver = JoinDriver(JoinConfig(label_timeout_ms=100)).process_messages(make_batch(events))
    assert driver.join.counters.pending == 3
    assert driver.process_messages(make_batch([("4", 4, None, 500), ("late", 5, None, 990)])).learned == [
        (5, "a")
    ]


def test_record_after_a_clock_jump_gets_the_full_timeout():
    hour, driver = 3_600_000, JoinDriver(JoinConfig(label_timeout_ms=3_600_000))
    for event in [("1", 1, None, 0), ("2", 2, None, 9 * hour), ("3", 3, None, 9 * hour + 1)]:
        driver.process_messages(make_batch([event])).restart_from_checkpoint()
    driver.process_messages(
        make_batch([("4", 4, None, 9 * hour + 2), ("1", None, "a", 0), ("2", None, "b", 0)])
    )
    assert driver.learned == [(2, "b")]


def run_reference_join(events, config):
    """A reference implementation, valid if labels have no timestamp and `max_pending` is not reached."""
    entries, learned, clock = {}, [], 0
    defers_labels = config.default_label and config.label_timeout_ms > 0
    for id, x, label, time in events:
        clock = clock if x is None else max(clock, time)
        for expired_id in [
            key for key, (start_time, *_) in entries.items() if start_time + config.label_timeout_ms < clock
        ]:
            _, pending_x, known_label = entries.pop(expired_id)
            if pending_x and config.default_label:
                learned.append((pending_x, known_label or config.default_label))
        start_time, pending_x, known_label = entries.get(id, (clock, x, label))
        if id in entries:
            if pending_x:
                known_label = known_label or label
            elif known_label and x:
                pending_x, known_label = x, label or known_label
                if defers_labels:  # the record's timeout starts now
                    start_time = clock
                    del entries[id]
        if pending_x and known_label and not defers_labels:
            learned.append((pending_x, known_label))
            pending_x = known_label = None
        entries[id] = start_time, pending_x, known_label
    return learned


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.sampled_from("123456"), st.sampled_from("rrllw"), st.sampled_from("ab")),
        min_size=9,
        max_size=50,
    ),
    st.builds(JoinConfig, st.integers(0, 20), st.sampled_from([1, 2, 3, 100]), st.sampled_from([None, "z"])),
    st.sets(st.integers(1, 8)),
)
def test_join_equals_reference_for_any_batch_boundaries(messages, config, boundaries):
    events = [("0", 99, None, 0)] + [
        (id, None if kind == "l" else index, None if kind == "r" else label, -100 if kind == "l" else index)
        for index, (id, kind, label) in enumerate(messages, 1)
    ]
    single_batch, split = JoinDriver(config).process_messages(make_batch(events)), JoinDriver(config)
    for start, stop in pairwise(
        [0, *sorted(boundary * len(events) // 9 for boundary in boundaries), len(events)]
    ):
        split.process_messages(make_batch(events[start:stop])).restart_from_checkpoint()
    assert single_batch.learned == split.learned
    assert single_batch.join.counters.pending <= config.max_pending
    if config.max_pending > len(events):
        assert single_batch.learned == run_reference_join(events, config)
    assert single_batch.get_summaries() == split.get_summaries()
    assert single_batch.join.counters == split.join.counters


@pytest.mark.parametrize("learner", ["dwm", "auto"])
def test_long_stream_is_independent_of_batch_size_and_restarts(learner):
    def learn_stream(batch_size, restart):
        driver = JoinDriver(JoinConfig(max_pending=20_000), [learner])
        for batch in LabelDelay(9_000, 0.1, 0, "s").interleave_labels(
            open_source("sea", count=50_000).read_batches(batch_size)
        ):
            driver.process_messages(batch)
            if restart:
                driver.restart_from_checkpoint()
        return driver

    single_batch, split = learn_stream(50_000, False), learn_stream(3_001, True)
    assert single_batch.get_summaries() == split.get_summaries()
    assert single_batch.join.counters == split.join.counters
    assert Counter(name.partition("/")[0] for name in split.entries)["ids"] <= 2.5 * 20_000 / SEGMENT_SIZE + 2


@pytest.mark.parametrize("learner", ["wm", "dwm:period=7", "dwm:base=tree", "eddm"])
def test_late_labels_give_the_same_digest_as_immediate_labels(learner):
    immediate, late = PrequentialEvaluator(parse_learners([learner])), JoinDriver(learners=[learner])
    immediate.process_batch(next(open_source("sea", count=5_000).read_batches(5_000)))
    for batch in LabelDelay(300, 0, 0, "s").interleave_labels(
        open_source("sea", count=5_000).read_batches(700)
    ):
        list(late.join.process_batch(batch, probabilities=True))
    assert late.get_summaries()[0][0]["digest"] == summarise_model("", immediate.models[""])[0]["digest"]


def test_labels_rejected_at_class_limit_add_no_delay():
    events = [(f"w{index}", 2, f"c{index}", 0) for index in range(1_100)] + [
        ("r", 2, None, 0),
        ("r", None, "c0", 0),
    ]
    single_batch = JoinDriver(learners=["auto"]).process_messages(make_batch(events))
    split = (
        JoinDriver(learners=["auto"])
        .process_messages(make_batch(events[:-1]))
        .process_messages(make_batch(events[-1:]))
    )
    split.restart_from_checkpoint()
    assert single_batch.get_summaries() == split.get_summaries()


def test_added_learner_learns_earlier_pending_records_without_being_scored():
    driver = JoinDriver().process_messages(
        make_batch([("0", 0, "a", 0), ("1", 2, None, 0), ("2", 4, None, 0)])
    )
    driver.learners = parse_learners(["nb", "dwm"])
    driver.restart_from_checkpoint()
    ((original, added),) = driver.process_messages(
        make_batch([("1", None, "a", 0), ("2", None, "a", 0)])
    ).get_summaries()
    assert (original["records"], added["records"], added["accuracy"]) == (3, 0, None)
    ((_, added),) = driver.process_messages(
        make_batch([("3", 6, None, 0), ("3", None, "a", 0)])
    ).get_summaries()
    assert (added["records"], added["correct"]) == (1, 1)


def read_stored_predictions(entries):
    """Return the prediction of `nb` for each x in a join's checkpoint entries, without the join's reader."""
    columns, _, names, cells, ends, metadata, *dtypes = msgspec.msgpack.decode(entries["records/0"])
    column_dtype, metadata_dtype = dtypes[:2] or ("<i4", "<i8")
    cells = np.frombuffer(cells, [("column", column_dtype), ("value", "<f8")])
    xs = cells["value"][cells["column"] == columns.index("nx")].astype(int)
    metadata = np.frombuffer(metadata, metadata_dtype).reshape(-1, len(names))
    has_cells = np.diff(np.frombuffer(ends, "<i4")) > 0
    return dict(zip(xs.tolist(), metadata[has_cells, names.index("nb")].tolist(), strict=True))


@pytest.mark.parametrize("version", range(1, id_index.VERSION + 1))
def test_pending_records_of_every_format_are_learned_once_and_scored_on_stored_predictions(version):
    """Each fixture was saved after 120 events, with records 40 to 59 pending, by that release's `nb`."""
    labels = ["ab"[(x + 20) % 3 == 0] for x in range(-20, 80)]
    events = [
        event
        for x, label in enumerate(labels)
        for event in [(f"é{x}", x, None, x), (f"é{x - 20}", None, label, x)]
    ]
    path = STORED / f"pending-{version}.msgpack.gz"
    fixture, resumed = msgspec.msgpack.decode(gzip.decompress(path.read_bytes())), JoinDriver()
    resumed.join.evaluator.restore_entries(fixture["models"])
    resumed.join.restore_entries(fixture["join"])
    resumed.entries = fixture["join"]
    resumed.restart_from_checkpoint()  # overwrites the fixture's entries with the current format
    models = resumed.join.evaluator.models
    expected_counts = {
        key: {name: model.learner_entries["nb"].score[name].copy() for name in PREDICTION_COUNTERS}
        for key, model in models.items()
    }

    predictions = {x: index for x, index in read_stored_predictions(fixture["join"]).items() if x >= 40}
    assert list(predictions) == list(range(40, 60))
    for result, _, is_late in resumed.join.process_batch(make_batch(events[120:])):
        xs = result.batch.numeric["x"].astype(int)
        predictions |= zip(xs[~is_late].tolist(), result.predictions[0, ~is_late].tolist(), strict=True)
        resumed.learned += zip(xs[is_late].tolist(), result.batch.labels[is_late].tolist(), strict=True)

    uninterrupted = JoinDriver().process_messages(make_batch(events))
    assert resumed.learned == uninterrupted.learned[40:] == [(x, labels[x + 20]) for x in range(40, 80)]
    assert resumed.join.counters == uninterrupted.join.counters
    immediate = JoinDriver()
    immediate.join.evaluator.restore_entries(fixture["models"])
    immediate.process_messages(make_batch([(str(x), x, label, 0) for x, label in resumed.learned]))
    for x, label in resumed.learned:
        key, prediction = "ab"[x % 2], predictions[x]
        is_correct = prediction == models[key].classes.index(label)
        expected_counts[key]["accuracy.correct_count"] += is_correct
        expected_counts[key]["hit_counts"][prediction] += is_correct
        expected_counts[key]["prediction_counts"][prediction] += 1
    for key, model in models.items():
        expected_model, score = uninterrupted.join.evaluator.models[key], model.learner_entries["nb"].score
        assert model.compute_digest("nb") == immediate.join.evaluator.models[key].compute_digest("nb")
        assert model.baselines.to_bytes() == expected_model.baselines.to_bytes()
        for name in ("accuracy.record_count", "label_counts"):
            np.testing.assert_array_equal(score[name], expected_model.learner_entries["nb"].score[name])
        for name, expected in expected_counts[key].items():
            np.testing.assert_array_equal(score[name], expected)


def test_records_in_sealed_segments_are_read_back_unchanged():
    driver = JoinDriver().process_messages(
        make_batch([(str(index), index, None, 0) for index in range(40_000)])
    )
    labels = [(str(index), None, "a", 0) for index in range(39_999, 0, -997)]
    driver.process_messages(make_batch(labels[::2])).restart_from_checkpoint()
    driver.process_messages(make_batch(labels[1::2]))
    assert driver.learned == [(int(id), "a") for id, *_ in labels[::2] + labels[1::2]]


def test_checkpoint_contains_only_changed_entries():
    driver = JoinDriver().process_messages(
        make_batch([(str(index), index, None, 0) for index in range(30_000)])
    )
    driver.join.drain_changes()
    assert set(driver.process_messages(make_batch([("9000", None, "a", 0)])).join.drain_changes()) == {
        "head",
        "states/1",
    }


def test_sparse_records_are_split_into_batches_below_max_cells(monkeypatch):
    monkeypatch.setattr(pending_store, "MAX_CELLS", 50)
    join = LabelJoin(
        PrequentialEvaluator(parse_learners(["nb"])), JoinConfig(label_timeout_ms=1, default_label="ok")
    )
    for index in range(20):
        list(
            join.process_batch(
                replace(make_batch([(str(index), 0, None, 0)]), numeric={f"x{index}": np.ones(1)})
            )
        )
    results = list(join.process_batch(make_batch([("last", 0, None, 10)])))
    assert len(results) > 1
    assert len(join.evaluator.models["a"].vocabulary.names.numeric) == 20


def test_evaluate_simulates_late_and_missing_labels():
    def evaluate_sea(*options):
        (summary,) = json.loads(
            run_driftwake("evaluate", "sea", "--learner", "nb", "--count", 5000, "--json", *options).stdout
        )
        return summary

    immediate, late = evaluate_sea(), evaluate_sea("--label-delay", 1000)
    assert late["digest"] == immediate["digest"]
    assert late["correct"] <= 4000 < immediate["correct"]
    assert 2300 < evaluate_sea("--label-delay", 10, "--missing-labels", 0.5)["records"] < 2700


def test_join_has_no_checkpoint_entries_until_it_is_used():
    driver = JoinDriver()
    driver.restart_from_checkpoint()
    assert (driver.entries, driver.join.is_active) == ({}, False)
    driver.process_messages(make_batch([("1", 1, None, 0)])).restart_from_checkpoint()
    assert driver.join.is_active
    assert msgspec.msgpack.decode(driver.entries["head"])["marks"].keys() >= {"doubted", "pending"}
