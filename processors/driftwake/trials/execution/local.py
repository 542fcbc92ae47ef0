"""Runs trials on this machine's cores. Kernels and NumPy release the GIL, so threads run in parallel."""

import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from threading import Event

from driftwake.core.errors import InputError
from driftwake.evaluation.trial import Trial, TrialCounters
from driftwake.trials.execution.trial_log import TrialJob

_CHUNK_ROWS = 1_000_000  # predictions between checks of the stop event


def run_locally(
    jobs: Sequence[TrialJob], on_progress: Callable[[TrialJob, float], None], threads: int | None = None
) -> Generator[tuple[TrialJob, TrialCounters]]:
    """Yield trials as they finish. `on_progress` receives the newly completed fraction of a job."""
    for case in {job.case.name: job.case for job in jobs}.values():
        Trial(case.config, allow_import_paths=True).compile_kernels()  # excludes compilation from timings
    threads = threads or os.process_cpu_count() or 1
    queued_jobs, stop_event = iter(jobs), Event()
    running: dict[Future[TrialCounters], TrialJob] = {}
    with ThreadPoolExecutor(threads) as pool:
        try:
            while True:
                for job in islice(queued_jobs, 4 * threads - len(running)):
                    running[pool.submit(_run_trial, job, on_progress, stop_event)] = job
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()
        finally:
            stop_event.set()


def _run_trial(
    job: TrialJob, on_progress: Callable[[TrialJob, float], None], stop_event: Event
) -> TrialCounters:
    config = job.case.get_trial_config(job.trial_index)
    trial = Trial(config, allow_import_paths=True)
    chunk_size = max(1, int(_CHUNK_ROWS / config.rows_per_record))
    for batch in job.case.read_batches(config):
        for start in range(0, len(batch), chunk_size):
            if stop_event.is_set():
                return None
            previous_count = trial.record_count
            trial.process_batch(batch[start : start + chunk_size])
            on_progress(job, (trial.record_count - previous_count) / config.length)
    if not trial.is_done:
        raise InputError(f"{job.case.name} ended after {trial.record_count:,} of {config.length:,} records")
    return trial.counters
