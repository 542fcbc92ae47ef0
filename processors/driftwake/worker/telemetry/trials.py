"""The metric families of the trials that this worker runs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from driftwake.evaluation.trial import Trial
from driftwake.worker.telemetry.families import MetricFamily, build_family, build_labels
from driftwake.worker.telemetry.series import OTHER

_MAX_SERIES = 500  # by partition, stream and learner


class TrialMetrics:
    def __init__(self) -> None:
        self._finished: Counter[tuple[str, ...]] = Counter()
        self._failed: Counter[tuple[str, ...]] = Counter()
        self._scored: Counter[tuple[str, ...]] = Counter()
        self._errors: Counter[tuple[str, ...]] = Counter()

    def count_trial(self, partition: int, trial: Trial | None) -> None:
        """`trial` is None if it failed."""
        (self._finished if trial else self._failed)[str(partition),] += 1
        if not trial:
            return
        stream = trial.config.feed.name if trial.config.feed else "(file)"
        scored_count = int(trial.counters["scored"].sum())
        for learner, window_hits in zip(trial.config.learners, trial.counters["correct"], strict=True):
            labels = str(partition), stream, learner
            if labels not in self._scored and len(self._scored) >= _MAX_SERIES:
                labels = str(partition), OTHER, OTHER
            self._scored[labels] += scored_count
            self._errors[labels] += scored_count - int(window_hits.sum())

    def build_families(self, progress: Mapping[str, Sequence[float]]) -> Iterator[MetricFamily]:
        """`progress` maps each assigned trial partition to the completed fraction of each running trial."""
        for counter in (self._finished, self._failed):
            counter.update({(partition,): 0 for partition in progress})
        labels, partitions = ("partition", "stream", "learner"), build_labels("partition", progress)
        yield build_family("trials_finished_total", "Trials finished.", ("partition",), self._finished)
        yield build_family("trials_failed_total", "Trials failed.", ("partition",), self._failed)
        yield build_family("trial_predictions_total", "Finished trials' predictions.", labels, self._scored)
        yield build_family("trial_prediction_errors_total", "Finished trials' errors.", labels, self._errors)
        yield MetricFamily("trials_running", "Trials running.", partitions, [*map(len, progress.values())])
        maxima = [max(fractions, default=0) for fractions in progress.values()]
        yield MetricFamily("trial_progress_ratio", "Progress of the most advanced trial.", partitions, maxima)
