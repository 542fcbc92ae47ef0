import sys
from typing import Annotated

import typer

from driftwake.cli.options.kafka import LOCAL_KAFKA, Kafka
from driftwake.core.errors import InputError
lazy from driftwake.kafka.connection import Connection
lazy from driftwake.kafka.topic_admin import check_kafka_name
lazy from driftwake.worker.checkpoints.group_options import OPTION_NAMES
lazy from driftwake.worker.checkpoints.recovery import GroupRecovery


def recover(
    group: Annotated[str, typer.Option(metavar="NAME", help="A group whose workers have all stopped.")],
    kafka: Kafka = LOCAL_KAFKA,
    keep_models: Annotated[
        bool,
        typer.Option("--keep-models", help="Resume after deleted records or a truncated or recreated topic."),
    ] = False,
    drop_learner: Annotated[
        list[str] | None, typer.Option(metavar="L", help="Discard this learner from every model.")
    ] = None,
    set_option: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Accept a renamed field, such as label-field=is_fraud."),
    ] = None,
    start_over: Annotated[
        bool, typer.Option("--start-over", help="Reset the group: discard its models and offsets.")
    ] = False,
    partition: Annotated[
        int | None, typer.Option(min=0, help="With --start-over: reset only this partition.")
    ] = None,
) -> None:
    """Repair or reset a group's checkpoints, as advised by a worker's error message."""
    if keep_models + bool(drop_learner) + bool(set_option) + start_over != 1:
        raise InputError("choose one of --keep-models, --drop-learner, --set-option and --start-over")
    if partition is not None and not start_over:
        raise InputError("--partition requires --start-over")
    option_values = dict(map(_parse_option, set_option or ()))
    recovery = GroupRecovery(Connection.parse(kafka), check_kafka_name(group, "group"))
    if keep_models:
        changes = recovery.keep_models()
    elif drop_learner:
        changes = recovery.drop_learners(drop_learner)
    elif set_option:
        changes = recovery.set_options(option_values)
    else:
        changes = recovery.reset_group() if partition is None else recovery.reset_partition(partition)
    change = None
    for change in changes:
        print(change, flush=True)
    if change is None:
        print(f"Nothing in group {group} needed to change.", file=sys.stderr)


def _parse_option(text: str) -> tuple[str, str]:
    name, separator, value = text.removeprefix("--").partition("=")
    if not separator or name not in OPTION_NAMES:
        raise InputError(
            f"--set-option takes NAME=VALUE with a NAME of {', '.join(OPTION_NAMES)}, not {text!r}"
        )
    return name, value
