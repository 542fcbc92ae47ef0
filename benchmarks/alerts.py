"""Compares detection delays, misses and false alarms on simulated errors: `python -m benchmarks.alerts`."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from benchmarks.tables import print_header, print_row
from driftwake.detectors import DETECTORS, DRIFT
from driftwake.detectors.runner import DetectorRunner
from driftwake.kernels import Ints
from driftwake.learners import parse_learners
from driftwake.models.events import DriftAlert
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.records.batch import Batch, DictionaryColumn

TRIAL_COUNT = 500
STATIONARY_RECORDS = 10_000_000
RECORDS_BEFORE, RECORDS_AFTER = 10_000, 5_000  # on either side of the change point
TIMER_INTERVAL = 400  # records; a periodic alarm with about the same delay as the alert
RARE_FRACTION, RARE_RECORDS_BEFORE, RARE_RECORDS_AFTER = 0.005, 40_000, 20_000

BoolArray = NDArray[np.bool_]
Signal = Callable[[BoolArray, BoolArray], Ints]  # maps labels and errors to the record indexes of alarms

rng = np.random.default_rng(0)


def run_alert(labels: BoolArray, errors: BoolArray) -> Ints:
    evaluator, alarms = PrequentialEvaluator(parse_learners(["watched"])), []
    true_labels, predictions = (
        DictionaryColumn(column.astype(np.int32), ["0", "1"]) for column in (labels, labels ^ errors)
    )
    batch = Batch({}, {}, true_labels, predictions=predictions)
    for start in range(0, len(batch), 100_000):
        events = evaluator.process_batch(batch[start : start + 100_000]).events
        alarms += [start + row for row, event in events if isinstance(event, DriftAlert)]
    return np.array(alarms, np.int64)


def run_detector(name: str, _: BoolArray, errors: BoolArray) -> Ints:
    return np.flatnonzero(DetectorRunner(DETECTORS[name]()).update_many(errors) == DRIFT)


def run_timer(_: BoolArray, errors: BoolArray) -> Ints:
    return np.arange(rng.integers(TIMER_INTERVAL), len(errors), TIMER_INTERVAL)


def simulate_step(rate_before: float, rate_after: float) -> tuple[BoolArray, BoolArray]:
    rates = np.repeat([rate_before, rate_after], [RECORDS_BEFORE, RECORDS_AFTER])
    return rng.random(len(rates)) < 0.5, rng.random(len(rates)) < rates


def simulate_recall_drop() -> tuple[BoolArray, BoolArray]:
    """A rare class's recall falls from 90% to 10%, while the other class's error rate stays at 2%."""
    is_rare = rng.random(RARE_RECORDS_BEFORE + RARE_RECORDS_AFTER) < RARE_FRACTION
    rates = np.where(is_rare, np.repeat([0.1, 0.9], [RARE_RECORDS_BEFORE, RARE_RECORDS_AFTER]), 0.02)
    return is_rare, rng.random(len(rates)) < rates


def measure_delays(
    signal: Signal, trials: list[tuple[BoolArray, BoolArray]], change_index: int
) -> list[Ints]:
    return [(alarms := signal(*trial))[alarms >= change_index] - change_index + 1 for trial in trials]


def format_median_delay(trial_delays: list[Ints]) -> str:
    first_delays = [delays[0] for delays in trial_delays if len(delays)]
    return f"{np.median(first_delays):,.0f}" if first_delays else "-"


def format_miss_rate(trial_delays: list[Ints]) -> str:
    return f"{np.mean([len(delays) == 0 for delays in trial_delays]):.0%}"


def main() -> None:
    stationary_trial = rng.random(STATIONARY_RECORDS) < 0.5, rng.random(STATIONARY_RECORDS) < 0.1
    changes = [
        [simulate_step(*rates) for _ in range(TRIAL_COUNT)]
        for rates in ((0.1, 0.3), (0.1, 0.15), (0.4, 0.05))
    ]
    recall_drops = [simulate_recall_drop() for _ in range(TRIAL_COUNT)]
    signals: dict[str, Signal] = {
        "alert": run_alert,
        **{name: partial(run_detector, name) for name in DETECTORS},
    }
    print_header(
        "Signal",
        *("False alarms per million: new model", "old model"),
        *("10% to 30%: delay", "missed", "alarms"),
        *("10% to 15%: delay", "missed"),
        *("Rare class: delay", "missed"),
        "40% to 5%: alarms",
    )
    for name, signal in (signals | {"timer": run_timer}).items():
        large_rise, small_rise, decrease = (
            measure_delays(signal, trials, RECORDS_BEFORE) for trials in changes
        )
        recall_drop = measure_delays(signal, recall_drops, RARE_RECORDS_BEFORE)
        early_alarm_count = sum(
            len(signal(labels[:RECORDS_BEFORE], errors[:RECORDS_BEFORE])) for labels, errors in changes[0]
        )
        print_row(
            name,
            f"{early_alarm_count / (TRIAL_COUNT * RECORDS_BEFORE) * 1e6:,.1f}",
            f"{len(signal(*stationary_trial)) / STATIONARY_RECORDS * 1e6:,.1f}",
            *(
                format_median_delay(large_rise),
                format_miss_rate(large_rise),
                np.mean(list(map(len, large_rise))),
            ),
            *(format_median_delay(small_rise), format_miss_rate(small_rise)),
            *(format_median_delay(recall_drop), format_miss_rate(recall_drop)),
            np.mean(list(map(len, decrease))),
        )


if __name__ == "__main__":
    main()
