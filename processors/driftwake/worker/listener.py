"""The callbacks through which a processor reports to telemetry."""

from driftwake.evaluation.trial import Trial
from driftwake.kernels import Ints
from driftwake.pipeline.batch_result import BatchResult
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.records.batch import Batch


class ProcessorListener:
    """Ignores every event. All methods except `on_restored` are called on the step thread."""

    def on_restored(self, evaluator: PrequentialEvaluator) -> None:
        """Called when `evaluator` has the checkpoint's models, before its first batch."""

    def on_batch_scored(
        self,
        evaluator: PrequentialEvaluator,
        batch: Batch,
        results: BatchResult,
        publish_times: Ints | None,
        /,
    ) -> None:
        """`publish_times` is each row's Kafka timestamp, or None if `batch.times` has those."""

    def on_rejected(self, reason: str, count: int) -> None:
        """Called when `count` records become dead letters."""

    def on_unjoined(self, outcome: str, count: int) -> None:
        """Called for records or labels that were not joined. `outcome` is a field of JoinCounters."""

    def on_trial_ended(self, partition: int, trial: Trial | None) -> None:
        """`trial` is None if it failed."""
