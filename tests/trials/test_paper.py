import csv
from pathlib import Path

import numpy as np
import pytest

from driftwake.trials.output_directory import find_result_files
from driftwake.trials.paper import claim_tests
from driftwake.trials.paper.claim_tests import ClaimRange, check_mean
from driftwake.trials.paper.experiments import build_paper_cases
from tests.support.command import run_driftwake


def test_cases_have_the_trial_counts_and_holdouts_of_the_paper():
    def get_case_sizes(**options):
        return {
            case.name: (case.trials, case.config.holdout, case.config.holdout_every)
            for case in build_paper_cases(**options)
        }

    expected = {
        "stagger": (30, 100, 1),
        "sine1g": (30, 100, 1),
        "hyperplane": (1000, 100, 1),
        "sea": (30, 2500, 100),
    }
    assert expected.items() <= get_case_sizes().items()
    assert get_case_sizes(full=True) == get_case_sizes() | {"sea": (30, 2500, 1)}


@pytest.mark.parametrize(
    ("mean", "required", "verdict"),
    [
        (5, ClaimRange(low=0), claim_tests.HOLDS),
        (0.5, ClaimRange(low=0), claim_tests.UNCLEAR),
        (-5, ClaimRange(low=0), claim_tests.FAILS),
        (0, ClaimRange(-2, 2), claim_tests.HOLDS),
        (-2, ClaimRange(-2, 2), claim_tests.UNCLEAR),
        (5, ClaimRange(-2, 2), claim_tests.FAILS),
    ],
)
def test_verdict_depends_on_both_ends_of_the_interval(mean, required, verdict):
    assert check_mean("", mean + np.array([-1, 1] * 4), required).verdict == verdict  # ± 0.89


def test_command_writes_all_figures_and_verdicts(tmp_path):
    assert "p = 1 degrades DWM" in run_driftwake("paper", "--most-trials", 3, "--out", tmp_path).stdout
    assert set(find_result_files(tmp_path)) == set(filter(Path.is_file, tmp_path.rglob("*")))
    figure_files = {path.name for path in (tmp_path / "figures").iterdir()}
    names = (
        "figure-1-stagger",
        "figure-2-sine1g",
        "figure-3-hyperplane",
        "figure-4-sea",
        "parameters",
        "bounds",
        "auto",
    )
    assert {f"{name}.{suffix}" for name in names for suffix in ("png", "svg")} <= figure_files
    verdicts = {
        row["claim"]: row["verdict"]
        for row in csv.DictReader((tmp_path / "claims.csv").read_text("utf-8").splitlines())
    }
    assert verdicts["DWM creates the most experts"] == "holds"
    assert verdicts["WM and EDDM overlap throughout"] == "fails"
    assert "not part of the paper" in (tmp_path / "report.html").read_text("utf-8")
