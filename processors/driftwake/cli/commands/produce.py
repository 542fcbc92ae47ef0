import signal
import sys
from typing import Annotated

import typer
from msgspec.structs import replace

from driftwake.cli.options.kafka import LOCAL_KAFKA, Kafka, Topic
from driftwake.cli.options.layout import FieldLayout
from driftwake.cli.options.source import Count, LabelDelayRecords, MissingLabels, Seed, SourceText
lazy from driftwake.cli.publishing import publish_with_progress
lazy from driftwake.kafka.connection import Connection
lazy from driftwake.kafka.publisher import Publisher
lazy from driftwake.kafka.rate_limited_producer import RateLimitedProducer
lazy from driftwake.kafka.topic_admin import TopicAdmin
lazy from driftwake.streams.playback.keyed_streams import PlaybackConfig


def produce(
    *,
    source: SourceText,
    topic: Topic,
    kafka: Kafka = LOCAL_KAFKA,
    rate: Annotated[
        float | None,
        typer.Option(help="Total records per second. A generator then runs until stopped."),
    ] = None,
    speed: Annotated[
        float | None,
        typer.Option(help="Replay a scenario's rates or a file's --time-field at this multiple."),
    ] = None,
    flat_out: Annotated[bool, typer.Option("--flat-out", help="Ignore a scenario's rate limits.")] = False,
    count: Count = None,
    endless: Annotated[bool, typer.Option("--endless", help="Let concepts recur, or loop a file.")] = False,
    seed: Seed = 0,
    key: Annotated[
        str | None,
        typer.Option(help="Message key, which names the model; '' for none. [default: the source's name]"),
    ] = None,
    key_field: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Take each message's key from this column of a file.")
    ] = None,
    trials: Annotated[
        int | None,
        typer.Option(min=1, max=10_000, help="Seeds of each stream to publish, keyed KEY#0, KEY#1..."),
    ] = None,
    partitions: Annotated[
        int | None,
        typer.Option(min=1, max=10_000, help="Partitions of the topic, if it is new. [default: 1]"),
    ] = None,
    label_delay: LabelDelayRecords = 0,
    missing_labels: MissingLabels = 0,
    labels_topic: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Publish labels separately to this topic, with record ids."),
    ] = None,
    layout: FieldLayout,
) -> None:
    """Publish a stream to a topic, one JSON record per message, with an optional rate limit."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if key_field:
        layout = replace(layout, model_per=f"field:{key_field}")
    playback = PlaybackConfig(
        seed=seed,
        count=count,
        endless=endless,
        trials=trials,
        key=key,
        rate=rate,
        speed=speed,
        flat_out=flat_out,
        layout=layout,
        label_delay=label_delay if label_delay or labels_topic else None,
        missing_labels=missing_labels,
    )
    streams = playback.open_streams(source)
    connection = Connection.parse(kafka)
    admin = TopicAdmin(connection)
    topic_names = list(dict.fromkeys([topic, labels_topic or topic]))
    for name in topic_names:
        partition_count = admin.ensure_topic(name, partitions or 1).partition_count
        if partitions and partition_count != partitions:
            print(f"Topic {name} exists, and keeps its {partition_count} partitions.", file=sys.stderr)
    publisher = Publisher(
        connection, topic_names, is_rate_limited=streams[0].is_rate_limited, in_memory=admin.in_memory
    )
    contents = "records" if playback.label_delay is None else "records and labels"
    producer = RateLimitedProducer(publisher, topic, labels_topic)
    publish_with_progress(publisher, producer, streams, f"{contents} to {' and '.join(topic_names)}")
