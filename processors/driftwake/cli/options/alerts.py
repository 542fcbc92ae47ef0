"""Options that set the sensitivity of drift alerts."""

from functools import partial
from typing import Annotated

import typer

from driftwake.cli.options.groups import OptionGroup

_option = partial(typer.Option, rich_help_panel="Alerts")


def _collect_alert_options(
    false_alarm_every: Annotated[
        float | None,
        _option(metavar="RECORDS", help="Minimum mean of stable records per false alert. If unset, 1e9."),
    ] = None,
    smallest_rise: Annotated[
        float | None, _option(metavar="FRACTION", help="Minimum rise in the error rate. If unset, 0.05.")
    ] = None,
    smallest_shift: Annotated[
        float | None, _option(metavar="H", help="Minimum shift in a feature, as Cohen's h. If unset, 0.3.")
    ] = None,
) -> dict[str, float]:
    return {name: value for name, value in locals().items() if value is not None}


# Keyword arguments for `AlertConfig`. Constructing it here would import Numba before the command starts.
Alerts = Annotated[dict[str, float], OptionGroup(_collect_alert_options)]
