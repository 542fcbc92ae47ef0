from importlib.resources import files
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from driftwake.core.errors import InputError
from driftwake.core.output_files import stage_files

_RUNBOOK = "docs/runbook.md"


def monitoring(
    output_directory: Annotated[Path, typer.Option("--out", metavar="DIR", help="Output directory.")],
    runbook_url: Annotated[
        str, typer.Option(metavar="URL", help="URL of your copy of the runbook, which alerts link to.")
    ] = _RUNBOOK,
    force: Annotated[bool, typer.Option("--force", help="Overwrite existing files that differ.")] = False,
) -> None:
    """Write the Prometheus rules and the Grafana dashboards, for use on existing servers."""
    package_files = files("driftwake.monitoring")
    quoted_url = quote(runbook_url, safe="/:?=&%@")  # escapes YAML and Prometheus template syntax
    contents = {
        output_directory / "rules.yml": (package_files / "rules.yml")
        .read_text("utf-8")
        .replace(_RUNBOOK, quoted_url)
    }
    for dashboard in (package_files / "dashboards").iterdir():
        contents[output_directory / "dashboards" / dashboard.name] = dashboard.read_text("utf-8")
    for path, text in contents.items():
        if not force and path.exists() and path.read_bytes() != text.encode():
            raise InputError(f"{path} exists and differs; --force replaces it")
    with stage_files(output_directory) as staging_directory:
        (staging_directory / "dashboards").mkdir()
        for path, text in contents.items():
            (staging_directory / path.relative_to(output_directory)).write_bytes(text.encode())
    print(*sorted(contents), sep="\n")
