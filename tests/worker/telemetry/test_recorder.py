from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from driftwake.learners import parse_learners
from driftwake.models.events import DriftAlert
from driftwake.models.summary import summarise_model
from driftwake.records.batch import Batch, DictionaryColumn
from driftwake.streams import open_source
from tests.pipeline.join.test_label_join import JoinDriver, make_batch


def generate_batch(source, count, keys):
    (batch,) = open_source(source, count=count).read_batches(count)
    codes = (np.arange(count) % len(keys)).astype(np.int32)
    return replace(batch, keys=DictionaryColumn(codes, keys), times=1000 * np.arange(count))


def make_labelled_batch(keys, labels):
    return Batch(
        {"x": np.arange(len(keys)) % 3.0},
        {},
        DictionaryColumn.from_values(labels),
        DictionaryColumn.from_values(keys),
    )


def test_counters_and_gauges_equal_the_model_summary(start_exporter):
    exporter = start_exporter(learners=["dwm", "eddm"])
    evaluator, batch = exporter.assign_task(), generate_batch("sea", 50_000, ["sea"])
    for start in range(0, 50_000, 7_000):
        exporter.process_batch(evaluator, batch[start : start + 7_000])
    scrape = exporter.scrape_metrics()
    for summary in summarise_model("sea", evaluator.models["sea"]):
        expected = {
            "predictions_total": summary["records"],
            "prediction_errors_total": summary["records"] - summary["correct"],
            "drifts_total": summary["drifts"],
            "drift_warnings_total": summary["warnings"],
            "experts_added_total": summary["experts_added"],
            "experts_removed_total": summary["experts_removed"],
            "experts": summary["experts"],
            "recent_accuracy": summary["recent_accuracy"],
        }
        actual = {name: scrape.get_value(name, stream="sea", learner=summary["learner"]) for name in expected}
        assert actual == pytest.approx(expected)
    for name, field in (("previous", "previous_label_accuracy"), ("majority", "majority_accuracy")):
        assert 1 - scrape.get_value("baseline_errors_total", baseline=name) / 50_000 == pytest.approx(
            summary[field]
        )
    assert scrape.get_value("true_drifts_total") == 3
    assert scrape.get_value("last_true_drift_timestamp_seconds") == 37_500
    assert scrape.get_value("last_drift_timestamp_seconds", learner="eddm") > 0


def test_added_learner_is_not_counted_on_records_that_it_did_not_predict(start_exporter):
    join = JoinDriver().process_messages(make_batch([("1", 2, None, 0)]))
    join.learners = parse_learners(["nb", "dwm"])
    join.restart_from_checkpoint()
    exporter = start_exporter(learners=["nb", "dwm"])
    for results, _, _ in join.join.process_batch(make_batch([("1", None, "a", 0)])):
        exporter.recorder.on_batch_scored(join.join.evaluator, results.batch, results)
    scrape = exporter.scrape_metrics()
    for name in ("predictions_total", "prediction_errors_total"):
        assert [scrape.get_value(name, learner=learner) for learner in ("nb", "dwm")] == [1, 0]


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.sampled_from(["s#0", "s#1", "s#2"]), st.sampled_from([*"abc", None])), min_size=1),
    st.integers(1, 9),
)
def test_classes_are_aggregated_by_name_across_models(start_exporter, rows, batch_size):
    exporter = start_exporter(learners=["nb"])
    evaluator, batch = exporter.assign_task(), make_labelled_batch(*zip(*rows, strict=True))
    pairs = []
    for start in range(0, len(batch), batch_size):
        results = exporter.process_batch(evaluator, batch[start : start + batch_size])
        pairs += zip(
            results.batch.labels.tolist(),
            results.decode_classes(results.predictions[0]).tolist(),
            strict=True,
        )
    scored = [pair for pair in pairs if pair[0]]
    labels, predictions = (
        Counter(label for label, _ in scored),
        Counter(prediction for _, prediction in scored if prediction),
    )
    hits = Counter(label for label, prediction in scored if label == prediction)
    scrape = exporter.scrape_metrics()

    def get_values_by_class(name):
        return {sample.labels["class"]: sample.value for sample in scrape.find_samples(name, stream="s")}

    assert get_values_by_class("class_labels_total") == labels
    assert Counter(get_values_by_class("class_predictions_total")) == predictions
    assert Counter(get_values_by_class("class_hits_total")) == hits
    recall = {name: hits[name] / labels[name] for name in labels}
    assert get_values_by_class("class_recall") == pytest.approx(recall)
    assert get_values_by_class("class_precision") == pytest.approx(
        {name: hits[name] / predictions[name] for name in predictions}
    )
    assert scrape.sum_values("balanced_accuracy") == pytest.approx(sum(recall.values()) / max(len(recall), 1))
    assert scrape.get_value("unlabelled_records_total") == len(pairs) - len(scored)


def test_reassignment_moves_gauges_but_not_counters(start_exporter):
    old_owner, new_owner = start_exporter(), start_exporter()
    evaluator, batch = old_owner.assign_task(), generate_batch("sea", 50_000, ["sea"])
    old_owner.process_batch(evaluator, batch[:12_500])
    before = old_owner.scrape_metrics()
    old_owner.tasks.clear()
    new_owner.assign_task(evaluator)
    after_revoke, after_assign = old_owner.scrape_metrics(), new_owner.scrape_metrics()

    def get_counters(scrape):
        return [
            sample
            for sample in scrape.samples
            if sample.name.startswith("driftwake") and "_total" in sample.name
        ]

    assert get_counters(after_revoke) == get_counters(before)
    assert [sample._replace(value=0) for sample in get_counters(before)] == get_counters(after_assign)
    keyed_samples = [
        sample for sample in after_revoke.samples if {"stream", "partition"} & sample.labels.keys()
    ]
    process_suffixes = ("_total", "alert_timestamp_seconds", "shift_timestamp_seconds")
    assert all(sample.name.endswith(process_suffixes) for sample in keyed_samples)
    assert after_assign.find_samples("recent_accuracy") == before.find_samples("recent_accuracy")

    # The concept changes at the new owner's first record.
    new_owner.process_batch(evaluator, batch[12_500:13_000])
    assert new_owner.scrape_metrics().get_value("true_drifts_total") == 1
    assert new_owner.scrape_metrics().get_value("predictions_total", learner="nb") == 500


def test_numbered_keys_share_one_stream_series(start_exporter):
    exporter = start_exporter()
    exporter.process_batch(
        exporter.assign_task(), generate_batch("sea", 5_000, [f"sea#{trial}" for trial in range(1_000)])
    )
    scrape = exporter.scrape_metrics()
    assert scrape.get_value("predictions_total", learner="nb") == 5_000
    assert scrape.get_value("models", stream="sea") == 1_000


def test_series_count_is_bounded_and_every_record_is_counted(start_exporter):
    exporter = start_exporter(max_streams=5)
    evaluator = exporter.assign_task()
    series_counts = []
    for start in (0, 5_000):
        indexes = range(start, start + 5_000)
        exporter.process_batch(
            evaluator,
            make_labelled_batch(
                [f"user{index}" for index in indexes], [f"class{index}" for index in indexes]
            ),
        )
        exporter.process_batch(
            evaluator, make_labelled_batch(["user0"] * 100, [f"class{index}" for index in indexes[:100]])
        )
        series_counts.append(len((scrape := exporter.scrape_metrics()).samples))
    assert series_counts[0] == series_counts[1] < 1_000
    assert scrape.get_label_values("models", "stream") == {*(f"user{index}" for index in range(5)), "(other)"}
    assert scrape.sum_values("models") == 10_000
    assert (
        scrape.sum_values("predictions_total", learner="nb")
        == scrape.sum_values("class_labels_total")
        == 10_200
    )


def test_keys_and_class_names_are_escaped(start_exporter):
    exporter, text = start_exporter(), 'a"} 1\n# \\ é😀{'
    exporter.process_batch(exporter.assign_task(), make_labelled_batch([text], [text]))
    assert exporter.scrape_metrics().get_value("class_labels_total", stream=text, **{"class": text}) == 1


def test_rejections_start_at_zero(start_exporter):
    exporter = start_exporter()
    assert exporter.scrape_metrics().get_value("records_rejected_total", reason="not_json") == 0
    exporter.recorder.on_rejected("not_json", 3)
    assert exporter.scrape_metrics().get_value("records_rejected_total", reason="not_json") == 3


def test_alert_in_first_batch_has_the_publish_time_of_its_record(start_exporter):
    exporter = start_exporter(learners=["nb"])
    batch = generate_batch("sea:thresholds=7/13,noise=0", 20_000, ["sea"])
    results = exporter.process_batch(exporter.assign_task(), batch, publish_times=batch.times + 7000)
    (row,) = (row for row, event in results.events if isinstance(event, DriftAlert))
    scrape = exporter.scrape_metrics()
    assert scrape.get_value("drift_alerts_total") == 1
    assert scrape.get_value("last_drift_alert_timestamp_seconds") == row + 7


def test_only_the_shifted_feature_has_a_series(start_exporter):
    exporter = start_exporter(learners=["nb"])
    evaluator, batch = exporter.assign_task(), generate_batch("sea:thresholds=8", 20_000, ["sea"])
    batch.numeric["x2"][15_000:] += 5
    exporter.process_batch(evaluator, batch[:15_000])
    assert not exporter.scrape_metrics().find_samples("feature_shift_score")
    for start in range(15_000, 20_000, 1_000):
        exporter.process_batch(evaluator, batch[start : start + 1_000])
        if (scrape := exporter.scrape_metrics()).get_value("shifts_total"):
            break
    assert scrape.get_label_values("feature_shift_score", "feature") == {"x2"}
    assert scrape.get_value("feature_shift_score") == scrape.get_value("shift_score") > 0.3
    assert scrape.get_value("last_shift_timestamp_seconds") > 15_000
