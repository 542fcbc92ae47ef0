"""Options of the join between records and late labels, and the parser of `--from`."""

import time
from functools import partial
from typing import Annotated

import typer

from driftwake.core.durations import parse_duration_ms
from driftwake.core.errors import InputError
lazy from driftwake.records.times import parse_time_ms
lazy from driftwake.worker.processor import EARLIEST, LATEST

_option = partial(typer.Option, metavar="FIELD", rich_help_panel="Late labels", show_default=False)

LabelsTopic = Annotated[str | None, _option(metavar="TOPIC", help="A topic of labels, joined by record id.")]
LabelIdField = Annotated[str | None, _option(help="The id in the labels topic. If unset, --id-field.")]
LabelTimeField = Annotated[
    str | None,
    _option(help="The time in the labels topic; none for Kafka's timestamp. If unset, --time-field."),
]
LabelWait = Annotated[
    str | None, _option(metavar="DURATION", help="Timeout for a label, in event time. If unset, 30d.")
]
UnlabelledAs = Annotated[
    str | None, _option(metavar="CLASS", help="The label to learn when --label-wait expires.")
]
MaxPending = Annotated[
    int, _option(metavar="N", min=1, max=2**30, help="Maximum records awaiting a label. If unset, 1,000,000.")
]


def parse_start_position(text: str) -> int:
    """Return a timestamp in milliseconds, or EARLIEST or LATEST."""
    if text.lower() in ("earliest", "latest"):
        return EARLIEST if text.lower() == "earliest" else LATEST
    try:
        age_ms = parse_duration_ms(text)
        timestamp_ms = parse_time_ms(text) if age_ms is None else time.time() * 1000 - age_ms
    except ValueError:
        timestamp_ms = None
    if timestamp_ms is None:
        raise InputError(f"--from takes earliest, latest, a date or an age such as 12h, not {text!r}")
    return max(0, int(timestamp_ms))
