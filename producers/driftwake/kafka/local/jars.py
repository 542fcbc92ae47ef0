"""Fetches Java libraries from Maven Central, and caches them per user."""

import shutil
import tempfile
from pathlib import Path
from urllib.parse import quote

from platformdirs import user_cache_path
lazy from jgo.env import EnvironmentBuilder
lazy from jgo.maven import MavenContext


def fetch_jars(coordinates: str) -> list[Path]:
    """Return the class path of `coordinates`: `group:artifact:version`, or several joined by "+"."""
    directory = user_cache_path("driftwake") / "jars" / quote(coordinates, safe="")
    if directory.exists():
        return sorted(directory.iterdir())
    # `directory` is created atomically: jgo's own writes would expose partial jars to other processes.
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=directory.parent) as scratch:
        builder = EnvironmentBuilder(MavenContext(repo_cache=Path(scratch, "maven")), Path(scratch, "jgo"))
        (staging := Path(scratch, "jars")).mkdir()
        for jar in builder.from_endpoint(coordinates).all_jars:
            shutil.copy(jar, staging)
        try:
            staging.rename(directory)
        except OSError:
            if not directory.exists():  # otherwise another process created it first
                raise
    return sorted(directory.iterdir())
