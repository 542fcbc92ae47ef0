"""The Trials dashboard: progress and accuracy of `driftwake trials --kafka`, per partition."""

from deploy.dashboards.components import (
    WORKER_SELECTOR,
    assemble_dashboard,
    build_graph,
    build_stat,
    build_variable,
    format_gauge,
    format_rate,
)

STREAM_SELECTOR = f'{WORKER_SELECTOR}, stream=~"$stream"'
TRIAL_TOPIC_SELECTOR = f'{WORKER_SELECTOR}, topic=~"driftwake-trials(-.*)?"'
PARTITION_LEGEND = "partition {{partition}}"


def _format_total(metric, group_by, selector=WORKER_SELECTOR):
    """Use the counter's value, because `rate` misses a run that starts and ends between two scrapes."""
    return f"sum by ({group_by}) (driftwake_{metric}_total{{{selector}}})"


def _format_accuracy(group_by):
    errors, predictions = (
        _format_total(f"trial_{name}", group_by, STREAM_SELECTOR)
        for name in ("prediction_errors", "predictions")
    )
    return f"1 - {errors} / {predictions}"


def build_dashboard():
    lag = format_gauge("max", "partition_lag_records", "partition", TRIAL_TOPIC_SELECTOR)
    rows = {
        "Is anything wrong?": [
            build_stat(
                "Trials failed",
                "Since the workers started. The command prints each cause.",
                "none",
                f"{_format_total('trials_failed', 'partition')} > 0",
                PARTITION_LEGEND,
                red_threshold=1,
            ),
            build_stat(
                "Furthest behind",
                "Records that wait. The slowest partition ends the run.",
                "short",
                f"topk(3, {lag})",
                PARTITION_LEGEND,
            ),
            build_stat(
                "Trials running", "Begun and not finished.", "none", format_gauge("sum", "trials_running", "")
            ),
            build_stat(
                "Trials finished", "Since the workers started.", "none", _format_total("trials_finished", "")
            ),
        ],
        "Progress": [
            build_graph(
                "Finished by partition",
                "Since the workers started. They should advance at similar rates.",
                "short",
                (_format_total("trials_finished", "partition"), PARTITION_LEGEND),
            ),
            build_graph(
                "Trials a second",
                "By worker.",
                "cps",
                (format_rate("trials_finished", "instance"), "{{instance}}"),
            ),
            build_graph(
                "Running trial",
                "The completed fraction of each partition's trial.",
                "percentunit",
                (format_gauge("max", "trial_progress_ratio", "partition"), PARTITION_LEGEND),
            ),
            build_graph("Records waiting", "Published and not yet run.", "short", (lag, PARTITION_LEGEND)),
        ],
        "Comparison": [
            build_graph(
                "Accuracy by learner",
                "Over all trials finished since the workers started.",
                "percentunit",
                (_format_accuracy("stream, learner"), "{{stream}} {{learner}}"),
            ),
            build_graph(
                "Accuracy by partition",
                "Partitions run different seeds, so their spread is sampling error.",
                "percentunit",
                (_format_accuracy("stream, learner, partition"), "{{stream}} {{learner}} {{partition}}"),
            ),
        ],
    }
    streams = build_variable("stream", f"driftwake_trial_predictions_total{{{WORKER_SELECTOR}}}")
    return assemble_dashboard("Trials", "Trials that run on workers.", rows, streams)
