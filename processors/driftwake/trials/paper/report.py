"""Writes the report on the paper, and the table of its claims."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from driftwake.trials.analysis.measures import Measures
from driftwake.trials.analysis.statistics import Estimate
from driftwake.trials.analysis.tables import iterate_rankings
from driftwake.trials.output_directory import CLAIMS, replace_results
from driftwake.trials.paper import experiments
from driftwake.trials.paper.claim_tests import FAILS, HOLDS, UNCLEAR, CaseMeasures, Claim, estimate_percentage
from driftwake.trials.paper.claims import SAME, SIMILAR, evaluate_claims
from driftwake.trials.paper.experiments import AUTO, BLUM, DWM, DWM_1, EDDM, NAMES, STREAMS, WM
from driftwake.trials.paper.figures import Panel, draw_bounds, draw_panels, draw_parameters
from driftwake.trials.reports.html_report import FigureSpec, ReportSection, write_report
from driftwake.trials.reports.sections import (
    METHOD,
    build_case_tables,
    build_overview_table,
    build_rank_figures,
    describe_case,
)
from driftwake.trials.reports.text_tables import TextTable, format_estimate
from driftwake.trials.results import TrialResults, write_table

MeasuresByCase = Mapping[str, Measures]

_SIGNALS = ("detector", "expert added")  # the paper has no calibrated alert
_TITLE = "Empirical Support for Weighted Majority"
_SOURCE = (
    "The experiments are those of Sidhu, Bindal, Chugh and Bhatia (2017): Weighted Majority (WM), Dynamic"
    " Weighted Majority (DWM) and the Early Drift Detection Method (EDDM), over Naive Bayes. The paper"
    " describes two kinds of WM, so both are run: WM-NB (wm) has Naive Bayes experts, and WM-Blum has Blum's"
    " tables."
)
_VERDICTS = (
    "A test holds if its whole 95% interval is in the required range, fails if none of it is, and"
    " is otherwise unclear. Differences are paired by trial, and accuracy is in points. The paper gives no"
    f' margins: "the same" is taken as within {SAME} point, "similar" as within {SIMILAR}. DWM has p = 50'
    " unless stated, and its alarm is an added expert."
)


def save_paper(results: TrialResults, output_directory: Path, format: str) -> list[TextTable]:
    """Write all results into `output_directory`, and return the report's tables of claims."""
    by_case = {measures.name: measures for measures in results.all_measures}
    claims_by_experiment = evaluate_claims(by_case)
    claims_table = _build_claims_table(claims_by_experiment)
    counts = Counter(claims_table["verdict"].to_pylist())
    verdict_summary = f"Of {counts.total()} tests of its claims, "
    verdict_summary += f"{counts[HOLDS]} hold, {counts[FAILS]} fail and {counts[UNCLEAR]} are unclear."
    claim_tables = [_build_claims_text_table(name, claims) for name, claims in claims_by_experiment.items()]
    overview = build_overview_table([by_case[stream] for stream in STREAMS])
    summary = ReportSection("Summary", [_SOURCE, verdict_summary, overview, METHOD])
    sections = [summary, ReportSection("Claims", [_VERDICTS, *claim_tables])]
    sections += [*_build_stream_sections(by_case), *_build_extra_sections(by_case)]
    with replace_results(output_directory, results.cases) as staging_directory:
        results.write_tables(staging_directory, format=format)
        write_table(claims_table, staging_directory / f"{CLAIMS}.{format}")
        write_report(staging_directory, _TITLE, sections)
    return claim_tables


def _build_stream_sections(by_case: MeasuresByCase) -> Iterator[ReportSection]:
    stagger, sine, hyperplane, sea = (by_case[stream] for stream in STREAMS)
    period_50, period_1 = (WM, BLUM, DWM, EDDM), (WM, BLUM, DWM_1, EDDM)
    layouts = (
        [[Panel("(a) p = 50", stagger, period_50), Panel("(b) p = 1", stagger, period_1)]],
        [[Panel("(a) Prequential", sine, period_50, "accuracy", 40), Panel("(b) Holdout", sine, period_50)]],
        [[Panel("", hyperplane, period_50)]],
        [[Panel("(a) p = 1", sea, period_1, y_min=70)], [Panel("(b) p = 50", sea, period_50, y_min=70)]],
    )
    for number, ((stream, title), panels) in enumerate(zip(STREAMS.items(), layouts, strict=True), 1):
        measures = by_case[stream]
        trials = measures.case.trials
        caption = f"Figure {number}. {title}: means of {trials:,} trials, with 95% confidence bands."
        draw = partial(draw_panels, panels, sharey=measures is stagger)
        figure = FigureSpec(f"figure-{number}-{stream}", caption, draw)
        ranks = build_rank_figures(f"{stream}-ranks", "trials", next(iterate_rankings([measures]), None))
        rates = [_build_alarm_table(measures)] if measures is hyperplane else []
        tables = build_case_tables(measures, _SIGNALS)
        yield ReportSection(title, [describe_case(measures), figure, *rates, *tables, *ranks])


def _build_extra_sections(by_case: MeasuresByCase) -> Iterator[ReportSection]:
    caption = (
        "DWM with one parameter varied at a time, from β = 0.5, θ = 0.01 and p = 1 on STAGGER or 50 on"
        " SEA. Bars are 95% confidence intervals."
    )
    yield ReportSection("Parameters", [FigureSpec("parameters", caption, partial(draw_parameters, by_case))])
    text = (
        "After m steps in which some of n experts err, the share of weight left is at least βᵐ (Theorem"
        " 1) and at most 1 - (1 - βᵐ)/n (Theorem 3), if weights are neither rescaled nor pruned. Removing"
        " an expert takes at least log θ / log β penalties (Theorem 2, where the paper has at most)."
    )
    feed = by_case["sea"].config.feed
    assert feed
    caption = "The bounds and the observed weights on SEA, with β = 0.5."
    yield ReportSection("Weight bounds", [text, FigureSpec("bounds", caption, partial(draw_bounds, feed))])
    auto_measures = [by_case[experiments.format_auto_case_name(stream)] for stream in STREAMS]
    panels = []
    for title, measures in zip(STREAMS.values(), auto_measures, strict=True):
        learners = DWM_1 if title == "STAGGER" else DWM, EDDM, AUTO
        panels.append(Panel(title, measures, learners, y_min=85 if title == "SEA" else None))
    text = (
        "The learner auto is driftwake's own, and is not part of the paper. It runs with the others on the"
        f" same seeds, for {auto_measures[0].case.trials} trials of each stream, including Hyperplane."
        " To save time, its holdout is scored every 10 steps on Hyperplane, and has 250 examples on SEA."
    )
    draw = partial(draw_panels, [panels[:2], panels[2:]])
    figure = FigureSpec("auto", "The learner auto, compared with the paper's learners.", draw)
    yield ReportSection("Ours: auto", [text, build_overview_table(auto_measures), figure])


def _build_alarm_table(measures: Measures) -> TextTable:
    rows = []
    for learner in (DWM, EDDM):
        for is_timer in (False, True):
            series = CaseMeasures(measures).get_alarm_series(learner, is_timer=is_timer)
            false_counts, delays = series.alarms["false"][:, 0], series.delays[:, 0]
            outcomes = false_counts > 0, np.isnan(delays)
            percentages = (_format_interval(estimate_percentage(values)) for values in outcomes)
            means = (format_estimate(values, 1, 1) for values in (false_counts, delays))
            rows.append(["its timer" if is_timer else NAMES[learner], *percentages, *means])
    caption = (
        "The first reversal. An alarm before step 1,000 is false, and none by step 1,200 is a miss. A"
        " timer raises as many alarms as its learner, evenly spaced. WM raises none."
    )
    header = ["Learner", "Trials with a false alarm, %", "Misses, %", "False alarms", "Delay"]
    return TextTable(caption, header, rows)


def _build_claims_text_table(experiment: str, claims: Sequence[Claim]) -> TextTable:
    rows = []
    for claim in claims:
        for index, test in enumerate(claim.tests):
            result = _format_interval(test.actual), str(test.required), test.verdict
            rows.append(["" if index else claim.text, test.quantity, *result])
    header = ["Claim", "Quantity", "Measured (95% interval)", "Needed", "Verdict"]
    return TextTable(experiment, header, rows, text_column_count=2)


def _build_claims_table(claims_by_experiment: Mapping[str, Sequence[Claim]]) -> pa.Table:
    rows = [
        {"experiment": experiment, "claim": claim.text, "quantity": test.quantity}
        | {"trials": int(test.actual.trials)}
        | {name: float(getattr(test.actual, name)) for name in ("mean", "low", "high")}
        | {"needed": str(test.required), "verdict": test.verdict}
        for experiment, claims in claims_by_experiment.items()
        for claim in claims
        for test in claim.tests
    ]
    return pa.Table.from_pylist(rows)


def _format_interval(actual: Estimate) -> str:
    digits = 0 if abs(actual.mean) > 100 else 1 if abs(actual.mean) >= 1 else 2
    return "{:z,.{n}f} ({:z,.{n}f} to {:z,.{n}f})".format(*map(float, actual[1:]), n=digits)
