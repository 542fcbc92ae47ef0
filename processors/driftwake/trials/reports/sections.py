"""The sections of the report that `driftwake trials` writes."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from driftwake.evaluation.trial.counters import SIGNALS
from driftwake.trials.analysis.measures import Measures, select_common_measure
from driftwake.trials.analysis.tables import ALL_STREAMS, StreamRanking, iterate_rankings
from driftwake.trials.reports import text_tables
from driftwake.trials.reports.figures import MAX_LINES, draw_curves, draw_ranks
from driftwake.trials.reports.html_report import FigureSpec, ReportSection
from driftwake.trials.reports.text_tables import TextTable, format_estimate, format_p_value

METHOD = (
    "Within a trial every learner sees the same records, and predicts each before learning it, which gives"
    " prequential accuracy. Holdout accuracy is measured on new, noise-free examples of the current concept."
    " Kappa, kappa-T and kappa-M compare prequential accuracy with chance, with the previous label and with"
    " the majority class: 0 means no better. A value is a mean over trials ± half of its 95%"
    " confidence interval, which figures draw as a band. Grey lines and areas mark the true drifts."
)
_RERUN = (
    "The table files in this directory contain every value. Only the timing table depends on the machine."
    " To rerun the experiment: driftwake trials --manifest manifest.json --out DIR"
)
_ACCURACY_MEASURES = ("accuracy", "kappa", "kappa_t", "kappa_m")
_DETAIL_MEASURES = (*_ACCURACY_MEASURES, "experts", "state_bytes", "experts_added", "experts_removed")
_MAX_RANKED_LEARNERS = 40


def build_trials_sections(all_measures: Sequence[Measures]) -> Iterator[ReportSection]:
    ranking_by_stream = {ranking.stream: ranking for ranking in iterate_rankings(all_measures)}
    overall = build_rank_figures("ranks", "streams", ranking_by_stream.get(ALL_STREAMS))
    yield ReportSection("Overview", [build_overview_table(all_measures), *overall, METHOD, _RERUN])
    for number, measures in enumerate(all_measures, 1):
        stem = f"{number}-{re.sub(r'[^A-Za-z0-9.]+', '-', measures.name)[:60]}"
        accuracy_names = [name for name in ("holdout_accuracy", "window_accuracy") if name in measures.curves]
        note = f" The {MAX_LINES} best learners are drawn." * (len(measures.learners) > MAX_LINES)
        draw_accuracy = partial(draw_curves, measures, accuracy_names, 1)
        accuracy = FigureSpec(f"{stem}-accuracy", f"Accuracy on {measures.name}.{note}", draw_accuracy)
        draw_details = partial(draw_curves, measures, _DETAIL_MEASURES, 2)
        details = FigureSpec(f"{stem}-measures", f"Other measures on {measures.name}.", draw_details)
        ranks = build_rank_figures(f"{stem}-ranks", "trials", ranking_by_stream.get(measures.name))
        tables = build_case_tables(measures)
        yield ReportSection(measures.name, [describe_case(measures), accuracy, *tables, *ranks, details])


def build_case_tables(measures: Measures, signals: Sequence[str] = SIGNALS) -> list[TextTable]:
    return [
        text_tables.build_accuracy_table(measures),
        text_tables.build_adaptation_table(measures),
        text_tables.build_detection_table(measures, signals),
        text_tables.build_comparison_table(measures),
    ]


def build_overview_table(all_measures: Sequence[Measures]) -> TextTable:
    measure = select_common_measure(all_measures)
    cells: dict[str, list[str]] = {}
    for column, measures in enumerate(all_measures):
        totals = measures.totals[measure]
        for name, values in zip(measures.get_series_names(totals), totals.T, strict=True):
            cells.setdefault(name, [""] * len(all_measures))[column] = format_estimate(values, 100, 2)
    rows = [[name, *row] for name, row in cells.items()]
    caption = "Prequential accuracy, %" if measure == "accuracy" else "Mean holdout accuracy, %"
    return TextTable(caption, ["Learner", *(measures.name for measures in all_measures)], rows)


def describe_case(measures: Measures) -> str:
    config, file = measures.config, measures.case.file
    origin = f"The file {Path(file.path).name}" if file else f"Seed {config.seed}"
    text = f"{origin}; windows of {_format_count(config.window, 'record')}"
    if config.holdout:
        text += f"; a holdout of {_format_count(config.holdout, 'example')}"
        interval = config.holdout_every
        text += f" every {interval:,} records" if interval > 1 else " after each record"
    if config.label_delay:
        text += f"; labels are delayed by {_format_count(config.label_delay, 'record')}"
    if config.missing_labels:
        text += f"; {100 * config.missing_labels:g}% of labels are missing"
    return f"{text}."


def build_rank_figures(name: str, block_noun: str, stream_ranking: StreamRanking | None) -> list[FigureSpec]:
    """Return one figure, or none if there is no ranking or it has too many learners to draw."""
    if not stream_ranking or len(stream_ranking.learners) > _MAX_RANKED_LEARNERS:
        return []
    _, measure, learners, ranking = stream_ranking
    test = "" if np.isnan(ranking.p) else f" Friedman's p: {format_p_value(ranking.p)}."
    caption = (
        f"Ranks by {measure.replace('_', ' ')} over {ranking.block_count:,} {block_noun}.{test}"
        " A bar joins learners that do not differ significantly by Nemenyi's test at the 5% level."
    )
    return [FigureSpec(name, caption, partial(draw_ranks, learners, ranking))]


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
