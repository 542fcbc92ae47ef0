"""Runs the trials that a trial log lacks, locally or through Kafka."""

from collections.abc import Callable, Sequence
from contextlib import closing
from threading import Lock
from typing import Any

from driftwake.trials.analysis.measures import Measures
from driftwake.trials.execution.local import run_locally
from driftwake.trials.execution.remote import RemoteConfig, run_remotely
from driftwake.trials.execution.trial_log import TrialJob, TrialLog
from driftwake.trials.experiment import Experiment
from driftwake.trials.results import TrialResults

# Receives the number of finished trials, and the completed fraction of this attempt's work.
ProgressCallback = Callable[[int, float], None]


def run_trials(
    streams: Sequence[str], *, kafka: str | None = None, threads: int | None = None, **options: Any
) -> TrialResults:
    """Run every learner on every stream. `options` are the fields of `Experiment`."""
    trial_log = TrialLog(Experiment(streams=streams, **options).build_cases())
    return run_remaining_trials(trial_log, cluster=RemoteConfig(kafka) if kafka else None, threads=threads)


def run_remaining_trials(
    trial_log: TrialLog,
    *,
    cluster: RemoteConfig | None = None,
    threads: int | None = None,
    on_progress: ProgressCallback = lambda *_: None,
) -> TrialResults:
    jobs = trial_log.list_pending_jobs()
    total_cost, completed_cost, lock = sum(map(_estimate_cost, jobs)), 0.0, Lock()

    def add_progress(job: TrialJob, fraction: float) -> None:
        nonlocal completed_cost
        with lock:
            completed_cost += fraction * _estimate_cost(job)
            on_progress(trial_log.finished_count, completed_cost / total_cost)

    if jobs:
        results = (
            run_remotely(jobs, add_progress, cluster, trial_log.start_time)
            if cluster
            else run_locally(jobs, add_progress, threads)
        )
        with closing(results):
            for job, counters in results:
                trial_log.add_result(job, counters)
    return TrialResults([Measures(case, trial_log.counters[case.name]) for case in trial_log.cases])


def _estimate_cost(job: TrialJob) -> float:
    config = job.case.config
    return config.length * config.rows_per_record * len(config.learners)
