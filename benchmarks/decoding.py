"""Measures CPU time to decode each kind of record: `python -m benchmarks.decoding [KIND]...`."""

import json
import random
import sys
import time
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from driftwake.records.binary_columns import BinaryColumn
from driftwake.records.layout import Layout
from driftwake.records.messages import Messages
from driftwake.serialization.decoder import Decoder

RANDOM = random.Random(0)
COLOURS = ["red", "green", "blue"]
PAYMENT_LAYOUT = Layout(label="outcome.fraud", id="payment_id", time="created_at")


class RecordKind(NamedTuple):
    generate_record: Callable[[int], Any]
    batch_size: int = 10_000
    key_count: int = 1
    layout: Layout = Layout()
    has_join_fields: bool = False  # decode ids and timestamps, which the label join needs


def build_dense_generator(numeric_count: int, nominal_count: int = 0) -> Callable[[int], Any]:
    def generate_record(_: int) -> Any:
        numeric_values = {f"x{index}": round(RANDOM.uniform(0, 10), 6) for index in range(numeric_count)}
        nominal_values = {f"w{index}": RANDOM.choice(COLOURS) for index in range(nominal_count)}
        return {"features": numeric_values | nominal_values, "label": RANDOM.randrange(2), "concept": 0}

    return generate_record


def build_sparse_generator(name_count: int) -> Callable[[int], Any]:
    return lambda _: {
        "features": {f"x{index}": 1.5 for index in RANDOM.sample(range(name_count), 10)},
        "label": 1,
    }


def generate_payment(row: int) -> Any:
    return {
        "payment_id": str(uuid.UUID(int=RANDOM.getrandbits(128))),
        "created_at": f"2026-03-01T10:{row // 600 % 60:02}:{row // 10 % 60:02}.{row % 10}00Z",
        "amount": round(RANDOM.uniform(1, 500), 2),
        "user": {
            "id": RANDOM.randrange(10**6),
            "age": RANDOM.randrange(18, 90),
            "tier": RANDOM.choice(COLOURS),
        },
        "card": {"present": RANDOM.random() < 0.5, "network": RANDOM.choice(COLOURS)},
        "items": [{"sku": "a1", "count": 2}],
        "outcome": {"fraud": RANDOM.random() < 0.01},
    }


generate_sea_record = build_dense_generator(3)
KINDS = {
    "sea": RecordKind(generate_sea_record),
    "sea-batch-100": RecordKind(generate_sea_record, batch_size=100),
    "sea-one-bad": RecordKind(lambda row: [] if row == 5_000 else generate_sea_record(row)),
    "sea-1000-keys": RecordKind(generate_sea_record, key_count=1_000),
    "sea-10000-keys": RecordKind(generate_sea_record, key_count=10_000),
    "sea-ids": RecordKind(lambda row: generate_sea_record(row) | {"id": row}, has_join_fields=True),
    "stagger": RecordKind(build_dense_generator(0, 3)),
    "10-numeric": RecordKind(build_dense_generator(10)),
    "200-numeric": RecordKind(build_dense_generator(200), batch_size=2_000),
    "20-numeric-20-nominal": RecordKind(build_dense_generator(20, 20), batch_size=5_000),
    "payment": RecordKind(generate_payment, layout=PAYMENT_LAYOUT),
    "payment-ids-times": RecordKind(generate_payment, layout=PAYMENT_LAYOUT, has_join_fields=True),
    "10-of-50": RecordKind(build_sparse_generator(50)),
    "10-of-1000": RecordKind(build_sparse_generator(1_000)),
    "ever-new-names": RecordKind(lambda row: {"features": {f"x{row}": 1}, "label": 1}),
}


def measure_microseconds(kind: RecordKind) -> float:
    """Return the CPU time per record of the fastest pass, excluding the first, which infers the schema."""
    values: list[bytes | None] = [
        json.dumps(kind.generate_record(row), separators=(",", ":")).encode()
        for row in range(kind.batch_size)
    ]
    decoder = Decoder(kind.layout, ids=kind.has_join_fields, times=kind.has_join_fields)
    durations = []
    while len(durations) < 4 or (sum(durations[1:]) < 0.3 and len(durations) < 100):
        keys: list[bytes | None] = [b"key-%d" % (row % kind.key_count) for row in range(kind.batch_size)]
        messages = Messages(
            "topic",
            0,
            BinaryColumn.from_values(keys),
            BinaryColumn.from_values(values),
            np.arange(kind.batch_size),
            np.arange(kind.batch_size),
        )
        start = time.process_time()
        for _ in decoder.decode_chunks(messages):
            pass
        durations.append(time.process_time() - start)
    return min(durations[1:]) / kind.batch_size * 1e6


if __name__ == "__main__":
    for name in sys.argv[1:] or KINDS:
        print(f"{name:24}{measure_microseconds(KINDS[name]):8.2f} µs")
