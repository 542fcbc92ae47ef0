import doctest
from pathlib import Path


def test_python_manual_doctests_pass(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = doctest.testfile(str(Path(__file__).parents[2] / "docs" / "python.md"), module_relative=False)
    assert (outcome.failed, outcome.attempted > 20) == (0, True)
