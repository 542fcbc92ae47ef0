"""Options that `trials` and `paper` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import typer

from driftwake.cli.options.groups import OptionGroup
from driftwake.cli.options.kafka import OptionalKafka


@dataclass(frozen=True)
class RunOptions:
    """Where trials run and where their results are written. No option here changes a result."""

    output_directory: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="Output directory for tables, figures and report.")
    ]
    format: Annotated[Literal["csv", "parquet"], typer.Option(help="File format of the tables.")] = "csv"
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace another experiment's results in --out.")
    ] = False
    threads: Annotated[
        int | None, typer.Option(min=1, max=1024, help="Concurrent local trials. If unset, one per core.")
    ] = None
    kafka: OptionalKafka = None
    trials_topic: Annotated[
        str, typer.Option(metavar="NAME", help="With --kafka: driftwake-trials or driftwake-trials-SUFFIX.")
    ] = "driftwake-trials"
    partitions: Annotated[
        int | None, typer.Option(min=1, max=10_000, help="Partitions of a new trials topic. If unset, 8.")
    ] = None
    wait_seconds: Annotated[
        float, typer.Option(min=0, help="With --kafka: fail if no worker reads the topic for this long.")
    ] = 120


RunOptionGroup = Annotated[RunOptions, OptionGroup(RunOptions)]
