"""One trial's counters, compared with a per-record loop and with the pipeline."""

import tracemalloc
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from driftwake.core.errors import InputError
from driftwake.evaluation import Evaluation
from driftwake.evaluation.trial import Trial
from driftwake.evaluation.trial.alarms import match_alarms_to_drifts, match_timer_alarms
from driftwake.evaluation.trial.counters import create_counters
from driftwake.learners import parse_learners
from driftwake.models.summary import summarise_model
from driftwake.pipeline import PipelineConfig
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.records.batch import DictionaryColumn
from driftwake.streams.playback.label_delay import LabelDelay
from driftwake.streams.prefetching_reader import PrefetchingReader
from driftwake.trials import Experiment, run_trials
from tests.support.trials import drop_timings, run_single_trial

LEARNERS = ["wm", "dwm:period=1", "eddm"]


@pytest.mark.parametrize("stream", ["stagger", "sea:period=60", "sine1g:start=50,width=40,period=100"])
def test_measures_equal_a_per_record_reference_loop(stream):
    metrics = pytest.importorskip("river.metrics")
    options = {"learners": LEARNERS, "window": 25, "holdout": 40, "holdout_every": 7}
    config, records = run_single_trial(stream, **options)
    evaluator, expected = PrequentialEvaluator(parse_learners(LEARNERS)), {}
    kappas, hits, experts = [metrics.CohenKappa() for _ in LEARNERS], [], 0
    labels, previous = records.labels.tolist(), []
    for record_count in range(1, config.length + 1):
        results = evaluator.process_batch(records[record_count - 1 : record_count])
        predictions = [results.decode_classes(codes).tolist()[0] for codes in results.predictions]
        hits.append([prediction == labels[record_count - 1] for prediction in predictions])
        previous.append(record_count > 1 and labels[record_count - 1] == labels[record_count - 2])
        experts += results.changes[:, 0, 1] - results.changes[:, 0, 2]
        for kappa, prediction in zip(kappas, predictions, strict=True):
            kappa.update(labels[record_count - 1], prediction)
        if record_count % 7 == 0 or record_count == config.length:
            examples = config.feed.generate_holdout([record_count - 1], 40)
            holdout_results = evaluator.learn_batch(
                replace(examples, labels=DictionaryColumn.from_values([None] * 40))
            )
            is_correct = [
                np.equal(holdout_results.decode_classes(codes).tolist(), examples.labels.tolist())
                for codes in holdout_results.predictions
            ]
            expected["holdout_accuracy", record_count] = np.mean(is_correct, axis=1)
        if record_count % 25 == 0 or record_count == config.length:
            expected["accuracy", record_count] = accuracy = np.mean(hits, axis=0)
            expected["window_accuracy", record_count] = np.mean(hits[(record_count - 1) // 25 * 25 :], axis=0)
            expected["kappa", record_count] = [kappa.get() for kappa in kappas]
            expected["kappa_t", record_count] = (accuracy - np.mean(previous)) / (1 - np.mean(previous))
            expected["experts", record_count] = experts.copy()
    rows = run_trials([stream], trials=1, **options)["curves"].to_pylist()
    actual = {(row["measure"], row["record"], row["learner"]): row["mean"] for row in rows}
    for (measure, record_count), values in expected.items():
        means = [actual[measure, record_count, name] for name in LEARNERS]
        assert means == pytest.approx(list(values)), (measure, record_count)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    stream=st.sampled_from(["stagger:period=100", "hyperplane:period=100"]),
    boundaries=st.lists(st.integers(0, 300), max_size=6),
    holdout=st.sampled_from([0, 1, 30]),
    delay_options=st.sampled_from([{}, {"label_delay": 70, "missing_labels": 0.3}, {"label_delay": 400}]),
)
# An empty batch after the last.
@example(stream="stagger:period=100", boundaries=[300], holdout=0, delay_options={})
def test_counters_do_not_depend_on_batch_boundaries_or_restores(stream, boundaries, holdout, delay_options):
    config, records = run_single_trial(
        stream, learners=LEARNERS, holdout=holdout, holdout_every=3, window=11, **delay_options
    )
    reference, trial = Trial(config), Trial(config)
    reference.process_batch(records)
    edges = [0, *sorted(boundaries), 300]
    for start, stop in pairwise(edges):
        trial.process_batch(records[start:stop])
        trial = Trial.from_state(config, trial.dump_state())
    assert trial.is_done
    assert drop_timings(trial.counters) == drop_timings(reference.counters)


@pytest.mark.parametrize("learner", ["dwm:period=1", "auto"])
def test_late_label_is_scored_against_the_original_prediction(learner):
    config, records = run_single_trial(
        "sea:period=50", learners=[learner], label_delay=9, window=1, holdout=20
    )
    labels, evaluator = records.labels.tolist(), PrequentialEvaluator(parse_learners([learner]))
    predictions, holdout_hits = [], []

    def predict_classes(batch):
        results = evaluator.learn_batch(
            replace(batch, labels=DictionaryColumn.from_values([None] * len(batch)))
        )
        return results.decode_classes(results.predictions[0]).tolist()

    for index in range(200):
        predictions += predict_classes(records[index : index + 1])
        if (label_index := index - 9) >= 0:
            evaluator.learn_batch(
                records[label_index : label_index + 1], delays=np.array([min(label_index, 9)])
            )
        examples = config.feed.generate_holdout([index], 20)
        holdout_hits.append(np.equal(predict_classes(examples), examples.labels.tolist()).sum())
    trial = Trial(config)
    trial.process_batch(records)
    assert trial.counters["correct"][0].tolist() == np.equal(predictions, labels).tolist()
    assert trial.counters["holdout"][0].tolist() == holdout_hits
    assert trial.counters["previous"].tolist() == np.equal([None] * 10 + labels[:-10], labels).tolist()


@pytest.mark.parametrize(("label_delay", "missing_labels"), [(70, 0), (0, 0.3), (70, 0.3), (4_000, 0.3)])
def test_trial_equals_evaluate_with_late_and_missing_labels(label_delay, missing_labels):
    """A trial uses FixedLabelDelay instead of the pipeline's label join, so the two must agree exactly."""
    learners, stream = [*LEARNERS, "auto"], "stagger:period=1000,noise=0.05"
    config, records = run_single_trial(
        stream, learners=learners, count=3_000, seed=7, label_delay=label_delay, missing_labels=missing_labels
    )
    trial = Trial(config)
    trial.process_batch(records)
    evaluation = Evaluation(PipelineConfig(parse_learners(learners), has_label_source=True))
    make_label_delay = partial(LabelDelay, label_delay or None, missing_labels, config.seed)
    evaluation.process_sources([PrefetchingReader(config.feed)], make_label_delay=make_label_delay)
    summaries = evaluation.build_summaries()

    def get_values(field, rows=summaries):
        return [row[field] for row in rows]

    for field in ("digest", "recent_accuracy", "classes", "drifts", "alerts"):
        assert get_values(field, summarise_model("", trial.model)) == get_values(field), field
    for counter, field in (
        ("correct", "correct"),
        ("added", "experts_added"),
        ("removed", "experts_removed"),
    ):
        assert trial.counters[counter].sum(axis=1).tolist() == get_values(field), field
    scored_count = trial.counters["scored"].sum()
    assert set(get_values("records")) == {scored_count}
    for counter, field in (("previous", "previous_label_accuracy"), ("majority", "majority_accuracy")):
        assert set(get_values(field)) == {trial.counters[counter].sum() / scored_count}, field


def test_label_delay_delays_alarms_and_missing_labels_are_not_scored():
    def run_experiment(**delay_options):
        return run_trials(
            ["hyperplane"], learners=["eddm"], trials=5, holdout=0, horizon=900, **delay_options
        )

    def get_alert_delays(results):
        return [
            row["delay"]
            for row in results["alarms"].to_pylist()
            if row["signal"] == "alert" and not row["timer"]
        ]

    assert all(150 <= delay < 900 for delay in get_alert_delays(run_experiment(label_delay=150))[::2])
    scored = run_experiment(missing_labels=0.4)["trials"]["scored"].to_pylist()
    assert scored == pytest.approx([1800] * 5, abs=100)
    assert len(set(scored)) > 1


def test_holdout_does_not_affect_other_measures():
    without_holdout, with_holdout = (
        run_trials(["sine1g"], learners=LEARNERS, trials=3, holdout=size) for size in (0, 100)
    )
    columns = ["accuracy", "kappa", "experts_added", "state_bytes"]
    assert without_holdout["trials"].select(columns) == with_holdout["trials"].select(columns)
    assert without_holdout["alarms"] == with_holdout["alarms"]


def test_records_beyond_the_configured_length_are_rejected():
    config, records = run_single_trial("stagger")
    trial = Trial(config)
    trial.process_batch(records)
    with pytest.raises(InputError, match="more than the 120 records"):
        trial.process_batch(records[:1])


def test_alarms_are_classified_as_detections_repeats_or_false():
    config, _ = run_single_trial("hyperplane")
    alarms = create_counters(config)["alarms"][0, 0]
    for indexes in ([5, 999, 1030], [1100, 1200], [2200, 2999]):
        match_alarms_to_drifts(alarms, np.array(indexes), config.drifts)
    assert alarms["delays"].tolist() == [30, -1]
    assert alarms["false"].tolist() == [2, 1, 2]
    assert config.drifts.stable_record_count == 2600


def test_timer_raises_the_same_number_of_evenly_spaced_alarms():
    config, _ = run_single_trial("hyperplane")
    timer = create_counters(config)["timers"][0, 0]
    match_timer_alarms(timer, 4, 0.5, config)  # at 375, 1125, 1875 and 2625
    assert (timer["count"], timer["delays"].tolist(), timer["false"].tolist()) == (4, [125, -1], [1, 1, 1])


def test_memory_does_not_grow_with_stream_length():
    def measure_peak_memory(count):
        (case,) = Experiment(streams=["sea"], learners=["dwm:period=1"], count=count, holdout=0).build_cases()
        trial = Trial(config := case.get_trial_config(0))
        tracemalloc.start()
        for batch in case.read_batches(config):
            trial.process_batch(batch)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    # Storing the alarms alone would take a megabyte.
    assert measure_peak_memory(1_000_000) < measure_peak_memory(100_000) + 300_000
