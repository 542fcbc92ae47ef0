"""Options that choose learners, and how their results are printed."""

from typing import Annotated

import typer

Learners = Annotated[
    list[str] | None,
    typer.Option(
        "--learner",
        metavar="L",
        help="A learner, such as nb or dwm:period=1; repeat for several. `driftwake learners` lists them. "
        "If unset: wm, dwm and eddm.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object for each model and learner.")]
