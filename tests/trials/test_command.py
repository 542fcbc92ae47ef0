import csv
import re
import signal

import pyarrow.parquet

from driftwake.trials import run_trials
from tests.support.command import DRIFTWAKE, run_driftwake
from tests.support.trials import read_result_files


def test_manifest_reproduces_identical_files(tmp_path):
    data = tmp_path / "=<b>$x$.csv"
    data.write_text("a,label\n" + "".join(f"{index % 7}.5,{int(index % 7 > 3)}\n" for index in range(50)))
    first_directory, rerun_directory = tmp_path / "first", tmp_path / "again"
    options = ["--stream", data, "--learner", "nb", "--learner", "dwm:period=1|50"]
    assert "previous label" in run_driftwake("trials", *options, "--out", first_directory).stdout
    run_driftwake("trials", "--manifest", first_directory / "manifest.json", "--out", rerun_directory)
    assert read_result_files(rerun_directory) == read_result_files(first_directory)
    assert {"summary.csv", "trials.csv", "curves.csv", "report.html"} < set(
        read_result_files(first_directory)
    )
    assert {path.suffix for path in (first_directory / "figures").iterdir()} == {".png", ".svg"}

    page = (first_directory / "report.html").read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert {
        row["stream"] for row in csv.DictReader((first_directory / "trials.csv").read_text().splitlines())
    } == {"'=<b>$x$"}

    assert (
        "--overwrite"
        in run_driftwake("trials", "--stream", "stagger", "--out", first_directory, expected_status=1).stderr
    )
    data.write_text(data.read_text() + "1.5,0\n")
    assert (
        "has changed"
        in run_driftwake(
            "trials",
            "--manifest",
            first_directory / "manifest.json",
            "--out",
            rerun_directory,
            expected_status=1,
        ).stderr
    )


def test_interrupted_run_resumes_and_replaces_older_results(tmp_path, spawn):
    run_trials(["stagger"], trials=2).write_tables(tmp_path)
    (tmp_path / "notes.csv").write_text("mine")
    arguments = [
        "trials",
        "--stream",
        "hyperplane",
        "--trials",
        100,
        "--out",
        tmp_path,
        "--format",
        "parquet",
        "--overwrite",
    ]
    command = spawn([*DRIFTWAKE, *arguments, "--threads", 1])
    command.wait_until(lambda: any(path.stat().st_size > 8 for path in tmp_path.glob(".unfinished/*")))
    command.process.send_signal(signal.SIGTERM)
    assert command.process.wait(60) != 0
    assert "Run the same command to resume" in command.log and "Traceback" not in command.log

    assert re.search(r"Resuming after \d+ of 100 trials", run_driftwake(*arguments).stderr)
    expected = run_trials(["hyperplane"], trials=100)
    assert pyarrow.parquet.read_table(tmp_path / "trials.parquet") == expected["trials"]
    assert [path.name for path in tmp_path.glob("*.csv")] == ["notes.csv"]
    assert not (tmp_path / ".unfinished").exists()
