"""Experiments from Python, and the contents of their tables."""

import numpy as np
import pytest

from driftwake.core.errors import InputError
from driftwake.trials import Experiment, run_trials
from driftwake.trials.analysis.measures import Measures
from driftwake.trials.execution.runner import run_remaining_trials
from driftwake.trials.execution.trial_log import TrialLog
from tests.support.data import get_data_path


def select_rows(table, **expected):
    return [row for row in table.to_pylist() if expected.items() <= row.items()]


def test_grids_and_scenarios_expand_to_cases():
    cases = Experiment(
        streams=["sea:noise=0|0.2", "tour"], learners=["dwm:period=1|5,beta=0.3|0.6", "nb"], count=9
    ).build_cases()
    assert [case.name for case in cases[:2]] == ["sea:noise=0", "sea:noise=0.2"]
    assert len(cases) > 3
    assert cases[0].config.learners == (
        *(f"dwm:period={p},beta={b}" for p in (1, 5) for b in (0.3, 0.6)),
        "nb",
    )


def test_trial_depends_only_on_seed_and_index():
    def run_nb_trials(**options):
        return [
            row["accuracy"]
            for row in select_rows(run_trials(["sine1g"], holdout=0, **options)["trials"], learner="nb")
        ]

    first_three = run_nb_trials(learners=["nb"], trials=3, threads=1)
    assert run_nb_trials(learners=["eddm", "nb"], trials=6, threads=3)[:3] == first_three
    assert len(set(first_three)) > 1
    assert run_nb_trials(learners=["nb"], trials=3, seed=1) != first_three


def test_partial_last_window_is_reported_for_learners_and_baselines():
    results = run_trials([get_data_path("elecNormNew.arff")], learners=["nb"], count=2500, window=200)
    for learner in ("nb", "previous label", "majority class"):
        windows = select_rows(results["curves"], learner=learner, measure="window_accuracy")
        assert [row["record"] for row in windows] == [*range(200, 2500, 200), 2500]
        (total,) = select_rows(results["summary"], learner=learner, measure="accuracy")
        assert np.average([row["mean"] for row in windows], weights=[2] * 12 + [1]) == pytest.approx(
            total["mean"]
        )
    (trial,) = results["trials"].to_pylist()  # a file runs once
    assert trial["previous_label_accuracy"] > trial["accuracy"] > trial["majority_accuracy"]
    assert trial["kappa_t"] < 0 < trial["kappa_m"]


def test_timer_baseline_has_the_alarm_count_of_its_detector():
    results = run_trials(["hyperplane"], learners=["eddm", "dwm", "nb"], trials=20, holdout=0)

    def get_mean(measure, timer, learner="eddm", signal="detector"):
        (row,) = select_rows(
            results["detection"], learner=learner, signal=signal, timer=timer, measure=measure
        )
        return row["mean"]

    assert get_mean("alarms", True) == get_mean("alarms", False)
    assert get_mean("missed", False) < 0.3 < get_mean("missed", True)
    assert get_mean("false_per_10000", False) < get_mean("false_per_10000", True)
    assert get_mean("missed", False, "dwm", "expert added") < 0.2
    assert get_mean("missed", False, "nb", "alert") < 0.6
    assert {row["signal"] for row in select_rows(results["detection"], learner="nb")} == {"alert"}


def test_recovery_is_the_time_back_to_within_five_points():
    (case,) = Experiment(streams=["stagger"], learners=["nb"], trials=1).build_cases()
    counters = TrialLog([case]).counters[case.name]
    counters["holdout"][0, 0] = [50] * 29 + [90] * 11 + [40] * 16 + [85] * 24 + [79] * 40
    recovery = Measures(case, counters).recovery
    assert np.squeeze(recovery).tolist() == [pytest.approx([0.9, 0.85]), [17, 40], [1, 0]]


def test_river_classifier_runs_locally_but_not_remotely():
    pytest.importorskip("river")
    import_path = "river.naive_bayes.GaussianNB"
    compiled, river = run_trials(["sea"], learners=["nb", import_path], trials=1, count=500, holdout=5)[
        "trials"
    ].to_pylist()
    assert river["holdout_accuracy"] == pytest.approx(compiled["holdout_accuracy"], abs=0.03)
    assert river["state_bytes"] is None
    with pytest.raises(InputError, match="only without --kafka"):
        run_trials(["sea"], learners=[import_path], kafka="unused")


def test_trial_log_recovers_from_a_torn_write(tmp_path):
    cases = Experiment(streams=["stagger"], trials=5).build_cases()
    expected = run_remaining_trials(TrialLog(cases, tmp_path))["trials"]
    (path,) = tmp_path.glob("*/*")
    path.write_bytes(path.read_bytes()[:-10])
    assert len(TrialLog(cases, tmp_path).list_pending_jobs()) == 1
    assert run_remaining_trials(TrialLog(cases, tmp_path))["trials"] == expected
    assert not TrialLog(cases, tmp_path).list_pending_jobs()
    assert (
        len(
            TrialLog(
                Experiment(streams=["stagger"], trials=5, seed=1).build_cases(), tmp_path
            ).list_pending_jobs()
        )
        == 5
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"streams": ["sea", "sea"]}, "given twice"),
        ({"streams": []}, "at least one stream"),
        ({"streams": ["-"]}, "must be in a file"),
        ({"learners": ["dwm:period=1|0"]}, "period=0"),
        ({"learners": ["dwm:period=1|1"]}, "given twice"),
        ({"trials": 0}, "trials"),
        ({"count": 10**8, "window": 1}, "points on a curve"),
        ({"trials": 100_000, "holdout_every": 1}, "2 GB"),
    ],
)
def test_invalid_experiment_is_rejected_before_running(options, cause):
    with pytest.raises(InputError, match=cause):
        Experiment(**{"streams": ["sea"]} | options).build_cases()
