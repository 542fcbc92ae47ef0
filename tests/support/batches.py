"""Builds Messages, and converts batches to dicts for comparison."""

import json
import math

import numpy as np

from driftwake.records.binary_columns import BinaryColumn
from driftwake.records.messages import Messages


def make_messages(records, keys=None, partition=0):
    values = [
        record if isinstance(record, bytes | None) else json.dumps(record).encode() for record in records
    ]
    offsets = np.arange(len(values))
    return Messages(
        "topic",
        partition,
        BinaryColumn.from_values(keys or [None] * len(values)),
        BinaryColumn.from_values(values),
        offsets,
        offsets + 1000,
    )


def get_features(batch):
    """Return one dict per record, without its missing values."""
    rows = [{} for _ in range(len(batch))]
    for name, column in (*batch.numeric.items(), *batch.nominal.items()):
        for row, value in zip(rows, column.tolist(), strict=True):
            if isinstance(value, str) or (value is not None and not math.isnan(value)):
                assert name not in row
                row[name] = value
    return rows


def get_records(batches):
    return [
        record for batch in batches for record in zip(get_features(batch), batch.labels.tolist(), strict=True)
    ]
