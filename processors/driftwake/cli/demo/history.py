"""The worker's counters over the last few minutes, as a Prometheus server would store them."""

from collections import Counter, deque
from dataclasses import dataclass

from prometheus_client.parser import text_string_to_metric_families

PREDICTIONS = "driftwake_predictions_total"
ERRORS = "driftwake_prediction_errors_total"
ALERTS = "driftwake_drift_alerts_total"
TRUE_DRIFTS = "driftwake_true_drifts_total"

_MAX_SCRAPES = 600
_MIN_PREDICTIONS = 50  # accuracy over fewer predictions is mostly noise

Scrape = Counter[tuple[str, str, str]]  # by metric, stream and learner


@dataclass(frozen=True)
class ScrapeDelta:
    """One learner's results on one stream between two scrapes."""

    accuracy: float | None
    alert_count: int
    true_drift_count: int  # of the stream


class ScrapeHistory:
    def __init__(self) -> None:
        self._scrapes: deque[Scrape] = deque([Counter()], _MAX_SCRAPES)

    def add_scrape(self, exposition: str) -> None:
        metrics = (PREDICTIONS, ERRORS, ALERTS, TRUE_DRIFTS)
        lines = "\n".join(line for line in exposition.split("\n") if line.startswith(metrics))
        scrape: Scrape = Counter()
        for family in text_string_to_metric_families(lines):
            for sample in family.samples:
                labels = sample.labels
                scrape[sample.name, labels.get("stream", ""), labels.get("learner", "")] += int(sample.value)
        self._scrapes.append(scrape)

    def get_total(self, metric: str, stream: str, learner: str = "") -> int:
        return self._scrapes[-1][metric, stream, learner]

    def count_predictions(self, learner: str) -> int:
        """Return the sum over all streams."""
        samples = self._scrapes[-1].items()
        return sum(count for (metric, _, name), count in samples if (metric, name) == (PREDICTIONS, learner))

    def compute_total_accuracy(self, stream: str, learner: str) -> float | None:
        prediction_count = self.get_total(PREDICTIONS, stream, learner)
        return 1 - self.get_total(ERRORS, stream, learner) / prediction_count if prediction_count else None

    def list_deltas(self, stream: str, learner: str, step_count: int, stride: int = 1) -> list[ScrapeDelta]:
        """Return up to `step_count` of the latest intervals of `stride` scrapes, oldest first."""
        scrapes = list(self._scrapes)

        def get_increase(metric: str, start: int, stop: int, learner: str = learner) -> int:
            return scrapes[stop][metric, stream, learner] - scrapes[start][metric, stream, learner]

        deltas = []
        for stop in reversed(range(len(scrapes) - 1, 0, -stride)[:step_count]):
            start = max(stop - stride, 0)
            true_drift_count = get_increase(TRUE_DRIFTS, start, stop, learner="")
            alert_count = get_increase(ALERTS, start, stop)
            while start > 0 and get_increase(PREDICTIONS, start, stop) < _MIN_PREDICTIONS:
                start -= 1
            prediction_count = get_increase(PREDICTIONS, start, stop)
            accuracy = 1 - get_increase(ERRORS, start, stop) / prediction_count if prediction_count else None
            deltas.append(ScrapeDelta(accuracy, alert_count, true_drift_count))
        return deltas
