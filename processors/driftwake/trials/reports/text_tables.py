"""Measures as small tables of text, for the report and the terminal."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from driftwake.evaluation.trial.counters import SIGNALS
from driftwake.trials.analysis.measures import BASELINES, RECOVERY_TOLERANCE, Measures
from driftwake.trials.analysis.statistics import estimate_mean
from driftwake.trials.analysis.tables import build_table

_MAX_PAIRS = 45

# A measure's heading, scale factor and number of decimals.
ColumnFormat = tuple[str, float, int]
_ACCURACY: Mapping[str, ColumnFormat] = {
    "holdout_accuracy": ("Holdout %", 100, 2),
    "accuracy": ("Prequential %", 100, 2),
    "kappa": ("Kappa", 1, 3),
    "kappa_t": ("Kappa-T", 1, 3),
    "kappa_m": ("Kappa-M", 1, 3),
}
_ADAPTATION: Mapping[str, ColumnFormat] = {
    "accuracy_before": ("Before a drift %", 100, 1),
    "recovery_records": ("Records to recover", 1, 0),
    "recovered": ("Recovered %", 100, 0),
    "mean_experts": ("Experts", 1, 1),
    "experts_added": ("Added", 1, 1),
    "experts_removed": ("Removed", 1, 1),
    "state_bytes": ("State, kB", 1e-3, 1),
}
_DETECTION: Mapping[str, ColumnFormat] = {
    "alarms": ("Alarms", 1, 1),
    "delay": ("Delay, records", 1, 1),
    "missed": ("Missed %", 100, 1),
    "false_per_10000": ("False per 10,000", 1, 1),
}


class TextTable(NamedTuple):
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_column_count: int = 1  # leading columns that are left-aligned text


def build_accuracy_table(measures: Measures) -> TextTable:
    trials = f"{measures.case.trials:,} trials" if measures.case.trials > 1 else "one trial"
    caption = f"{measures.name}: {trials} of {measures.config.length:,} records"
    return _build_totals_table(measures, _ACCURACY, caption)


def build_adaptation_table(measures: Measures) -> TextTable:
    caption = "The mean number of experts, and the final state size."
    if "recovered" in measures.totals:
        caption += (
            f" A learner has recovered from a drift once it is within {100 * RECOVERY_TOLERANCE:g} points of"
            " its accuracy before the drift. If it never recovers, all records up to the next drift count."
        )
    return _build_totals_table(measures, _ADAPTATION, caption)


def build_detection_table(measures: Measures, signals: Sequence[str] = SIGNALS) -> TextTable:
    rows, header = [], ["Learner", "Alarm"]
    for series in measures.iterate_alarm_series():
        if series.signal not in signals or (series.is_timer and not series.alarms["count"].any()):
            continue
        detection = measures.compute_detection_measures(series)
        header[2:] = [_DETECTION[measure][0] for measure in detection]
        cells = [format_estimate(values, *_DETECTION[measure][1:]) for measure, values in detection.items()]
        rows.append(["", "timer", *cells] if series.is_timer else [series.learner, series.signal, *cells])
    caption = (
        "Alarms against the true drifts. A timer is a baseline with as many alarms, evenly spaced."
        if measures.config.feed
        else "Alarms. A file's true drifts are not known."
    )
    return TextTable(caption, header, rows, text_column_count=2)


def build_comparison_table(measures: Measures) -> TextTable:
    measure = measures.primary_measure
    tests = [row for row in build_table("comparisons", [measures]).to_pylist() if row["measure"] == measure]
    caption = f"Paired t-tests on {measure.replace('_', ' ')}, with Holm's correction."
    if len(tests) > _MAX_PAIRS:
        means = measures.select_totals(measure, measures.learners).mean(axis=0)
        best = measures.learners[int(means.argmax())]
        tests = [row for row in tests if best in (row["first"], row["second"])]
        caption += " Only the best learner's pairs are shown; the comparisons table has all."
    rows = []
    for row in tests:
        sign = 100 if row["difference"] >= 0 else -100
        low, high = sorted((sign * row["low"] + 0.0, sign * row["high"] + 0.0))  # adding 0.0 removes -0.0
        names = [row["first"], row["second"]][:: sign // 100]
        difference = f"{sign * row['difference']:.2f}"
        rows.append([*names, difference, f"{low:.2f} to {high:.2f}", format_p_value(row["p_holm"])])
    header = ["Ahead", "Behind", "By, points", "95% interval", "p"]
    return TextTable(caption, header, rows, text_column_count=2)


def format_estimate(values: Any, scale: float, decimals: int) -> str:
    """Format the mean, and the half-width of its 95% interval if trials differ."""
    _, mean, _, high = estimate_mean(values * scale)
    if np.isnan(mean):
        return "-"
    margin = f" ± {high - mean:,.{decimals}f}" if high - mean > 1e-9 else ""
    return f"{mean:z,.{decimals}f}{margin}"


def format_p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def _build_totals_table(measures: Measures, formats: Mapping[str, ColumnFormat], caption: str) -> TextTable:
    columns = {
        heading: [format_estimate(values, scale, decimals) for values in measures.totals[measure].T]
        for measure, (heading, scale, decimals) in formats.items()
        if measure in measures.totals
    }
    names = [*measures.learners, *BASELINES][: max(map(len, columns.values()))]
    rows = list(zip_longest(names, *columns.values(), fillvalue=""))
    return TextTable(caption, ["Learner", *columns], rows)
