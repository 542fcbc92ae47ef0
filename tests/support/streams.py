"""Reads and encodes complete streams, and builds Parquet and scenario files."""

import io

lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from driftwake.serialization.json.writer import encode_records


def read_single_batch(stream):
    (batch,) = stream.read_batches(stream.length)
    return batch


def encode_stream(source, batch_size=4096):
    return [message for batch in source.read_batches(batch_size) for message in encode_records(batch)]


def encode_parquet(rows, **options):
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO(), **options)
    return file.getvalue()


def write_scenario(directory, text, name="story.toml"):
    (directory / name).write_text(text, encoding="utf-8")
    return str(directory / name)
