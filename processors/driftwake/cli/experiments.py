"""Runs an experiment for `trials` and `paper`: reports progress, and logs finished trials."""

import logging
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TimeRemainingColumn

from driftwake.cli.options.trials import RunOptions
from driftwake.trials.execution.remote import RemoteConfig
from driftwake.trials.execution.runner import ProgressCallback, run_remaining_trials
from driftwake.trials.execution.trial_log import TrialLog
from driftwake.trials.experiment import ExperimentCase
from driftwake.trials.output_directory import REPORT, check_output_directory
from driftwake.trials.results import TrialResults

log = logging.getLogger(__name__)

_LOG_INTERVAL_SECONDS = 10


@contextmanager
def run_experiment(
    cases: Sequence[ExperimentCase], table_names: Sequence[str], options: RunOptions
) -> Iterator[TrialResults]:
    """Yield the results for the caller to save. The trial log is deleted only if the block succeeds."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.getLogger("driftwake.streams.files").setLevel(logging.ERROR)  # each file is already described
    cluster = None
    if options.kafka:
        cluster = RemoteConfig(options.kafka, options.trials_topic, options.partitions, options.wait_seconds)
    table_files = [f"{name}.{options.format}" for name in table_names]
    check_output_directory(options.output_directory, cases, table_files, overwrite=options.overwrite)
    trial_log, trial_count = TrialLog(cases, options.output_directory), sum(case.trials for case in cases)
    if trial_log.finished_count:
        log.info(f"Resuming after {trial_log.finished_count:,} of {trial_count:,} trials.")
    try:
        with _report_progress(trial_count) as on_progress:
            results = run_remaining_trials(
                trial_log, cluster=cluster, threads=options.threads, on_progress=on_progress
            )
        yield results
    except KeyboardInterrupt:
        log.info(
            f"Stopped after {trial_log.finished_count:,} of {trial_count:,} trials. "
            "Run the same command to resume."
        )
        raise
    trial_log.delete_files()
    print(f"Report: {options.output_directory / REPORT}")


@contextmanager
def _report_progress(trial_count: int) -> Iterator[ProgressCallback]:
    """Draw a progress bar if stderr is a terminal, and otherwise log a line periodically."""
    console = Console(stderr=True)
    if console.is_terminal:
        columns = BarColumn(), f"{{task.fields[finished]:,}} of {trial_count:,} trials", TimeRemainingColumn()
        with Progress(*columns, console=console, transient=True) as bar:
            task = bar.add_task("", total=1, finished=0)
            yield lambda count, fraction: bar.update(task, completed=fraction, finished=count)
        return
    start_time = last_log_time = 0.0

    def log_progress(finished_count: int, fraction: float) -> None:
        nonlocal start_time, last_log_time
        now = time.monotonic()
        if not start_time:  # timing from the first call excludes compilation and the wait for workers
            start_time = last_log_time = now
        elif now - last_log_time >= _LOG_INTERVAL_SECONDS:
            last_log_time = now
            remaining = timedelta(seconds=round((now - start_time) * max(1 / fraction - 1, 0)))
            log.info(f"{finished_count:,} of {trial_count:,} trials; about {remaining} left.")

    yield log_progress
