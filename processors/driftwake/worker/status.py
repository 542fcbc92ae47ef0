"""The state that tasks and processors expose to telemetry and to the repartitioner."""

from collections.abc import Sequence
from typing import NamedTuple

from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.worker.repartition.source_batch import SourceOffsets


class JoinStatus(NamedTuple):
    pending: int  # records that wait for their label
    early: int  # labels that wait for their record
    max_pending: int


class ProcessorStatus(NamedTuple):
    """A field is None if it does not apply to the processor."""

    evaluator: PrequentialEvaluator | None = None  # not a copy, so read it only on the step thread
    join: JoinStatus | None = None
    source_offsets: SourceOffsets | None = None  # of the records received through the repartition topic
    trial_progress: Sequence[float] | None = None  # the completed fraction of each running trial


class TaskStatus(NamedTuple):
    topic: str
    partition: int
    processor: ProcessorStatus
    lag: int = 0
    latency_seconds: float = 0.0
    checkpoint_time: float = 0.0
    unsaved_seconds: float = 0.0
    checkpoint_bytes: int = 0
