"""Public data sets, which are not part of the project."""

import os
from pathlib import Path

import pytest

DATA_DIRECTORY = Path(os.environ.get("DRIFTWAKE_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))


def get_data_path(name):
    """Skip the test if the file is missing, or fail it in CI."""
    if not (DATA_DIRECTORY / name).exists():
        report = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        report(f"{name} is not in {DATA_DIRECTORY}; set DRIFTWAKE_TEST_DATA to the directory that holds it")
    return DATA_DIRECTORY / name
