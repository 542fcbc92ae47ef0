"""The Pipeline dashboard: throughput, lag, checkpoints and the label join."""

from deploy.dashboards.components import (
    WORKER_SELECTOR,
    assemble_dashboard,
    build_alert_stat,
    build_graph,
    build_stat,
    format_gauge,
    format_rate,
)

PARTITION_LABELS, PARTITION_LEGEND = "topic, partition", "{{topic}} {{partition}}"
LAG = format_gauge("max", "partition_lag_records", PARTITION_LABELS)
UNSAVED_SECONDS = format_gauge("max", "checkpoint_unsaved_seconds", PARTITION_LABELS)
_ALERT_PATTERN = "No.+|StreamIdle|LagGrowing|CheckpointStale|RecordsRejected|WorkerDown|Pending.+"


def build_dashboard():
    rows = {
        "Is anything wrong?": _build_summary_panels(),
        "Flow": _build_flow_panels(),
        "Checkpoints and workers": _build_worker_panels(),
        "Late labels": _build_label_panels(),
    }
    return assemble_dashboard("Pipeline", "Throughput, lag, checkpoints and late labels.", rows)


def _build_summary_panels():
    return [
        build_alert_stat(
            "Alerts about the pipeline.", _ALERT_PATTERN, "alertname, job", "{{alertname}} {{job}}"
        ),
        build_stat(
            "Workers ready",
            "In their group, with their partitions restored.",
            "none",
            format_gauge("sum", "ready", "job"),
            "{{job}}",
        ),
        build_stat(
            "Most lag",
            "The partitions that are furthest behind.",
            "short",
            f"topk(3, {LAG})",
            PARTITION_LEGEND,
            red_threshold=100_000,
        ),
        build_stat(
            "Oldest unsaved work",
            "What a crash would make the next owner repeat.",
            "s",
            f"topk(3, {UNSAVED_SECONDS})",
            PARTITION_LEGEND,
            red_threshold=90,
        ),
    ]


def _build_flow_panels():
    return [
        build_graph(
            "Throughput",
            "Records learned, and records only predicted.",
            "cps",
            (format_rate("labelled_records", "instance"), "{{instance}} learned"),
            (format_rate("unlabelled_records", "instance"), "{{instance}} unlabelled"),
        ),
        build_graph("Lag", "Records published and not yet processed.", "short", (LAG, PARTITION_LEGEND)),
        build_graph(
            "Latency",
            "From publishing to processing, for a partition's latest record.",
            "s",
            (format_gauge("max", "partition_latency_seconds", PARTITION_LABELS), PARTITION_LEGEND),
        ),
        build_graph(
            "Rejected records",
            "Each is in the group's dead-letter topic.",
            "cps",
            (format_rate("records_rejected", "reason"), "{{reason}}"),
        ),
    ]


def _build_worker_panels():
    checkpoint_time = format_gauge("max", "checkpoint_timestamp_seconds", PARTITION_LABELS)
    cpu = f"rate(process_cpu_seconds_total{{{WORKER_SELECTOR}}}[$__rate_interval])"
    worker_filter = f"and on (job, instance) driftwake_ready{{{WORKER_SELECTOR}}}"
    return [
        build_graph(
            "Checkpoint age",
            "An idle partition's checkpoint grows old, with nothing unsaved.",
            "s",
            (f"time() - {checkpoint_time}", f"{PARTITION_LEGEND} age"),
            (UNSAVED_SECONDS, f"{PARTITION_LEGEND} unsaved"),
            span=8,
        ),
        build_graph(
            "Checkpoint size",
            "What a new owner has to read.",
            "bytes",
            (format_gauge("max", "checkpoint_bytes", PARTITION_LABELS), PARTITION_LEGEND),
            span=8,
        ),
        build_graph(
            "Checkpoint failures",
            "Checkpoints that could not be written.",
            "cps",
            (format_rate("checkpoint_failures", "instance"), "{{instance}}"),
            span=8,
        ),
        build_graph(
            "Partitions per worker",
            "A worker with none is on standby.",
            "short",
            (format_gauge("sum", "partitions", "instance"), "{{instance}}"),
            span=8,
        ),
        build_graph("CPU", "Cores in use.", "short", (f"{cpu} {worker_filter}", "{{instance}}"), span=8),
        build_graph(
            "Memory",
            "Resident memory.",
            "bytes",
            (f"process_resident_memory_bytes{{{WORKER_SELECTOR}}} {worker_filter}", "{{instance}}"),
            span=8,
        ),
    ]


def _build_label_panels():
    pending, limit = (
        format_gauge("max", name, PARTITION_LABELS) for name in ("pending_records", "pending_limit_records")
    )
    return [
        build_graph(
            "Pending labels",
            "Records that wait for a label, and labels that came before their record.",
            "short",
            (pending, f"{PARTITION_LEGEND} records"),
            (format_gauge("max", "early_labels", PARTITION_LABELS), f"{PARTITION_LEGEND} labels"),
        ),
        build_graph(
            "Pending limit used",
            "At the limit, records expire before their label timeout.",
            "percentunit",
            (f"{pending} / {limit}", PARTITION_LEGEND),
        ),
        build_graph(
            "Labels by stream",
            "A stream that has records and no labels learns nothing.",
            "cps",
            (format_rate("labelled_records", "stream"), "{{stream}} labels"),
            (format_rate("unlabelled_records", "stream"), "{{stream}} records with none"),
        ),
        build_graph(
            "Never joined",
            "Records and labels that were never matched.",
            "cps",
            (format_rate("unjoined", "outcome"), "{{outcome}}"),
        ),
    ]
