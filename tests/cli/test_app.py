import os
import subprocess
import sys
from importlib.metadata import version

from tests.support.command import run_driftwake


def test_version_prints_the_installed_version():
    assert run_driftwake("--version").stdout == f"driftwake {version('driftwake')}\n"


def test_version_has_no_environment_variable():
    """Deployments commonly set DRIFTWAKE_VERSION to an image tag."""
    output = run_driftwake("trials", "--help", env=os.environ | {"DRIFTWAKE_VERSION": "1"}).stdout
    assert output.startswith("Usage: driftwake trials")


def test_help_loads_nothing_heavy():
    script = "from driftwake.cli import app; import sys; app.build_application(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "numba", "confluent_kafka", "faust", "pyarrow", "scipy"} & set(modules)
