"""Results never replace a user's file, and a failed write keeps the earlier results."""

import shutil

import pyarrow.parquet
import pytest
from matplotlib.figure import Figure

from driftwake.core.errors import InputError
from driftwake.core.output_files import list_files
from driftwake.trials import run_trials
from driftwake.trials.output_directory import find_result_files
from tests.support.command import run_driftwake
from tests.support.trials import read_result_files

RECORDS = "a,label\n" + "1.5,0\n2.5,1\n" * 10


@pytest.fixture(scope="module")
def results():
    return run_trials(["stagger"], learners=["nb", "eddm"], trials=2)


@pytest.fixture(scope="module")
def saved_directory(results, tmp_path_factory):
    results.save(directory := tmp_path_factory.mktemp("results"), trial_curves=True)
    return directory


@pytest.fixture
def directory(saved_directory, tmp_path):
    return shutil.copytree(saved_directory, tmp_path / "results")


def test_every_saved_file_is_recognised_as_a_result(directory):
    assert len(list(directory.glob("*.csv"))) == 10
    assert sorted(find_result_files(directory)) == [directory / name for name in list_files(directory)]


def test_input_in_the_output_directory_is_not_overwritten(tmp_path):
    (path := tmp_path / "trials.csv").write_text(RECORDS)
    error = run_driftwake(
        "trials", "--stream", path, "--out", tmp_path, "--overwrite", expected_status=1
    ).stderr
    assert f"would replace the input file {path}" in error
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == RECORDS


def test_earlier_result_that_is_the_input_is_not_removed(directory):
    options = ["--label-field", "learner", "--format", "parquet", "--overwrite"]
    error = run_driftwake(
        "trials", "--stream", directory / "curves.csv", "--out", directory, *options, expected_status=1
    ).stderr
    assert "would replace the input file" in error


def test_paper_stops_before_any_trial_if_a_user_file_has_a_result_name(tmp_path):
    (path := tmp_path / "claims.csv").write_text(RECORDS)
    assert (
        f"would replace {path}"
        in run_driftwake("paper", "--out", tmp_path, "--overwrite", expected_status=1).stderr
    )
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["summary.csv", "manifest.json", "report.html"])
def test_user_file_among_earlier_results_is_not_replaced(results, directory, name):
    (directory / name).write_text(RECORDS)
    before = read_result_files(directory)
    with pytest.raises(InputError, match="not the result of an earlier run"):
        results.save(directory)
    assert read_result_files(directory) == before


def test_user_figure_is_not_replaced(results, saved_directory, tmp_path):
    (tmp_path / "figures").mkdir()
    (path := tmp_path / "figures" / min(saved_directory.glob("figures/*")).name).write_text("mine")
    with pytest.raises(InputError, match=path.name):
        results.save(tmp_path)
    assert list(read_result_files(tmp_path).values()) == [b"mine"]


def test_only_earlier_results_are_removed(results, directory):
    (directory / "claims.csv").write_text(RECORDS)
    pyarrow.parquet.write_table(results["trials"], directory / "trials.parquet")
    expected = read_result_files(directory)
    del expected["trial_curves.csv"]
    results.save(directory)
    assert read_result_files(directory) == expected


def test_failed_write_keeps_the_earlier_results(directory, monkeypatch):
    def fail_to_save(*_, **__):
        raise OSError("No space left on device")

    before = read_result_files(directory)
    monkeypatch.setattr(Figure, "savefig", fail_to_save)
    with pytest.raises(OSError, match="No space"):
        run_trials(["stagger"], learners=["nb"], trials=3).save(directory, format="parquet")
    assert read_result_files(directory) == before
