"""Mean holdout accuracy, against MOA 2024.07 and the plots in Kolter and Maloof (JMLR 8, 2007)."""

import pytest

from driftwake.trials import run_trials

# Enough trials to reduce the standard error of each mean to about 0.3 points or less.
OPTIONS = {
    "stagger": {"trials": 200},
    "sea": {"trials": 12, "holdout": 100, "holdout_every": 100},
    "hyperplane": {"trials": 150, "holdout": 20, "holdout_every": 7},
}
MOA = {
    "stagger": {"nb": 63.2, "dwm": 64.9, "dwm:period=1": 86.0, "eddm": 72.3, "wm": 62.8},
    "sea": {"nb": 92.4, "dwm": 96.9, "dwm:period=1": 92.4, "eddm": 95.9},
    "hyperplane": {"nb": 61.3, "dwm": 83.1, "dwm:period=1": 87.2, "eddm": 87.5},
}
KOLTER_AND_MALOOF = {
    "stagger": {"nb": 64.7, "dwm:period=1": 87.2, "wm-blum": 82.8},
    "sea": {"nb": 92.3, "dwm": 97.0},
    "hyperplane": {},
}


@pytest.mark.parametrize("stream", OPTIONS)
def test_holdout_accuracy_is_as_published(stream):
    learners = list(MOA[stream] | KOLTER_AND_MALOOF[stream])
    summary = run_trials([stream], learners=learners, **OPTIONS[stream])["summary"].to_pylist()
    means = {(row["measure"], row["learner"]): row["mean"] for row in summary}
    actual = {name: 100 * means["holdout_accuracy", name] for name in learners}
    assert {name: actual[name] for name, moa in MOA[stream].items() if actual[name] < moa - 1} == {}
    assert {name: actual[name] for name in KOLTER_AND_MALOOF[stream]} == pytest.approx(
        KOLTER_AND_MALOOF[stream], abs=2.5
    )
    if stream == "sea":
        assert means["mean_experts", "dwm"] == pytest.approx(22, abs=4)
