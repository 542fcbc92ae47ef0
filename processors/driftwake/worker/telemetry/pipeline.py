"""The metric families of tasks, checkpoints, rejected records and the label join."""

from collections.abc import Iterator, Mapping, Sequence

from driftwake.worker.status import TaskStatus
from driftwake.worker.tasks.health import WorkerHealth
from driftwake.worker.telemetry.families import NO_LABELS, Labels, MetricFamily, build_labels
from driftwake.worker.telemetry.recorder import MetricsRecorder


def build_task_families(
    tasks: Sequence[TaskStatus], health: WorkerHealth, recorder: MetricsRecorder
) -> Iterator[MetricFamily]:
    labels = [*map(_get_labels, tasks)]
    values = [_get_latency(task, recorder) for task in tasks]
    yield MetricFamily("partition_latency_seconds", "Publish-to-process time, last record.", labels, values)
    values = [task.lag for task in tasks]
    yield MetricFamily("partition_lag_records", "Records published and not yet processed.", labels, values)
    values = [task.checkpoint_time for task in tasks]
    yield MetricFamily("checkpoint_timestamp_seconds", "Time of the last save or restore.", labels, values)
    values = [task.unsaved_seconds for task in tasks]
    yield MetricFamily("checkpoint_unsaved_seconds", "Age of the oldest unsaved change.", labels, values)
    values = [task.checkpoint_bytes for task in tasks]
    yield MetricFamily("checkpoint_bytes", "Size of the partition's complete checkpoint.", labels, values)
    yield MetricFamily("partitions", "Partitions assigned to this worker.", NO_LABELS, len(tasks))
    yield MetricFamily("ready", "1 once the assigned partitions are restored.", NO_LABELS, health.is_ready)
    failure_count = health.checkpoint_failure_count
    yield MetricFamily("checkpoint_failures_total", "Checkpoints that failed.", NO_LABELS, failure_count)
    reasons, counts = build_labels("reason", recorder.rejections), [*recorder.rejections.values()]
    yield MetricFamily("records_rejected_total", "Records rejected.", reasons, counts)


def build_join_families(tasks: Sequence[TaskStatus], unjoined: Mapping[str, int]) -> Iterator[MetricFamily]:
    joins = {_get_labels(task): task.processor.join for task in tasks if task.processor.join}
    labels, values = [*joins], [join.pending for join in joins.values()]
    yield MetricFamily("pending_records", "Predicted records that wait for their label.", labels, values)
    values = [join.max_pending for join in joins.values()]
    yield MetricFamily("pending_limit_records", "The value of --max-pending.", labels, values)
    values = [join.early for join in joins.values()]
    yield MetricFamily("early_labels", "Labels that wait for their record.", labels, values)
    outcomes, counts = build_labels("outcome", unjoined), [*unjoined.values()]
    yield MetricFamily("unjoined_total", "Records and labels that were not joined.", outcomes, counts)


def _get_latency(task: TaskStatus, recorder: MetricsRecorder) -> float:
    """Include repartitioning: a task of the repartition topic measures only from that topic's timestamps."""
    evaluator = task.processor.evaluator
    source_latency = 0.0 if evaluator is None else recorder.get_state(evaluator).latency_seconds
    return max(task.latency_seconds, source_latency)


def _get_labels(task: TaskStatus) -> Labels:
    return ("topic", task.topic), ("partition", str(task.partition))
