"""Assembles a worker from its configuration and runs it."""

from typing import NoReturn

from driftwake.kafka import bulk_publisher
from driftwake.kafka.connection import Connection
from driftwake.kafka.record_batches import unpack_messages
from driftwake.kafka.topic_admin import TopicAdmin
from driftwake.pipeline import Pipeline
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.serialization.json import inferred_schema
from driftwake.worker.config import WorkerConfig
from driftwake.worker.http.server import start_http_server
from driftwake.worker.lifecycle import run_topology
from driftwake.worker.process import configure_process
from driftwake.worker.sinks import prediction_json
from driftwake.worker.tasks.health import WorkerHealth
from driftwake.worker.telemetry import MetricsRecorder
from driftwake.worker.topology import build_topology


def run_worker(config: WorkerConfig) -> NoReturn:
    """Run a worker until a signal or a failure, then exit the process. Call it on the main thread."""
    configure_process()
    connection = Connection.parse(config.kafka)
    topics = TopicAdmin(connection)
    recorder = MetricsRecorder(config.pipeline.learners, config.metrics_streams)
    topology = build_topology(config, connection, topics, recorder)
    health = WorkerHealth(config.stall_seconds)
    start_http_server(recorder, health, config.metrics_host, config.metrics_port)
    _compile_kernels(config, recorder)
    run_topology(connection, topics, config.group, topology, health, config.checkpoint_seconds)


def _compile_kernels(config: WorkerConfig, recorder: MetricsRecorder) -> None:
    """Compile or load the kernels before joining the group, so that no rebalance waits for the compiler."""
    recorder.compile_kernels(PrequentialEvaluator(config.pipeline.learners))
    unpack_messages("", 0, [])
    inferred_schema.compile_kernels()
    Pipeline(config.pipeline).compile_kernels()
    if config.predictions_topic:
        prediction_json.compile_kernels()
        bulk_publisher.compile_kernels()
