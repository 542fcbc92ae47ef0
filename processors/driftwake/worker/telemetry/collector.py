"""Collects every metric family for one scrape."""

from driftwake.worker.tasks.health import WorkerHealth
from driftwake.worker.telemetry.families import MetricFamily
from driftwake.worker.telemetry.pipeline import build_join_families, build_task_families
from driftwake.worker.telemetry.recorder import MetricsRecorder
from driftwake.worker.telemetry.shift import build_shift_families
from driftwake.worker.telemetry.streams import StreamMetrics


def render_metrics(recorder: MetricsRecorder, health: WorkerHealth) -> bytes:
    """Return the metrics in the Prometheus text format."""
    stream_metrics, families = health.step_executor.submit(_collect_metrics, recorder, health).result()
    families = [*stream_metrics.build_families(), *families]
    return "".join([family.format_text() for family in families]).encode()


def _collect_metrics(
    recorder: MetricsRecorder, health: WorkerHealth
) -> tuple[StreamMetrics, list[MetricFamily]]:
    """Run between two batches, for consistent values. The large per-stream families are built afterwards."""
    tasks = [task.get_status() for task in health.tasks]
    evaluators = [task.processor.evaluator for task in tasks if task.processor.evaluator is not None]
    totals = [recorder.get_state(evaluator).read_totals() for evaluator in evaluators]
    trial_progress = {
        str(task.partition): task.processor.trial_progress
        for task in tasks
        if task.processor.trial_progress is not None
    }
    return StreamMetrics(recorder, totals), [
        *build_shift_families(recorder.series, evaluators, totals),
        *build_task_families(tasks, health, recorder),
        *build_join_families(tasks, recorder.unjoined),
        *recorder.trials.build_families(trial_progress),
    ]
