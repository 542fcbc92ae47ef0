"""Writes the models in `stored/`. Run it with release 0.2.0, whose models have reading version 1."""

import gzip
from pathlib import Path

from driftwake.api import Classifier
from driftwake.learners import parse_learners
from driftwake.models.snapshots import snapshot
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.records.layout import Layout
from driftwake.serialization.decoder import Decoder
from tests.support.batches import make_messages

STORED_DIRECTORY = Path(__file__).parent / "stored"
LAYOUT = Layout(label="class", nominal=("version",))
LABELS = ["yes", "Yes", True, 1, "NA", "250.10", "a\u00a0b", "a b"]
FEATURES = [
    {"amount": f"{index}.50", "city": f"New{space}York", "version": version}
    for index, (space, version) in enumerate([("\u00a0", "3.10"), (" ", "3.1")] * 4)
]
RECORDS = [features | {"class": label} for features, label in zip(FEATURES, LABELS, strict=True)]

if __name__ == "__main__":
    evaluator, classifier = PrequentialEvaluator(parse_learners(["nb"])), Classifier("nb")
    evaluator.process_batch(Decoder(LAYOUT).decode_batch(make_messages(RECORDS * 20)).batch)
    classifier.learn_many(FEATURES * 20, LABELS * 20)
    for name, data in (
        ("messages", snapshot.dump_snapshot(evaluator.models["topic"])),
        ("python", classifier.__getstate__()[1]),
    ):
        (STORED_DIRECTORY / f"{name}-model-2.gz").write_bytes(gzip.compress(data, mtime=0))
