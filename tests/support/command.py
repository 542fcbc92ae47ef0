"""Runs the command line in a subprocess."""

import subprocess
import sys

DRIFTWAKE = [sys.executable, "-m", "driftwake.cli"]


def run_driftwake(*arguments, expected_status=0, timeout=240, **options):
    result = subprocess.run(
        [*DRIFTWAKE, *map(str, arguments)], capture_output=True, text=True, timeout=timeout, **options
    )
    assert result.returncode == expected_status, result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result
