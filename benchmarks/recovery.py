"""Measures failover time after SIGTERM and SIGKILL: `python -m benchmarks.recovery`.

Two workers with default options share 8 partitions. Failover lasts from the signal to one worker until the
other's prediction counter has increased for every key.
"""

import operator
import signal
import time

from driftwake.kafka.connection import Connection
from driftwake.kafka.local.broker import LocalBroker
from driftwake.kafka.topic_admin import TopicAdmin
from tests.faults.traffic import TrafficProducer
from tests.support.metrics import Scrape, get_metrics_address
from tests.support.workers import Worker, build_worker_command

TOPIC, PARTITION_COUNT, ROUND_COUNT = "recovery", 8, 5


def scrape_prediction_counts(worker: Worker) -> list[float]:
    scrape = Scrape(get_metrics_address(worker))
    return [scrape.sum_values("predictions_total", stream=str(key)) for key in range(PARTITION_COUNT)]


def measure_failover_seconds(
    remaining_worker: Worker, stopped_worker: Worker, stop_signal: signal.Signals
) -> float:
    stopped_worker.wait_for_log("Reading")
    time.sleep(2)
    initial_counts, start_time = scrape_prediction_counts(remaining_worker), time.monotonic()
    stopped_worker.process.send_signal(stop_signal)
    remaining_worker.wait_until(
        lambda: all(map(operator.lt, initial_counts, scrape_prediction_counts(remaining_worker), strict=True))
    )
    return time.monotonic() - start_time


def main() -> None:
    with LocalBroker() as broker:
        connection = Connection.parse(broker.address)
        TopicAdmin(connection).ensure_topic(TOPIC, PARTITION_COUNT)
        traffic = TrafficProducer(connection, TOPIC, PARTITION_COUNT, keys=PARTITION_COUNT, rate=800)
        traffic.start()
        workers = [Worker(build_worker_command(broker.address, TOPIC))]
        try:
            workers[0].wait_for_log("Reading")
            for stop_signal in (signal.SIGTERM, signal.SIGKILL):
                durations = []
                for _ in range(ROUND_COUNT):
                    workers.append(Worker(build_worker_command(broker.address, TOPIC)))
                    durations.append(measure_failover_seconds(workers[0], workers[-1], stop_signal))
                print(stop_signal.name, " ".join(f"{duration:.1f}" for duration in sorted(durations)), "s")
        finally:
            for worker in workers:
                worker.kill()
            traffic.stop()


if __name__ == "__main__":
    main()
