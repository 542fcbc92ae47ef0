"""The option that `worker` and `demo` share."""

from typing import Annotated

import typer

MetricsPort = Annotated[
    int | None,
    typer.Option(min=0, max=65535, help="Metrics port; 0 for any. [default: the first free from 9650]"),
]
