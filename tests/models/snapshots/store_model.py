"""Stores a model with every learner, as a fixture for later releases.

Run `python -m tests.models.snapshots.store_model` when the format gets a new version. Never replace the files
of a version that has been released.
"""

import gzip
import json
from pathlib import Path

from driftwake.learners import LEARNERS
from driftwake.models.snapshots import snapshot
from driftwake.models.summary import summarise_model
from tests.support.learning import make_edge_case_records, make_evaluator, predict_records

STORED = Path(__file__).with_name("stored")
RECORDS = make_edge_case_records(0, 300)


def summarise_results(model):
    return {
        row["learner"]: [row["records"], row["correct"], row["digest"]] for row in summarise_model("", model)
    }


if __name__ == "__main__":
    evaluator = make_evaluator(*LEARNERS, "dwm:base=tree")
    predict_records(evaluator, RECORDS)
    path = STORED / f"model-{snapshot.VERSION}"
    path.with_suffix(".gz").write_bytes(gzip.compress(snapshot.dump_snapshot(evaluator.models[""]), mtime=0))
    path.with_suffix(".json").write_text(json.dumps(summarise_results(evaluator.models[""])) + "\n")
