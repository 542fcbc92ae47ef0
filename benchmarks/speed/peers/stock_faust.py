"""Runs River, or an empty agent, in unmodified Faust. The model is in memory and never saved."""

import sys
import tempfile

import faust
import msgspec

from benchmarks.speed.peers.river_eddm import create_record_handler, start_reporting, totals

mode, kafka, topic, group = sys.argv[1:]
app = faust.App(
    group,
    broker=f"kafka://{kafka}",
    datadir=f"{tempfile.gettempdir()}/stock-faust",
    web_enabled=False,
    topic_disable_leader=True,
    cython_optimizations=True,
)
handle_record = create_record_handler() if mode == "eddm" else None


@app.agent(app.topic(topic, value_serializer="raw", key_serializer="raw"))
async def consume_stream(stream):
    async for value in stream:
        if handle_record:
            handle_record(msgspec.json.decode(value))
        else:
            totals[0] += 1


start_reporting()
faust.Worker(app, loglevel="error", quiet=True).execute_from_commandline()
