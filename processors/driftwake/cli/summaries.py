"""Prints model summaries (as a table or as JSON) and the result tables of trials."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table

lazy from driftwake.pipeline.join import describe_evictions
lazy from driftwake.trials.reports.text_tables import TextTable

UNLIMITED_WIDTH = 1000  # a console width that truncates and wraps no row

_HEADINGS = {
    "key": "model",
    "partition": "partition",
    "learner": "learner",
    "records": "records",
    "accuracy": "accuracy",
    "recent_accuracy": "recent",
    "balanced_accuracy": "balanced",
    "previous_label_accuracy": "previous\nlabel",
    "majority_accuracy": "majority",
    "drifts": "drifts",
    "alerts": "alerts",
    "experts": "experts",
}
_TEXT_COLUMNS = ("key", "learner")
_MAX_ROWS = 200


def print_summaries(rows: Sequence[Mapping[str, Any]], as_json: bool) -> None:
    if as_json:
        print(json.dumps(rows, indent=1))
        return

    columns = [name for name in _HEADINGS if any(name in row for row in rows[:1])]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for name in columns:
        table.add_column(_HEADINGS[name], justify="left" if name in _TEXT_COLUMNS else "right")
    for row in rows[:_MAX_ROWS]:
        table.add_row(*(format_cell(row[name]) for name in columns))
    console = Console(markup=False, highlight=False, emoji=False, width=UNLIMITED_WIDTH)
    console.print(table)
    if len(rows) > _MAX_ROWS:
        console.print(f"{len(rows) - _MAX_ROWS:,} more rows; --json prints them all.")
    limits = ((row["key"], limit) for row in rows[:_MAX_ROWS] for limit in row["limits_reached"])
    for key, limit in dict.fromkeys(limits):
        console.print(f"In {format_cell(key)}, {limit}.")
    # The models of one partition share a join, whose counters are repeated in each of their rows.
    joins = {row.get("partition"): row["join"] for row in rows if row.get("join")}.values()
    if pending_count := sum(join["pending"] for join in joins):
        console.print(f"{pending_count:,} records are pending: predicted, but not yet scored or learned.")
    if evicted_count := sum(join["evicted"] for join in joins):
        console.print(describe_evictions(evicted_count))


def print_text_table(text_table: TextTable, width: int | None = UNLIMITED_WIDTH) -> None:
    """If `width` is None, wrap rows to the terminal."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(text_table.header):
        table.add_column(heading, justify="left" if index < text_table.text_column_count else "right")
    for row in text_table.rows:
        table.add_row(*map(format_cell, row))
    console = Console(markup=False, highlight=False, emoji=False, width=width)
    console.print(format_cell(text_table.caption), table, "")


def format_cell(value: Any) -> str:
    if isinstance(value, str):
        return value if value.isprintable() else repr(value)  # escapes terminal control characters
    return "-" if value is None else format(value, ".2%" if isinstance(value, float) else ",")
