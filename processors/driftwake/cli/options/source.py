"""Options that choose a stream of records, and simulate delayed and missing labels in it."""

from typing import Annotated

import typer

SOURCE_HELP = (
    "A generator (stagger, sea, hyperplane, sine1g; parameters as in sea:noise=0.2), a data file, "
    "or a scenario's file or name."
)

SourceText = Annotated[str, typer.Argument(metavar="SOURCE", help=SOURCE_HELP, show_default=False)]
Count = Annotated[
    int | None,
    typer.Option(min=1, max=10**15, help="Records to read from each stream. If unset, its own length."),
]
Seed = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Random seed of generated records.")]
LabelDelayRecords = Annotated[
    int, typer.Option(min=0, max=100_000, metavar="RECORDS", help="Delay each label by this many records.")
]
MissingLabels = Annotated[
    float, typer.Option(min=0, max=1, metavar="FRACTION", help="Drop this fraction of the labels.")
]
