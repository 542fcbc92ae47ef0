"""A real MetricsRecorder and HTTP server, over fake tasks that a test assigns."""

from contextlib import contextmanager
from types import SimpleNamespace

from driftwake.learners import parse_learners
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.worker.http.server import start_http_server
from driftwake.worker.status import ProcessorStatus, TaskStatus
from driftwake.worker.tasks.health import WorkerHealth
from driftwake.worker.telemetry import MetricsRecorder
from tests.support.metrics import Scrape


class Exporter:
    def __init__(self, learners, max_streams):
        self.learners = parse_learners(learners)
        self.recorder = MetricsRecorder(self.learners, max_streams)
        self.tasks = []
        self.health = WorkerHealth(stall_seconds=10)
        self.health.task_manager = SimpleNamespace(tasks=self.tasks, failure_count=0, is_ready=True)
        self.server = start_http_server(self.recorder, self.health, "127.0.0.1", 0)
        self.address = f"127.0.0.1:{self.server.server_port}"

    def assign_task(self, evaluator=None):
        evaluator = evaluator or PrequentialEvaluator(self.learners)
        self.recorder.on_restored(evaluator)
        status = TaskStatus("events", len(self.tasks), ProcessorStatus(evaluator))
        self.tasks.append(SimpleNamespace(get_status=lambda: status))
        return evaluator

    def process_batch(self, evaluator, batch, publish_times=None):
        result = evaluator.process_batch(batch)
        self.recorder.on_batch_scored(evaluator, batch, result, publish_times)
        return result

    def scrape_metrics(self):
        return Scrape(self.address)


@contextmanager
def run_exporter(learners=("nb", "eddm"), max_streams=50):
    exporter = Exporter(learners, max_streams)
    try:
        yield exporter
    finally:
        exporter.server.shutdown()
        exporter.server.server_close()
