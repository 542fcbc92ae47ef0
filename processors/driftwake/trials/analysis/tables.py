"""Measures as tidy Arrow tables: one row per observation, with nulls for undefined values."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from driftwake.streams import derive_trial_seed
from driftwake.trials.analysis.measures import AlarmSeries, Measures, select_common_measure
from driftwake.trials.analysis.statistics import (
    Estimate,
    Ranking,
    compare_pairs,
    compute_mean,
    estimate_mean,
    rank_learners,
)

ALL_STREAMS = "all streams"

Columns = Mapping[str, Any]  # arrays that are broadcast to one shape, then flattened into rows

_FRACTIONS = ("holdout_accuracy", "window_accuracy", "accuracy", "accuracy_before", "recovered", "missed")


class StreamRanking(NamedTuple):
    stream: str  # a case's name, or ALL_STREAMS
    measure: str
    learners: Sequence[str]
    ranking: Ranking


def estimate_measure(measure: str, values: Any) -> Estimate:
    """Return `estimate_mean(values)`, with the interval clipped to the range of `measure`."""
    trial_count, mean, *interval = estimate_mean(values)
    limits = (-np.inf, 1) if "kappa" in measure else (0, 1 if measure in _FRACTIONS else np.inf)
    return Estimate(trial_count, mean, *np.clip(interval, *limits))


def iterate_rankings(all_measures: Sequence[Measures]) -> Iterator[StreamRanking]:
    """Rank the learners over each stream's trials, then over the streams' means."""
    for measures in all_measures:
        values = measures.totals[measures.primary_measure][:, : len(measures.learners)]
        if _is_comparable(values):
            ranking = rank_learners(values)
            yield StreamRanking(measures.name, measures.primary_measure, measures.learners, ranking)
    learners = [
        name for name in all_measures[0].learners if all(name in other.learners for other in all_measures)
    ]
    measure = select_common_measure(all_measures)
    means = np.array([compute_mean(measures.select_totals(measure, learners)) for measures in all_measures])
    if _is_comparable(means):
        yield StreamRanking(ALL_STREAMS, measure, learners, rank_learners(means))


def _is_comparable(values: Any) -> bool:
    return min(values.shape) > 1 and not np.isnan(values).any()


def _iterate_summary(measures: Measures) -> Iterator[Columns]:
    for measure, values in measures.totals.items():
        keys = {"learner": measures.get_series_names(values), "measure": measure}
        yield keys | estimate_measure(measure, values)._asdict()


def _iterate_trials(measures: Measures) -> Iterator[Columns]:
    accuracy = measures.totals["accuracy"]
    yield {
        **_build_trial_keys(measures, 2),
        "seed": [[derive_trial_seed(measures.config.seed, index)] for index in range(measures.case.trials)],
        "records": measures.config.length,
        "scored": measures.counters["scored"].sum(axis=1, keepdims=True),
        **{measure: values[:, : len(measures.learners)] for measure, values in measures.totals.items()},
        "previous_label_accuracy": accuracy[:, [-2]],
        "majority_accuracy": accuracy[:, [-1]],
    }


def _iterate_curves(measures: Measures) -> Iterator[Columns]:
    for measure, (records, values) in measures.curves.items():
        learners = np.array(measures.get_series_names(values), object)[:, None]
        keys = {"learner": learners, "measure": measure, "record": records}
        yield keys | estimate_measure(measure, values)._asdict()


def _iterate_trial_curves(measures: Measures) -> Iterator[Columns]:
    for measure, (records, values) in measures.curves.items():
        keys = _build_trial_keys(measures, 3, measures.get_series_names(values))
        yield {**keys, "measure": measure, "record": records, "value": values}


def _iterate_recovery(measures: Measures) -> Iterator[Columns]:
    keys = {**_build_trial_keys(measures, 3), "drift_after": measures.config.drifts.starts}
    yield keys | measures.recovery._asdict()


def _iterate_alarms(measures: Measures) -> Iterator[Columns]:
    for series in measures.iterate_alarm_series():
        yield {
            "trial": np.arange(measures.case.trials)[:, None],
            **_build_alarm_keys(series),
            "drift_after": measures.config.drifts.starts,
            "delay": series.delays,
            "missed": np.isnan(series.delays),
            "false_alarms_before": series.alarms["false"][:, :-1],
        }


def _iterate_detection(measures: Measures) -> Iterator[Columns]:
    for series in measures.iterate_alarm_series():
        for measure, values in measures.compute_detection_measures(series).items():
            keys = {**_build_alarm_keys(series), "measure": measure}
            yield keys | estimate_measure(measure, values)._asdict()


def _iterate_comparisons(measures: Measures) -> Iterator[Columns]:
    for measure in dict.fromkeys((measures.primary_measure, "accuracy")):
        values = measures.totals[measure][:, : len(measures.learners)]
        if _is_comparable(values):
            pairs, (trial_count, difference, low, high), p, p_holm = compare_pairs(values)
            first, second = np.array(measures.learners, object)[np.transpose(pairs)]
            keys = {"measure": measure, "first": first, "second": second, "trials": trial_count}
            yield {**keys, "difference": difference, "low": low, "high": high, "p": p, "p_holm": p_holm}


def _iterate_timing(measures: Measures) -> Iterator[Columns]:
    seconds = measures.counters["seconds"].cumsum(axis=2).round(6)
    yield {**_build_trial_keys(measures, 3), "record": measures.config.measurement_points, "seconds": seconds}


def _iterate_ranks(all_measures: Sequence[Measures]) -> Iterator[Columns]:
    for stream, measure, learners, (blocks, ranks, p, critical_difference) in iterate_rankings(all_measures):
        keys = {"stream": stream, "measure": measure, "learner": learners, "blocks": blocks}
        yield {**keys, "mean_rank": ranks, "friedman_p": p, "critical_difference": critical_difference}


def _repeat_per_stream(iterate: Callable[[Measures], Iterator[Columns]]) -> Callable[..., Iterator[Columns]]:
    return lambda all_measures: (
        {"stream": measures.name, **columns} for measures in all_measures for columns in iterate(measures)
    )


TABLES = {
    "summary": _repeat_per_stream(_iterate_summary),
    "trials": _repeat_per_stream(_iterate_trials),
    "curves": _repeat_per_stream(_iterate_curves),
    "trial_curves": _repeat_per_stream(_iterate_trial_curves),
    "recovery": _repeat_per_stream(_iterate_recovery),
    "alarms": _repeat_per_stream(_iterate_alarms),
    "detection": _repeat_per_stream(_iterate_detection),
    "comparisons": _repeat_per_stream(_iterate_comparisons),
    "ranks": _iterate_ranks,
    "timing": _repeat_per_stream(_iterate_timing),
}


def build_table(name: str, all_measures: Sequence[Measures]) -> pa.Table:
    chunks = [_flatten_columns(columns) for columns in TABLES[name](all_measures)]
    return pa.concat_tables(chunks, promote_options="permissive") if chunks else pa.table({})


def _flatten_columns(columns: Columns) -> pa.Table:
    shape = np.broadcast_shapes(*map(np.shape, columns.values()))
    return pa.table({name: _flatten_column(np.asarray(values), shape) for name, values in columns.items()})


def _flatten_column(values: Any, shape: tuple[int, ...]) -> pa.Array:
    indexes = np.broadcast_to(np.arange(values.size).reshape(values.shape), shape).ravel()
    return pa.array(values.ravel(), from_pandas=True).take(indexes)


def _build_trial_keys(measures: Measures, axis_count: int, learners: Sequence[str] = ()) -> Columns:
    return {
        "trial": np.arange(measures.case.trials).reshape(-1, *[1] * (axis_count - 1)),
        "learner": np.array(learners or measures.learners, object).reshape(-1, *[1] * (axis_count - 2)),
    }


def _build_alarm_keys(series: AlarmSeries) -> Columns:
    return {"learner": series.learner, "signal": series.signal, "timer": series.is_timer}
