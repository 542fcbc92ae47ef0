"""Writes a checkpoint fixture for later releases: `python -m tests.worker.checkpoints.store_checkpoint`.

Run it when the format gets a new version. Never replace the file of a version that has been released.
"""

import gzip
from pathlib import Path

import msgspec

from driftwake.learners import DEFAULT_LEARNERS
from driftwake.models.summary import summarise_model
from driftwake.streams import open_source
from driftwake.worker.checkpoints.format import VERSION, ChangelogIndex, CheckpointPosition
from tests.support import streams
from tests.support.processor import make_processor, process_records

FIXTURE_DIRECTORY = Path(__file__).with_name("stored")
RECORD_COUNT = 300


def train_processor(processor, rows):
    for source in ("sea", "stagger"):
        values = streams.encode_stream(open_source(source, count=2 * RECORD_COUNT))[rows]
        process_records(processor, values, [source.encode()] * len(values))


def summarize_models(processor):
    rows = (
        row
        for key, model in sorted(processor.evaluator.models.items())
        for row in summarise_model(key, model)
    )
    return [[row[name] for name in ("key", "learner", "records", "correct", "digest")] for row in rows]


if __name__ == "__main__":
    processor = make_processor(DEFAULT_LEARNERS)
    train_processor(processor, slice(RECORD_COUNT))
    records = dict(
        ChangelogIndex().encode_changes(
            CheckpointPosition("topic", "id", 1, 2 * RECORD_COUNT), processor.drain_changes()
        )
    )
    fixture = msgspec.msgpack.encode({"records": list(records.items()), "facts": summarize_models(processor)})
    (FIXTURE_DIRECTORY / f"checkpoint-{VERSION}.msgpack.gz").write_bytes(gzip.compress(fixture, mtime=0))
