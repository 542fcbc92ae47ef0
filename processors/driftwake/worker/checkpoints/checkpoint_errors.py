"""Builds the errors that prevent resuming from a checkpoint. Each message names a remedy."""

import shlex
from collections.abc import Mapping, Sequence

from driftwake.kafka.topic_admin import Topic
from driftwake.worker import topic_names
from driftwake.worker.checkpoints.format import CheckpointPosition
from driftwake.worker.errors import CheckpointError, LogTruncatedError, OutOfRangeError


def check_topic_identity(group: str, saved: CheckpointPosition, topic: Topic) -> None:
    """Raise unless `saved` is from `topic`: offsets are per topic, and added partitions reassign keys."""
    if saved.topic != topic.name:
        if topic_names.get_repartition_topic(group) in (saved.topic, topic.name):
            raise build_routing_error(group, topic)
        raise build_topic_mismatch_error(group, saved.topic, topic.name)
    if saved.partitions != topic.partition_count:
        raise build_partition_count_error(group, topic, saved.partitions)
    if saved.topic_id != topic.id:
        raise CheckpointError(
            f"topic {topic.name} was deleted and recreated after group {group} read it. "
            f"{_format_keep_remedy(group, 'read the new topic from its start')}, or {_format_reset(group)}"
        )


def build_topic_mismatch_error(group: str, saved_topic: str, actual_topic: str) -> CheckpointError:
    return CheckpointError(
        f"group {group} learned from topic {saved_topic}, not {actual_topic}. "
        f"Choose another --group, or {_format_reset(group)}"
    )


def build_partition_count_error(group: str, topic: Topic, saved_count: int) -> CheckpointError:
    return CheckpointError(
        f"topic {topic.name} has {topic.partition_count} partitions and the changelog of group {group} has "
        f"{saved_count}, so keys would not reach their models. "
        f"Choose another --group, or {_format_reset(group)}"
    )


def build_lost_records_error(group: str, cause: OutOfRangeError | LogTruncatedError) -> CheckpointError:
    outcome = "continue with the remaining records"
    if isinstance(cause, LogTruncatedError):
        outcome = f"resume at offset {cause.resume_offset}"
    return CheckpointError(
        f"{cause}. {_format_keep_remedy(group, outcome)}, or {_format_reset(group)}. "
        "A worker with --skip-lost continues automatically"
    )


def build_unreadable_error(group: str, changelog: str, partition: int, cause: Exception) -> CheckpointError:
    return CheckpointError(
        f"cannot use the checkpoint in partition {partition} of {changelog}: {cause}. "
        f"To discard it, {_format_reset(group, f' --partition {partition}')}"
    )


def build_missing_checkpoint_error(group: str, changelog: str, partition: int) -> CheckpointError:
    return CheckpointError(
        f"group {group} has run before, but partition {partition} of {changelog} holds no checkpoint. "
        f"Choose another --group, or {_format_reset(group)}"
    )


def build_learner_error(group: str, specs: Sequence[str]) -> CheckpointError:
    options = " ".join(f"--drop-learner {spec}" for spec in specs)
    return CheckpointError(
        f"group {group} has trained {' and '.join(specs)}, which this worker does not run with those "
        "parameters. Add each with --learner, or discard its state with "
        f"`driftwake recover --group {group} {options}`"
    )


def build_option_error(group: str, conflicts: Mapping[str, tuple[str, str | None]]) -> CheckpointError:
    """`conflicts` has the stored value and this worker's value of each option."""
    stored = " ".join(f"--{name} {shlex.quote(value)}" for name, (value, _) in conflicts.items())
    actual = " and ".join(
        f"no --{name}" if value is None else f"--{name} {shlex.quote(value)}"
        for name, (_, value) in conflicts.items()
    )
    arguments = " ".join(
        "--set-option " + shlex.quote(f"{name}={value or ''}") for name, (_, value) in conflicts.items()
    )
    return CheckpointError(
        f"group {group} has learned with {stored}, and this worker has {actual}, so its models would mix two "
        "targets or two kinds of id. Give the same options, or choose another --group. If the meaning is "
        f"the same, as for a renamed field, run `driftwake recover --group {group} {arguments}`"
    )


def build_routing_error(group: str, topic: Topic) -> CheckpointError:
    is_repartitioned = topic.name == topic_names.get_repartition_topic(group)
    previous, current = ("did not repartition", "must") if is_repartitioned else ("repartitioned", "cannot")
    return CheckpointError(
        f"group {group} {previous} its records, and with this topic and these options it {current}. "
        f"Give its previous options, choose another --group, or {_format_reset(group)}"
    )


def _format_keep_remedy(group: str, outcome: str) -> str:
    return f"Keep the models and {outcome} with `driftwake recover --group {group} --keep-models`"


def _format_reset(group: str, options: str = "") -> str:
    return f"learn again from the start with `driftwake recover --group {group} --start-over{options}`"
