"""Figures, sized for a paper's full width. The colours are Okabe and Ito's, safe for colour blindness."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import ceil
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from driftwake.trials.analysis.measures import BASELINES, Measures
from driftwake.trials.analysis.statistics import Ranking, compute_mean
from driftwake.trials.analysis.tables import estimate_measure

WIDTH = 8.0  # inches
MAX_LINES = 14
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")

LineStyles = Mapping[str, dict[str, Any]]  # Matplotlib line properties by learner

_STYLE = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "savefig.dpi": 200,
    "svg.hashsalt": "driftwake",  # the same bytes on every run
    "text.parse_math": False,  # stream and learner names may contain $
}
_AXES = {
    "holdout_accuracy": ("Holdout accuracy, %", 100),
    "window_accuracy": ("Accuracy in each window, %", 100),
    "accuracy": ("Accuracy so far, %", 100),
    "kappa": ("Kappa so far", 1),
    "kappa_t": ("Kappa-T so far", 1),
    "kappa_m": ("Kappa-M so far", 1),
    "experts": ("Experts alive", 1),
    "experts_added": ("Experts added", 1),
    "experts_removed": ("Experts removed", 1),
    "state_bytes": ("State, kB", 1e-3),
}
_MAX_DRIFT_LINES = 40
_LEGEND_CHARACTERS = 122
_MAX_VECTOR_POINTS = 600  # a longer confidence band is rasterized, even in an SVG


@contextmanager
def apply_style() -> Iterator[None]:
    with matplotlib.style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def choose_line_styles(measures: Measures) -> LineStyles:
    """Return styles for the baselines and the best MAX_LINES learners."""
    means = compute_mean(measures.totals[measures.primary_measure])[: len(measures.learners)]
    best = np.argsort(-means, kind="stable")[:MAX_LINES]
    styles = ({"color": colour, "linestyle": style} for style in ("-", "--") for colour in COLOURS)
    learners = {measures.learners[index]: style for index, style in zip(sorted(best), styles, strict=False)}
    greys = ({"color": "#808080", "linestyle": style, "linewidth": 0.9} for style in (":", "-."))
    return learners | dict(zip(BASELINES, greys, strict=True))


def plot_curve(axes: Axes, measures: Measures, measure: str, line_styles: LineStyles) -> None:
    """Plot the means with their 95% confidence bands, and mark the true drifts."""
    (records, values), (label, scale) = measures.curves[measure], _AXES[measure]
    _, mean, low, high = (scale * array for array in estimate_measure(measure, values))
    names, alpha = measures.get_series_names(values), min(0.18, 1 / len(line_styles))
    for name, line_style in line_styles.items():
        if name in names:
            index, is_dense = names.index(name), len(records) > _MAX_VECTOR_POINTS
            line: dict[str, Any] = {"label": name, "marker": "o" * (len(records) == 1), **line_style}
            axes.plot(records, mean[index], **line)
            if name not in BASELINES:
                band = {"color": line_style["color"], "alpha": alpha, "lw": 0, "rasterized": is_dense}
                axes.fill_between(records, low[index], high[index], **band)
    drifts = measures.config.drifts
    if len(drifts) <= _MAX_DRIFT_LINES:
        for start, transition_end in zip(drifts.starts, drifts.transition_ends, strict=True):
            if transition_end > start:
                axes.axvspan(start, transition_end + 1, color="#000000", alpha=0.05, lw=0, zorder=0)
            else:
                axes.axvline(start, color="#999999", lw=0.7, zorder=0)
    axes.set(xlim=(0, measures.config.length), ylabel=label)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    if "kappa" in measure and axes.get_ylim()[0] < -1:  # the first few records can give any value
        axes.set_ylim(min(-1, 1.1 * np.nanmin(mean[:, len(records) // 4 :], initial=0)), 1)


def add_legend(figure: Figure) -> None:
    lines = {line.get_label(): line for axes in figure.axes for line in axes.get_legend_handles_labels()[0]}
    widths = sorted((len(str(label)) + 9 for label in lines), reverse=True)
    max_columns = max(1, int(np.searchsorted(np.cumsum(widths), _LEGEND_CHARACTERS)))
    column_count = ceil(len(widths) / ceil(len(widths) / max_columns))  # balances the rows
    figure.legend(lines.values(), map(str, lines), loc="outside upper center", ncols=column_count)


def draw_curves(measures: Measures, measure_names: Sequence[str], column_count: int) -> Figure:
    row_count = len(measure_names) // column_count
    figure = Figure(figsize=(WIDTH, 0.8 + row_count * (2.5 if column_count == 1 else 1.9)))
    grid = figure.subplots(row_count, column_count, sharex=True, squeeze=False)
    for axes, measure in zip(grid.flat, measure_names, strict=True):
        plot_curve(axes, measures, measure, choose_line_styles(measures))
        axes.xaxis.set_major_locator(MaxNLocator(8 // column_count, integer=True, steps=[1, 2, 2.5, 5, 10]))
    for axes in grid[-1]:
        axes.set_xlabel("Records")
    add_legend(figure)
    return figure


def draw_ranks(learners: Sequence[str], ranking: Ranking) -> Figure:
    """Draw Demšar's critical-difference diagram: a bar joins learners that do not differ significantly."""
    order = np.argsort(ranking.ranks, kind="stable")
    ranks, count, critical_difference = ranking.ranks[order], len(order), ranking.critical_difference
    last_tied = np.searchsorted(ranks, ranks + critical_difference) - 1
    bars = [(ranks[i], ranks[end]) for i, end in enumerate(last_tied) if end > max([i, *last_tied[:i]])]
    half, top = (count + 1) // 2, 0.9 + 0.4 * len(bars)
    figure = Figure(figsize=(WIDTH, 0.8 + 0.2 * (top + half)))
    axes = figure.subplots()
    margin = 0.04 * (count - 1)
    for position, (learner, rank) in enumerate(zip(order, ranks, strict=True)):
        is_left = position < half
        depth = top + (position if is_left else count - 1 - position)
        edge = 1 - margin if is_left else count + margin
        axes.plot([rank, rank, edge], [0, depth, depth], color="#444444", lw=0.8, clip_on=False)
        text = f"{learners[learner]}  {rank:.2f} " if is_left else f" {rank:.2f}  {learners[learner]}"
        axes.text(edge, depth, text, ha="right" if is_left else "left", va="center")
    for i, bar in enumerate(bars):
        axes.plot(bar, [0.5 + 0.4 * i] * 2, color=COLOURS[0], lw=3.5, solid_capstyle="round", clip_on=False)
    axes.set(xlim=(1, count), ylim=(top + half - 0.5, 0), yticks=[])
    axes.set_title(f"Mean rank (1 is best); critical difference {critical_difference:.2f}", loc="center")
    axes.xaxis.set_major_locator(MaxNLocator(min(count, 16), integer=True))
    axes.xaxis.tick_top()
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    return figure
