"""The paper's figures, and additional figures of DWM's parameters and the weight bounds."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from driftwake.learners.ensembles.dwm import Dwm
from driftwake.streams import GeneratedStream
from driftwake.trials.analysis.measures import Measures
from driftwake.trials.analysis.statistics import estimate_mean
from driftwake.trials.paper import bounds, experiments
from driftwake.trials.paper.experiments import AUTO, BLUM, DWM, DWM_1, EDDM, NAMES, NB, STREAMS, SWEEPS, WM
from driftwake.trials.reports.figures import COLOURS, WIDTH, add_legend, plot_curve

_BLUE, _RED, _GREEN, _PINK, _ORANGE, _SKY, _BLACK = COLOURS
_COLOURS = {DWM: _BLUE, DWM_1: _SKY, EDDM: _RED, WM: _GREEN, BLUM: _ORANGE, NB: "#808080", AUTO: _BLACK}
_SYMBOLS = {"beta": "β", "theta": "θ", "period": "p"}
_BOUND_TRIALS, _BOUND_STEPS = 10, 20


class Panel(NamedTuple):
    title: str
    measures: Measures
    learners: Sequence[str]
    measure: str = "holdout_accuracy"
    y_min: float | None = None  # excludes the low accuracy of the first steps


def draw_panels(rows: Sequence[Sequence[Panel]], *, sharey: bool = False) -> Figure:
    figure = Figure(figsize=(WIDTH, 0.6 + 2.6 * len(rows)))
    grid = figure.subplots(len(rows), len(rows[0]), squeeze=False, sharey=sharey)
    for axes, panel in zip(grid.flat, (panel for row in rows for panel in row), strict=True):
        width = 0.9 if len(panel.measures.curves[panel.measure].records) > 200 else 1.2
        line_styles = {
            name: {"color": _COLOURS[name], "label": NAMES[name], "linewidth": width}
            for name in panel.learners
        }
        if EDDM in line_styles and len(panel.measures.config.holdout_points) < 200:
            line_styles[EDDM]["linestyle"] = (0, (4, 1.5))  # a solid line would hide DWM's
        plot_curve(axes, panel.measures, panel.measure, line_styles)
        axes.set(title=panel.title, xlabel="Step", ylim=(panel.y_min, min(100.5, axes.get_ylim()[1])))
        if sharey:
            axes.label_outer()
    add_legend(figure)
    return figure


def draw_parameters(measures_by_case: Mapping[str, Measures]) -> Figure:
    figure = Figure(figsize=(WIDTH, 5.6))
    rows = [(stream, "holdout_accuracy", "holdout accuracy, %", 100) for stream in experiments.BASE_PERIODS]
    rows.append(("sea", "mean_experts", "experts alive", 1))
    grid = figure.subplots(len(rows), len(SWEEPS), sharex="col", sharey="row")
    for row, (stream, measure, label, scale) in zip(grid, rows, strict=True):
        measures = measures_by_case[experiments.format_sweep_case_name(stream)]
        row[0].set_ylabel(f"{STREAMS[stream]}\n{label}")
        for axes, (parameter, values) in zip(row, SWEEPS.items(), strict=True):
            learners = experiments.list_sweep_learners(stream, parameter)
            _, means, _, high = estimate_mean(scale * measures.select_totals(measure, learners))
            axes.errorbar(range(len(values)), means, high - means, fmt="o-", ms=4, capsize=3, color=_BLUE)
            axes.set(xticks=range(len(values)), xticklabels=map(str, values), xlim=(-0.3, len(values) - 0.7))
    for axes, parameter in zip(grid[-1], SWEEPS, strict=True):
        axes.set_xlabel(_SYMBOLS[parameter])
    return figure


def draw_bounds(feed: GeneratedStream) -> Figure:
    figure = Figure(figsize=(WIDTH, 3.2))
    left, right = figure.subplots(1, 2)
    dwm, steps = Dwm(period=1), np.arange(_BOUND_STEPS + 1)
    observed = {"color": _BLUE, "alpha": 0.3, "linewidth": 0.7, "label": "Observed"}
    for trial in range(_BOUND_TRIALS):
        batch = next(feed.reseed_for_trial(trial).read_batches(6 * _BOUND_STEPS))
        expert_count, fractions = bounds.observe_weight_fractions(batch, dwm.beta)
        left.plot(fractions[: len(steps)], **observed)
        for weights, _ in bounds.observe_expert_lifetimes(batch, dwm):
            right.plot(weights[: len(steps)], **observed | {"alpha": 0.12})
    left.plot(bounds.compute_min_weight_fraction(dwm.beta, steps), color=_RED, label="Theorem 1")
    upper_bound = bounds.compute_max_weight_fraction(dwm.beta, steps, expert_count)
    left.plot(upper_bound, color=_GREEN, label="Theorem 3")
    left.set_title(f"(a) WM, {expert_count} experts")
    left.set(xlabel="Steps in which some expert erred", ylabel="Share of weight left")
    min_penalties = bounds.count_penalties_to_removal(dwm.beta, dwm.theta)
    right.plot(bounds.compute_min_weight_fraction(dwm.beta, steps[: min_penalties + 1]), color=_RED)
    right.axhline(dwm.theta, color="#808080", linewidth=0.9, linestyle=":", label="θ")
    label = f"Theorem 2: removal after {min_penalties} or more"
    right.plot(min_penalties, dwm.beta**min_penalties, "o", ms=5, color=_BLACK, label=label)
    right.set(title="(b) DWM, p = 1", xlabel="Weight updates since an expert was added", ylabel="Its weight")
    for axes in (left, right):
        axes.set(yscale="log", xlim=(0, _BOUND_STEPS), xticks=steps[::5])
        axes.yaxis.set_major_formatter(lambda weight, _: np.format_float_positional(weight, 6, trim="-"))
        axes.minorticks_off()
    add_legend(figure)
    for handle in figure.legends[0].legend_handles:
        if handle:
            handle.set_alpha(1)
    return figure
