from pathlib import Path
from typing import Annotated

import typer

from driftwake.cli.options.kafka import LOCAL_KAFKA, Kafka
from driftwake.core.errors import InputError
from driftwake.core.output_files import check_output_paths
lazy from driftwake.kafka.connection import Connection
lazy from driftwake.models.model import Model
lazy from driftwake.models.snapshots.model_file import save_model
lazy from driftwake.serialization.schema_report import format_names
lazy from driftwake.worker.checkpoints.status import read_saved_models


def export(
    context: typer.Context,
    group: Annotated[str, typer.Option(help="The workers' consumer group.")],
    output_path: Annotated[Path, typer.Option("--out", metavar="FILE", help="The model file to write.")],
    kafka: Kafka = LOCAL_KAFKA,
    key: Annotated[str | None, typer.Option(help="The model's key, if the group has several.")] = None,
    partition: Annotated[int | None, typer.Option(help="The partition, if several have the key.")] = None,
) -> None:
    """Write a model from a group's checkpoint to a file, for Python or for `worker --model`."""
    connection = Connection.parse(kafka)
    config_path = context.find_root().params["config"]
    check_output_paths(
        {"--out": output_path}, [config_path, connection.ca, connection.certificate, connection.key]
    )
    keys: dict[str, int] = {}
    matches: list[tuple[str, Model]] = []
    for partition_index, _, name, model in read_saved_models(connection, group):
        keys[name] = partition_index
        if key in (None, name) and partition in (None, partition_index) and len(matches) < 2:
            matches.append((name, model))
    if not keys:
        raise InputError(f"group {group} has saved no model yet")
    if len(matches) > 1 and (key or len(keys) == 1):
        raise InputError(f"{matches[0][0]!r} has a model in several partitions; give --partition")
    if len(matches) != 1:
        problem = "several models" if matches else "no such model"
        raise InputError(f"group {group} has {problem}; give --key one of: {format_names(keys)}")
    name, model = matches[0]
    save_model(model, output_path)
    print(f"Wrote the model {name!r} ({', '.join(model.learner_entries)}) to {output_path}.")
