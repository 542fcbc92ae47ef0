"""A worker's configuration and its validation."""

from dataclasses import dataclass, replace

from driftwake.core.errors import InputError
from driftwake.kafka.topic_admin import check_kafka_name
from driftwake.models.snapshots.snapshot import load_snapshot
from driftwake.pipeline import PipelineConfig
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.records.layout import Layout, Role, matches_any
from driftwake.worker.processor import EARLIEST

KAFKA_TIME = "none"  # the `label_time_field` that selects Kafka's timestamp


@dataclass
class WorkerConfig:
    """Raises InputError on construction if an option is invalid or conflicts with another."""

    topic: str
    group: str
    pipeline: PipelineConfig  # applies per partition, so that no limit depends on the assignment
    kafka: str  # an address for `Connection.parse`
    start_time: int = EARLIEST  # of a new group: EARLIEST, LATEST or milliseconds since the epoch
    skip_lost: bool = False
    predictions_topic: str | None = None
    labels_topic: str | None = None
    label_id_field: str | None = None  # these two override the layout's field names in `labels_topic`
    label_time_field: str | None = None
    checkpoint_seconds: float = 1.0
    stall_seconds: float = 180.0
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = None
    metrics_streams: int = 50
    is_repartitioned: bool = False  # set by `build_topology`: the processor reads the repartition topic

    def __post_init__(self) -> None:
        self.pipeline = replace(
            self.pipeline,
            has_label_source=self.pipeline.has_label_source or self.labels_topic is not None,
            computes_probabilities=bool(self.predictions_topic),
        )
        if self.labels_topic in ("", self.topic):
            self.labels_topic = None
        for topic in (self.topic, *filter(None, (self.predictions_topic, self.labels_topic))):
            check_kafka_name(topic)
        check_kafka_name(self.group, "group")
        if self.checkpoint_seconds > self.stall_seconds / 4:
            raise InputError(
                f"--stall-seconds ({self.stall_seconds:g}) must be at least four times "
                f"--checkpoint-seconds ({self.checkpoint_seconds:g})"
            )
        if self.pipeline.has_label_source and not (self.layout.is_native or self.layout.id):
            raise InputError("late labels are joined by id; give --id-field")
        if self.predictions_topic in self.layouts:
            raise InputError(f"--predictions-topic must not be a source topic: {self.predictions_topic}")
        if snapshot := self.pipeline.initial_model:  # raises if it has a learner that is not configured
            PrequentialEvaluator(self.pipeline.learners).add_model("--model", load_snapshot(snapshot))

    @property
    def layout(self) -> Layout:
        return self.pipeline.layout

    @property
    def labels_layout(self) -> Layout:
        fields = self.layout.role_fields
        time_field = self.label_time_field or fields.get(Role.TIME)
        return Layout(
            label=fields[Role.LABEL],
            id=self.label_id_field or fields.get(Role.ID),
            time=None if self.label_time_field == KAFKA_TIME else time_field,
            exclude=("*",),
            nominal=(fields[Role.LABEL],) if matches_any(fields[Role.LABEL], self.layout.nominal) else (),
        )

    @property
    def layouts(self) -> dict[str, Layout]:
        """The layout of each source topic."""
        labels = {self.labels_topic: self.labels_layout} if self.labels_topic else {}
        return {self.topic: self.layout} | labels
