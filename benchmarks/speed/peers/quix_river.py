"""Runs River in Quix Streams, in its fastest configuration: the model is in memory and never saved."""

import sys
import tempfile

from quixstreams import Application

from benchmarks.speed.peers.river_eddm import create_record_handler, start_reporting

kafka, topic, group = sys.argv[1:]
app = Application(
    kafka,
    consumer_group=group,
    auto_offset_reset="earliest",
    state_dir=tempfile.gettempdir(),
    loglevel="ERROR",
)
app.dataframe(app.topic(topic, value_deserializer="json")).update(create_record_handler())
start_reporting()
app.run()
