import sys
from typing import Annotated, Any

import typer

from driftwake.cli.options.kafka import LOCAL_KAFKA, Kafka
from driftwake.cli.options.learners import AsJson
lazy from driftwake.cli.summaries import print_summaries
lazy from driftwake.kafka.connection import Connection
lazy from driftwake.kafka.topic_admin import check_kafka_name
lazy from driftwake.models.summary import summarise_model
lazy from driftwake.worker.checkpoints.status import list_status_warnings, read_saved_partitions


def status(
    group: Annotated[str, typer.Option(metavar="NAME", help="The workers' group, normally driftwake-TOPIC.")],
    kafka: Kafka = LOCAL_KAFKA,
    as_json: AsJson = False,
) -> None:
    """Show the models in a group's last checkpoints. Needs no running worker."""
    partitions = read_saved_partitions(Connection.parse(kafka), check_kafka_name(group, "group"))
    rows: list[dict[str, Any]] = [
        row
        | {"topic": position.topic, "partition": index, "next_offset": position.next_offset}
        | {"join": join_counts._asdict() if join_counts else None}
        for index, position, models, join_counts in partitions
        for key, model in models.items()
        for row in summarise_model(key, model)
    ]
    print_summaries(rows, as_json)
    for warning in list_status_warnings({(row["key"], row["partition"]) for row in rows}):
        print(warning, file=sys.stderr)
