"""Everything besides the input that determines a pipeline's results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from driftwake.core.durations import parse_duration_ms
from driftwake.core.errors import InputError
from driftwake.core.parameters import require_integer
from driftwake.learners import DEFAULT_LEARNERS, Learner
from driftwake.pipeline.evaluator import MAX_MODELS
from driftwake.pipeline.join import JoinConfig
from driftwake.records.labels import format_class_name
from driftwake.records.layout import Layout, Role
from driftwake.records.values import ValueParser
from driftwake.scoring.alerts.config import DEFAULT_ALERT_CONFIG, AlertConfig


@dataclass(frozen=True)
class PipelineConfig:
    learners: Mapping[str, Learner]
    layout: Layout = field(default_factory=Layout)
    alerts: AlertConfig = DEFAULT_ALERT_CONFIG
    join: JoinConfig = field(default_factory=JoinConfig)
    has_label_source: bool = False  # the user gave a label timeout, a labels topic or a simulated delay
    max_models: int = MAX_MODELS
    initial_model: bytes | None = None  # a snapshot from which each new model starts
    computes_probabilities: bool = False

    @property
    def expects_late_labels(self) -> bool:
        """Whether every row with an id passes through the join, so that each id is learned once.

        Otherwise only unlabelled records and label-only rows are joined, and a labelled record is learned
        regardless of its id.
        """
        has_ids = self.layout.is_native or self.layout.id is not None
        return self.has_label_source or (has_ids and self.join.default_label is not None)


def get_default_learners(layout: Layout) -> Sequence[str]:
    return ["watched"] if layout.prediction else DEFAULT_LEARNERS


def build_join_config(
    label_wait: str | None, unlabelled_as: object, max_pending: int, layout: Layout
) -> JoinConfig:
    """Validate `--label-wait`, `--unlabelled-as` and `--max-pending`. Raise InputError if one is invalid."""
    timeout_ms = JoinConfig.label_timeout_ms if label_wait is None else parse_duration_ms(str(label_wait))
    if timeout_ms is None:
        raise InputError(f"--label-wait takes a duration such as 90s, 15m, 12h or 30d, not {label_wait!r}")
    default_label = format_class_name(
        unlabelled_as, is_code=ValueParser.for_field(layout, layout.role_fields[Role.LABEL]).is_code
    )
    return JoinConfig(timeout_ms, require_integer("max_pending", max_pending, minimum=1), default_label)
