"""A progress bar that counts records."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TimeRemainingColumn


@contextmanager
def show_record_progress(total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar by a record count. No bar is drawn unless stderr is a TTY."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    columns = BarColumn(), "{task.completed:,.0f} records", TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=total)
        yield lambda record_count: bar.advance(task, record_count)
