"""Options of the commands that connect to Kafka."""

from typing import Annotated

import typer

LOCAL_PORT = 9092
LOCAL_KAFKA = f"127.0.0.1:{LOCAL_PORT}"

_KAFKA = typer.Option(
    "--kafka",
    metavar="ADDR",
    help="HOST:PORT[,HOST:PORT...], or secured: sasl_ssl://USER@HOST:PORT?mechanism=plain&ca=FILE. "
    "The password comes from DRIFTWAKE_KAFKA_PASSWORD.",
)

Kafka = Annotated[str, _KAFKA]
OptionalKafka = Annotated[str | None, _KAFKA]
Topic = Annotated[str, typer.Option("--topic", metavar="NAME", help="The topic of records.")]
