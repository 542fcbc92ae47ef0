"""The join at `--max-pending`, and with a default label."""

import json

import numpy as np
import pytest

from driftwake.models.events import DriftAlert
from driftwake.pipeline.join import JoinConfig, decode_join_counters
from driftwake.records.batch import Batch, DictionaryColumn
from driftwake.records.binary_columns import StringColumn
from tests.pipeline.join.test_label_join import JoinDriver, make_batch
from tests.support.command import run_driftwake

NEVER = -1


def make_events(delays, labels=None, times=None):
    """Record i has x = i. Its label follows after `delays[i]` milliseconds, unless that is NEVER."""
    times = range(len(delays)) if times is None else times
    records = [(str(index), index, None, time) for index, time in enumerate(times)]
    labels = [
        (str(index), None, "a" if labels is None else labels[index], time + delays[index])
        for index, time in enumerate(times)
        if delays[index] != NEVER
    ]
    return sorted(records + labels, key=lambda event: event[3])


def list_learned(events, config):
    """Return the learned records and the counters, asserting that batching and restarts change neither."""
    batch = make_batch(events)
    single_batch, split = JoinDriver(config).process_messages(batch), JoinDriver(config)
    for start in range(0, len(batch), batch_size := len(batch) // 7 + 1):
        split.process_messages(batch[start : start + batch_size]).restart_from_checkpoint()
    assert (single_batch.learned, single_batch.join.counters) == (split.learned, split.join.counters)
    return single_batch.learned, single_batch.join.counters


def test_burst_loses_only_the_excess():
    times = sorted([*range(10_000), *[3_000] * 600])
    learned, counts = list_learned(make_events([1_000] * len(times), times=times), JoinConfig(1_200, 1_500))
    assert (len(learned), counts.evicted) == (len(times) - 101, 101)


@pytest.mark.parametrize(("min_delay", "max_delay"), [(400, 400), (380, 420), (0, 800)])
def test_sustained_overload_loses_only_the_excess(min_delay, max_delay):
    delays = np.random.default_rng(0).integers(min_delay, max_delay + 1, 10_000)
    learned, counts = list_learned(make_events(delays), JoinConfig(max_pending=300))
    assert len(learned) + counts.evicted == 10_000
    assert len(learned) > 0.97 * 10_000 * 300 / 400


def test_closed_ids_and_orphaned_labels_do_not_evict_a_pending_record():
    events = make_events([5_000, *[0] * 2_000]) + [(f"orphan{index}", None, "a", 0) for index in range(2_000)]
    learned, counts = list_learned(sorted(events, key=lambda event: event[3]), JoinConfig(max_pending=10))
    assert (len(learned), learned[-1], counts.pending) == (2_001, (0, "a"), 0)


def test_records_that_are_never_labelled_do_not_block_the_join():
    delays = np.where(np.random.default_rng(0).random(10_000) < 0.5, NEVER, 100)
    learned, _ = list_learned(make_events(delays), JoinConfig(max_pending=300))
    assert len(learned) == (delays != NEVER).sum()


@pytest.mark.parametrize("delay", [100, 2_000])
def test_join_resumes_after_an_outage_of_labels(delay):
    learned, _ = list_learned(make_events([NEVER] * 1_000 + [delay] * 20_000), JoinConfig(max_pending=300))
    assert len(learned) > 0.8 * 20_000 * min(1, 300 / delay)


def test_overload_does_not_favour_the_class_with_faster_labels():
    is_slow = np.random.default_rng(0).random(40_000) < 0.3
    events = make_events(np.where(is_slow, 3_000, 5), np.where(is_slow, "slow", "fast").tolist())
    learned, _ = list_learned(events, JoinConfig(max_pending=300))
    assert np.mean([label == "slow" for x, label in learned if x > 10_000]) == pytest.approx(0.3, abs=0.03)


def test_checkpoint_size_is_bounded_when_few_records_stay_pending():
    count = 150_000
    is_slow = np.arange(count) % 1_000 == 0
    batch = make_batch(make_events(np.where(is_slow, 2 * count, 3)))
    driver = JoinDriver(JoinConfig(max_pending=1_000))
    for start in range(0, len(batch) - 150, 10_000):
        driver.process_messages(
            batch[start : min(start + 10_000, len(batch) - 150)]
        ).restart_from_checkpoint()
        assert sum(map(len, driver.entries.values())) < 1_000_000
    assert driver.process_messages(batch[-150:]).learned[-150:] == [(x, "a") for x in range(0, count, 1_000)]


def test_evictions_are_logged_once_and_saved(caplog):
    driver = JoinDriver(JoinConfig(max_pending=2))
    for index in range(10):
        driver.process_messages(make_batch([(str(index), index, None, 0)]))
    assert [message for message in caplog.messages if "--max-pending" in message] == caplog.messages[:1] != []
    assert decode_join_counters(driver.join.drain_changes()["head"]).evicted == 8


def test_evaluate_reports_evictions(tmp_path):
    path = tmp_path / "records.jsonl"
    records = [{"id": index, "time": 1_700_000_000, "x": index} for index in range(10)]
    records += [{"id": index, "time": 1_700_000_000, "label": index} for index in range(2)]
    path.write_text("\n".join(map(json.dumps, records)))
    options = (
        "--learner nb --id-field id --time-field time --label-field label --label-wait 1h --max-pending 4"
    )
    result = run_driftwake("evaluate", path, *options.split())
    assert "6 records or early labels were evicted" in result.stderr


def test_default_label_learns_every_record_at_its_timeout_in_order():
    events = [("early", None, "yes", 0), ("late", 1, None, 0), ("none", 2, None, 1), ("own", 3, "yes", 2)]
    events += [("early", 4, None, 3), ("late", None, "yes", 4), ("young", 5, "yes", 100)]
    driver = JoinDriver(JoinConfig(label_timeout_ms=100, default_label="no"))
    for event in events:
        driver.process_messages(make_batch([event])).restart_from_checkpoint()
    assert driver.learned == []
    driver.process_messages(make_batch([("last", 6, None, 104)]))
    assert driver.learned == [(1, "yes"), (2, "no"), (3, "yes"), (4, "yes")]
    assert (driver.join.counters.pending, driver.join.counters.expired) == (2, 1)


@pytest.mark.parametrize("delay", [-5, 0, 900])
def test_eviction_with_a_default_label_is_independent_of_the_label(delay):
    def list_learned_rows(is_positive):
        events = make_events(np.where(is_positive, delay, NEVER), ["yes"] * len(is_positive))
        learned, _ = list_learned(events, JoinConfig(1_000, 300, "no"))
        assert all((label == "yes") == is_positive[int(x)] for x, label in learned)
        return [x for x, _ in learned]

    rows = list_learned_rows(np.random.default_rng(0).random(10_000) < 0.2)
    assert rows == list_learned_rows(np.zeros(10_000, bool))
    assert len(rows) == 9 * 300


def test_record_whose_early_label_was_evicted_does_not_get_the_default_label():
    labels = [(str(index), None, "yes", index) for index in range(50)]
    records = [(str(index), index, None, index) for index in range(100)]
    learned, _ = list_learned(labels + records, JoinConfig(5, 20, "no"))
    assert all((label == "yes") == (x < 50) for x, label in learned)
    assert {label for _, label in learned} == {"yes", "no"}


@pytest.mark.parametrize("is_warm", [False, True])
@pytest.mark.parametrize("learner", ["nb", "auto"])
def test_positive_only_labels_cause_no_false_positives_or_alerts(learner, is_warm):
    random, count, timeout = np.random.default_rng(0), 12_000, 3_000
    is_fraud = random.random(2 * count) < 0.02
    amounts = random.normal(np.where(is_fraud, 400, 60), 30)
    driver = JoinDriver(JoinConfig(timeout, default_label="no"), [learner])
    if is_warm:
        labels = DictionaryColumn(is_fraud[count:].astype(np.int32), ["no", "yes"])
        driver.join.evaluator.process_batch(Batch({"x": amounts[count:]}, {}, labels))
    events = make_events(
        np.where(is_fraud[:count], random.integers(0, timeout, count), NEVER), ["yes"] * count
    )
    ids, rows, labels, times = zip(*events, strict=True)
    values = np.array([np.nan if row is None else amounts[row] for row in rows])
    batch = Batch(
        {"x": values},
        {},
        DictionaryColumn.from_values(labels),
        times=np.array(times),
        ids=StringColumn.from_values(ids),
    )
    flagged_count = 0
    for results, _, is_late in driver.join.process_batch(batch):
        assert not [event for _, event in results.events if isinstance(event, DriftAlert)]
        flagged_count += results.decode_classes(results.predictions[0])[~is_late].tolist().count("yes")
    assert 0.5 < flagged_count / is_fraud[:count].sum() < 1.2
