"""The Drift dashboard: accuracy, drift and distribution shift per model."""

from grafana_foundation_sdk.models.dashboard import DynamicConfigValue

from deploy.dashboards.components import (
    WORKER_SELECTOR,
    assemble_dashboard,
    build_alert_stat,
    build_annotation,
    build_graph,
    build_stat,
    build_variable,
    format_gauge,
    format_rate,
)

STREAM_SELECTOR = f'{WORKER_SELECTOR}, stream=~"$stream"'
MODEL_SELECTOR = f'{STREAM_SELECTOR}, learner=~"$learner"'
MODEL_LABELS, CLASS_LABELS = "stream, learner", "stream, learner, class"
MODEL_LEGEND, CLASS_LEGEND = "{{stream}} {{learner}}", "{{stream}} {{learner}}: {{class}}"

ERROR_RATE = format_rate("prediction_errors", MODEL_LABELS, MODEL_SELECTOR)
ACCURACY = f"1 - {ERROR_RATE} / ({format_rate('predictions', MODEL_LABELS, MODEL_SELECTOR)} > 0)"
BASELINE = (
    f"1 - {format_rate('baseline_errors', 'stream, baseline', STREAM_SELECTOR)}"
    f" / on (stream) group_left () ({format_rate('labelled_records', 'stream', STREAM_SELECTOR)} > 0)"
)
CLASS_HIT_RATE = format_rate("class_hits", CLASS_LABELS, MODEL_SELECTOR)
CLASS_LABEL_RATE = format_rate("class_labels", "stream, class", STREAM_SELECTOR)
RECALL = f"{CLASS_HIT_RATE} / on (stream, class) group_left () ({CLASS_LABEL_RATE} > 0)"
PRECISION = f"{CLASS_HIT_RATE} / ({format_rate('class_predictions', CLASS_LABELS, MODEL_SELECTOR)} > 0)"
FEATURE_SHIFT = format_gauge("max", "feature_shift_score", "stream, feature", STREAM_SELECTOR)


def build_dashboard():
    rows = {
        "Is anything wrong?": _build_summary_panels(),
        "Accuracy": [_build_accuracy_panel()],
        "Classes": _build_class_panels(),
        "Detectors and experts": _build_learner_panels(),
        "Drift without labels": _build_shift_panels(),
    }
    streams = build_variable("stream", f"driftwake_predictions_total{{{WORKER_SELECTOR}}}")
    learners = build_variable("learner", f"driftwake_predictions_total{{{STREAM_SELECTOR}}}")
    builder = assemble_dashboard(
        "Drift", "Accuracy and concept drift, by stream and learner.", rows, streams, learners
    )
    builder.annotation(build_annotation("True drift", "blue", "true_drift", "stream", STREAM_SELECTOR))
    builder.annotation(build_annotation("Drift alert", "red", "drift_alert", MODEL_LABELS, MODEL_SELECTOR))
    builder.annotation(build_annotation("Shift", "purple", "shift", "stream", STREAM_SELECTOR))
    # EDDM fires so often that its annotations would hide the others.
    return builder.annotation(
        build_annotation("Learner's detector", "orange", "drift", MODEL_LABELS, MODEL_SELECTOR).enable(False)
    )


def _build_summary_panels():
    baseline_lead = f"max by (stream) ({BASELINE}) - on (stream) group_right () ({ACCURACY})"
    return [
        build_alert_stat(
            "Each alert, with its stream.", ".+", "alertname, stream", "{{alertname}} {{stream}}"
        ),
        build_stat(
            "Lowest accuracy",
            "The three models with the lowest current accuracy.",
            "percentunit",
            f"bottomk(3, {ACCURACY})",
            MODEL_LEGEND,
        ),
        build_stat(
            "Behind the baseline",
            "How far the better baseline is ahead of a model.",
            "percentunit",
            f"topk(3, ({baseline_lead}) > 0)",
            MODEL_LEGEND,
            red_threshold=0.02,
        ),
        build_stat(
            "Features that moved",
            "The highest shift scores.",
            "none",
            f"topk(3, {FEATURE_SHIFT})",
            "{{stream}} {{feature}}",
            red_threshold=0,
        ),
    ]


def _build_accuracy_panel():
    description = "Prequential accuracy. Dashed: the previous-label and majority-label baselines."
    panel = build_graph(
        "Accuracy on $stream",
        description,
        "percentunit",
        (ACCURACY, "{{learner}}"),
        (BASELINE, "{{baseline}} label"),
    )
    dashed = DynamicConfigValue(id_val="custom.lineStyle", value={"fill": "dash", "dash": [6, 6]})
    return panel.override_by_query("B", [dashed]).repeat("stream").max_per_row(3).span(24)


def _build_class_panels():
    return [
        build_graph(
            "Recall",
            "The fraction of a class's records that were predicted correctly.",
            "percentunit",
            (RECALL, CLASS_LEGEND),
            span=8,
        ),
        build_graph(
            "Precision",
            "The fraction of a class's predictions that were correct.",
            "percentunit",
            (PRECISION, CLASS_LEGEND),
            span=8,
        ),
        build_graph(
            "Balanced accuracy",
            "The mean of the classes' recall, so a rare class counts in full.",
            "percentunit",
            (f"avg by ({MODEL_LABELS}) ({RECALL})", MODEL_LEGEND),
            span=8,
        ),
    ]


def _build_learner_panels():
    def build_query(metric, legend=MODEL_LEGEND):
        return format_rate(metric, MODEL_LABELS, MODEL_SELECTOR), legend

    return [
        build_graph(
            "Warnings", "Warnings begun by a learner's own detector.", "cps", build_query("drift_warnings")
        ),
        build_graph(
            "Detections",
            "A learner's own detector fires on stationary input too; the alert does not.",
            "cps",
            build_query("drifts", f"{MODEL_LEGEND} detector"),
            build_query("drift_alerts", f"{MODEL_LEGEND} alert"),
        ),
        build_graph(
            "Experts alive",
            "Summed over a stream's models.",
            "short",
            (format_gauge("sum", "experts", MODEL_LABELS, MODEL_SELECTOR), MODEL_LEGEND),
        ),
        build_graph(
            "Expert turnover",
            "An ensemble replaces experts faster after a drift.",
            "cps",
            build_query("experts_added", f"{MODEL_LEGEND} added"),
            build_query("experts_removed", f"{MODEL_LEGEND} removed"),
        ),
    ]


def _build_shift_panels():
    predictions = format_gauge("max", "prediction_shift_score", MODEL_LABELS, MODEL_SELECTOR)
    return [
        build_graph(
            "Shift score",
            "The largest effect size of any feature against its reference window.",
            "none",
            (format_gauge("max", "shift_score", "stream", STREAM_SELECTOR), "{{stream}}"),
        ),
        build_graph(
            "What moved",
            "Features and predictions, while they are shifted.",
            "none",
            (FEATURE_SHIFT, "{{stream}} {{feature}}"),
            (predictions, f"{MODEL_LEGEND} predictions"),
        ),
    ]
