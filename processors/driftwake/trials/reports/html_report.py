"""Writes one self-contained HTML page, and its figures as PNG and SVG files."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from driftwake.trials.output_directory import FIGURES, REPORT
from driftwake.trials.reports.figures import apply_style
from driftwake.trials.reports.text_tables import TextTable


class FigureSpec(NamedTuple):
    """A figure, drawn only when the report is written."""

    name: str  # the stem of its file names
    caption: str
    draw: Callable[[], Figure]


class ReportSection(NamedTuple):
    title: str
    elements: Sequence[str | TextTable | FigureSpec]  # a string is a paragraph


def write_report(directory: Path, title: str, sections: Iterable[ReportSection]) -> None:
    (directory / FIGURES).mkdir(exist_ok=True)

    def render_figure(spec: FigureSpec) -> str:
        svg, png = (directory / FIGURES / f"{spec.name}.{suffix}" for suffix in ("svg", "png"))
        with apply_style():
            figure = spec.draw()
            figure.savefig(png, metadata={"Software": None})
            figure.set_layout_engine("none")  # laying out again would take as long as drawing
            figure.savefig(svg, metadata={"Date": None, "Creator": None})
        return f"data:image/svg+xml;base64,{b64encode(svg.read_bytes()).decode()}"

    jinja = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    template = jinja.get_template("report.html.j2")
    page = template.render(title=title, sections=list(sections), render_figure=render_figure)
    (directory / REPORT).write_text(page, encoding="utf-8")
