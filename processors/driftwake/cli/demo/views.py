"""The demo's output: a live chart on a terminal, and plain lines otherwise."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Column, Table
from rich.text import Text

from driftwake.cli.demo.history import ALERTS, PREDICTIONS, TRUE_DRIFTS, ScrapeDelta, ScrapeHistory

_BARS = "▁▂▃▄▅▆▇█"
_MIN_ACCURACY = 0.5
_COLOURS = ((0.85, "green"), (0.7, "yellow"), (0.0, "red"))
_DRIFT = Text("▼", "bold cyan")
_ALERT = Text("!", "bold magenta")
_MAX_NAME_WIDTH = 24


@dataclass(frozen=True)
class DemoView:
    history: ScrapeHistory
    streams: Sequence[str]
    learners: Sequence[str]
    metrics_url: str
    step_seconds: float

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        row_labels = [*self.streams, *(f"  {learner}" for learner in self.learners)]
        name_width = min(max(map(len, row_labels)), _MAX_NAME_WIDTH)
        step_count = max(options.max_width - name_width - len("  now   all alerts") - 1, 10)
        visible_streams = self.streams[: max((console.height - 3) // (len(self.learners) + 1), 1)]
        heading = f"accuracy, 50 to 100%, over {step_count * self.step_seconds:.0f} s"
        table = Table(
            Column("", width=name_width, no_wrap=True),
            Column(heading, width=step_count, no_wrap=True),
            Column("now", justify="right", width=4),
            Column("all", justify="right", width=5),
            Column("alerts", justify="right", width=6),
            box=None,
            padding=(0, 1, 0, 0),
            pad_edge=False,
            header_style="dim",
        )
        for stream in visible_streams:
            deltas = self.history.list_deltas(stream, self.learners[0], step_count)
            markers = [_DRIFT if delta.true_drift_count else Text("·", "dim") for delta in deltas]
            table.add_row(Text(stream, "bold"), Text().join(markers))
            for learner in self.learners:
                deltas = self.history.list_deltas(stream, learner, step_count)
                table.add_row(
                    f"  {learner}",
                    Text().join(map(_render_bar, deltas)),
                    _format_percent(deltas[-1].accuracy if deltas else None),
                    _format_percent(self.history.compute_total_accuracy(stream, learner), 1),
                    str(self.history.get_total(ALERTS, stream, learner)),
                )
        yield table
        hidden_count = len(self.streams) - len(visible_streams)
        hidden = f"  {hidden_count} more feeds" if hidden_count else ""
        legend = _DRIFT, " true drift  ", _ALERT, " alert  ", self.metrics_url, hidden, "  Ctrl-C stops"
        yield Text.assemble(*legend, no_wrap=True, overflow="ellipsis")

    def format_lines(self, seconds: float, stride: int) -> list[str]:
        """Return each stream's accuracy and events over the last `stride` steps."""
        lines = []
        for stream in self.streams:
            deltas = {name: self.history.list_deltas(stream, name, 1, stride)[0] for name in self.learners}
            cells = [f"{seconds:4.0f} s", stream.ljust(max(map(len, self.streams)))]
            cells += [f"{learner} {_format_percent(delta.accuracy):>4}" for learner, delta in deltas.items()]
            if any(delta.true_drift_count for delta in deltas.values()):
                cells.append("<- true drift")
            if alerted := [learner for learner, delta in deltas.items() if delta.alert_count]:
                cells.append(f"alert: {' '.join(alerted)}")
            lines.append("  ".join(cells))
        return lines

    def build_summary(self) -> Table:
        headings = "records", "accuracy", "true drifts", "alerts"
        columns = (Column(heading, justify="right") for heading in headings)
        table = Table("stream", "learner", *columns, box=None, pad_edge=False)
        get_total = self.history.get_total
        for stream in self.streams:
            for learner in self.learners:
                table.add_row(
                    stream,
                    learner,
                    f"{get_total(PREDICTIONS, stream, learner):,}",
                    _format_percent(self.history.compute_total_accuracy(stream, learner), 1),
                    str(get_total(TRUE_DRIFTS, stream)),
                    str(get_total(ALERTS, stream, learner)),
                )
        return table


def _render_bar(delta: ScrapeDelta) -> Text:
    if delta.alert_count:
        return _ALERT
    if delta.accuracy is None:
        return Text(" ")
    height = max(delta.accuracy - _MIN_ACCURACY, 0) / (1 - _MIN_ACCURACY)
    colour = next(colour for threshold, colour in _COLOURS if delta.accuracy >= threshold)
    return Text(_BARS[round(height * (len(_BARS) - 1))], colour)


def _format_percent(fraction: float | None, decimals: int = 0) -> str:
    return "-" if fraction is None else "100%" if fraction >= 0.9995 else f"{fraction:.{decimals}%}"
