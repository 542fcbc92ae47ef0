"""The alert rules on a backlog of old records, with Apache Kafka and real workers."""

import time

from driftwake.kafka.connection import Connection
from driftwake.kafka.topic_admin import TopicAdmin
from driftwake.serialization.json.writer import encode_records
from driftwake.streams import open_source
from driftwake.worker.processor import OutputBatch
from driftwake.worker.sinks.output_producer import OutputProducer
from tests.support.kafka import wait_until
from tests.support.metrics import get_metrics_address
from tests.support.prometheus import require_program, run_prometheus
from tests.support.workers import build_worker_command

DAY_SECONDS, RECORD_COUNT = 86_400, 6_000
WORKER_OPTIONS = {"direct": (), "repartitioned": ("--model-per", "topic")}


def test_drift_alert_fires_for_recent_records_but_not_for_a_backlog(kafka, topic, spawn, tmp_path):
    require_program("prometheus")
    connection = Connection.parse(kafka)
    TopicAdmin(connection).ensure_topic(topic, 2)
    producer = OutputProducer(connection, {})
    source = open_source("sine1g:period=3000,start=3000,width=1", count=RECORD_COUNT)
    (batch,) = source.read_batches(RECORD_COUNT)

    def publish_drift(age_seconds):
        times = [int((time.time() - age_seconds) * 1000)] * RECORD_COUNT
        producer.send_outputs([OutputBatch(topic, encode_records(batch), partition=0, times=times)])
        producer.flush_outputs()

    def query_jobs(query):
        return {labels["job"] for labels, _ in server.query_instant(query)}

    publish_drift(DAY_SECONDS)
    workers = {
        job: spawn(
            build_worker_command(kafka, topic, "--learner", "nb", "--group", f"{topic}-{job}", *options)
        )
        for job, options in WORKER_OPTIONS.items()
    }
    jobs = {job: [get_metrics_address(worker)] for job, worker in workers.items()}
    with run_prometheus(tmp_path, jobs, "200ms") as server:
        # The rules have been evaluated on a scrape that includes the alert.
        wait_until(lambda: query_jobs("driftwake_drift_alerts_total > 0") == set(jobs))
        query = f"min(timestamp(job:driftwake_backlog_age_seconds:max)) > {time.time() + 1}"
        wait_until(lambda: server.query_instant(query))
        assert not server.query_instant('last_over_time(ALERTS{severity="critical",alertstate="firing"}[1h])')
        # The rules use this latency to suppress warnings while there is lag.
        assert query_jobs(f"driftwake_partition_latency_seconds > {DAY_SECONDS}") == set(jobs)

        publish_drift(0)
        wait_until(lambda: query_jobs('ALERTS{alertname="DriftwakeDrift",alertstate="firing"}') == set(jobs))
        assert not server.query_instant("driftwake_partition_latency_seconds > 600")
