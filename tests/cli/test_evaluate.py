import json
import os
import subprocess
import sys

import pytest

from tests.support.command import run_driftwake


def run_evaluate(*arguments, global_options=(), **environment):
    return json.loads(
        run_driftwake(*global_options, "evaluate", *arguments, "--json", env=os.environ | environment).stdout
    )


def test_json_has_one_object_per_learner_spec():
    results = run_evaluate("stagger", "--learner", "DWM:period=1", "--learner", "eddm")
    assert [(result["key"], result["learner"], result["records"]) for result in results] == [
        ("stagger", "DWM:period=1", 120),
        ("stagger", "eddm", 120),
    ]
    assert all(result["accuracy"] == result["correct"] / 120 and result["seconds"] > 0 for result in results)


def test_digests_are_independent_of_pythonhashseed():
    first, second = (
        [result["digest"] for result in run_evaluate("stagger", PYTHONHASHSEED=seed)] for seed in "12"
    )
    assert first == second


def test_flag_overrides_environment_which_overrides_config_file(tmp_path):
    (tmp_path / "options.toml").write_text('count = 10\nkafka = "unused:1"\n[evaluate]\nlearner = "eddm"\n')
    config = ["--config", tmp_path / "options.toml"]
    (from_file,) = run_evaluate("sea", global_options=config)
    assert (from_file["learner"], from_file["records"]) == ("eddm", 10)
    assert run_evaluate("sea", global_options=config, DRIFTWAKE_COUNT="20")[0]["records"] == 20
    assert run_evaluate("sea", "--count", 30, global_options=config, DRIFTWAKE_COUNT="20")[0]["records"] == 30


@pytest.mark.parametrize(
    ("text", "message"), [("cuont = 1", "'cuont' is not an option"), ("count =", "line 1")]
)
def test_invalid_config_file_error_names_the_file(tmp_path, text, message):
    (tmp_path / "options.toml").write_text(text + "\n")
    error = run_driftwake("--config", tmp_path / "options.toml", "evaluate", "sea", expected_status=1).stderr
    assert "options.toml" in error
    assert message in error


def test_table_escapes_markup_and_control_characters_in_keys(tmp_path):
    (tmp_path / "shops.csv").write_text("shop,x,label\n[bold]\x1b[2J,1,a\n")
    output = run_driftwake("evaluate", tmp_path / "shops.csv", "--model-per", "shop").stdout
    assert "[bold]\\x1b[2J" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sea", "--exclude", "x2"], "for data files"),
        (["tour", "--save", "model"], "one stream"),
        (["stagger", "--save", "."], "'.'"),
    ],
)
def test_inapplicable_options_are_rejected(tmp_path, arguments, message):
    assert message in run_driftwake("evaluate", *arguments, expected_status=1, cwd=tmp_path).stderr


def test_prefetching_a_file_does_not_import_numba(tmp_path):
    (tmp_path / "rows.csv").write_text("x,label\n1,a\n")
    program = (
        "import sys; from driftwake.streams import open_source, prefetching_reader as reader;"
        "print(sum(map(len, reader.PrefetchingReader(open_source('rows.csv')))), 'numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True) == "1 False\n"


def test_command_starts_reading_its_file_before_importing_numba(tmp_path):
    (tmp_path / "rows.csv").write_text("x,label\n1,a\n")
    program = (
        "import sys; from driftwake.cli import main; from driftwake.streams import prefetching_reader;"
        "prefetching_reader.PrefetchingReader = lambda _: sys.exit(print('numba' in sys.modules)); main()"
    )
    command = [sys.executable, "-c", program, "evaluate", "rows.csv"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "False\n"


@pytest.mark.parametrize("option", ["--save", "--events"])
def test_output_never_replaces_the_input(tmp_path, option):
    path = tmp_path / "records.csv"
    path.write_text(content := "x,class\n1,a\n2,b\n")
    assert option in run_driftwake("evaluate", path, option, path, expected_status=1).stderr
    assert path.read_text() == content
