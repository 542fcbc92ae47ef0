from pathlib import Path
from typing import Annotated

import typer

from driftwake.cli.options import late_labels
from driftwake.cli.options.alerts import Alerts
from driftwake.cli.options.kafka import LOCAL_KAFKA, Kafka, Topic
from driftwake.cli.options.layout import RecordLayout
from driftwake.cli.options.learners import Learners
from driftwake.cli.options.metrics import MetricsPort
lazy from driftwake.learners import parse_learners
lazy from driftwake.models.snapshots.model_file import load_model
lazy from driftwake.models.snapshots.snapshot import dump_snapshot
lazy from driftwake.pipeline.config import PipelineConfig, build_join_config, get_default_learners
lazy from driftwake.scoring.alerts.config import AlertConfig
lazy from driftwake.worker import WorkerConfig, run_worker


def worker(
    *,
    topic: Topic,
    kafka: Kafka = LOCAL_KAFKA,
    learner: Learners = None,
    group: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Consumer group of the models. [default: driftwake-TOPIC]"),
    ] = None,
    predictions_topic: Annotated[
        str | None, typer.Option(metavar="TOPIC", help="Write each record's prediction to this topic.")
    ] = None,
    start: Annotated[
        str,
        typer.Option(
            "--from",
            metavar="WHEN",
            help="Start position of a new group: earliest, latest, a date, or an age such as 12h.",
        ),
    ] = "earliest",
    model: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Initialize new models from this file (export, evaluate --save)."),
    ] = None,
    skip_lost: Annotated[
        bool, typer.Option("--skip-lost", help="Skip records that Kafka has deleted or truncated.")
    ] = False,
    layout: RecordLayout,
    labels_topic: late_labels.LabelsTopic = None,
    label_id_field: late_labels.LabelIdField = None,
    label_time_field: late_labels.LabelTimeField = None,
    label_wait: late_labels.LabelWait = None,
    unlabelled_as: late_labels.UnlabelledAs = None,
    max_pending: late_labels.MaxPending = 1_000_000,
    max_models: Annotated[
        int, typer.Option(min=1, help="Maximum models per partition. Records of further keys are rejected.")
    ] = 50_000,
    checkpoint_seconds: Annotated[
        float, typer.Option(min=0.01, help="Checkpoint interval; extended while checkpoints are large.")
    ] = 1.0,
    stall_seconds: Annotated[
        float, typer.Option(min=4, help="Exit with an error after this long without progress.")
    ] = 180.0,
    metrics_host: Annotated[
        str, typer.Option(metavar="HOST", help="Address for /metrics, /live and /ready.")
    ] = "127.0.0.1",
    metrics_port: MetricsPort = None,
    metrics_streams: Annotated[
        int,
        typer.Option(min=0, max=10_000, help="Maximum streams with their own series; others share a label."),
    ] = 50,
    alerts: Alerts,
) -> None:
    """Predict each record of a topic, then train on it. Run several to share the partitions."""
    initial_model = load_model(model) if model else None
    default_learners = list(initial_model.learner_entries) if initial_model else get_default_learners(layout)
    pipeline_config = PipelineConfig(
        parse_learners(learner or default_learners),
        layout,
        AlertConfig(**alerts),
        build_join_config(label_wait, unlabelled_as, max_pending, layout),
        has_label_source=label_wait is not None,
        max_models=max_models,
        initial_model=dump_snapshot(initial_model) if initial_model else None,
    )
    config = WorkerConfig(
        topic,
        group or f"driftwake-{topic}",
        pipeline_config,
        kafka,
        start_time=late_labels.parse_start_position(start),
        skip_lost=skip_lost,
        predictions_topic=predictions_topic,
        labels_topic=labels_topic,
        label_id_field=label_id_field,
        label_time_field=label_time_field,
        checkpoint_seconds=checkpoint_seconds,
        stall_seconds=stall_seconds,
        metrics_host=metrics_host,
        metrics_port=metrics_port,
        metrics_streams=metrics_streams,
    )
    run_worker(config)
