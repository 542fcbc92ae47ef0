"""The stored layout of every State. Run this module with `python -m` to record it for a new format."""

import json
from pathlib import Path

from driftwake.kernels import Buffer
from driftwake.kernels.state import get_stored_names
from driftwake.learners import LEARNERS, parse_learner
from driftwake.learners.prequential import Prequential
from driftwake.models.model import BASELINES, SCORE
from driftwake.models.snapshots import snapshot
from driftwake.scoring.shift.state import HISTOGRAMS

PATH = Path(__file__).with_name("stored") / f"layouts-{snapshot.VERSION}.json"
SIZES = (("numeric", 11), ("nominal", 5), ("values", 19), ("classes", 7), ("columns", 13))


def get_stored_path(state, path):
    name, _, rest = path.partition(".")
    stored_name = get_stored_names(type(state))[name]
    return f"{stored_name}.{get_stored_path(getattr(state, name), rest)}" if rest else stored_name


def describe_layout(state):
    """Return the stored name, dtype, shape and offset of each saved variable, in digest order."""
    return [
        f"{get_stored_path(state, path)} {slot.variable.dtype} {list(slot.shape)} {slot.start}"
        for path, slot in Buffer(state, SIZES).layout.slots.items()
        if not slot.variable.scratch
    ]


def describe_layouts():
    specs = [*LEARNERS, "dwm:base=tree", "eddm:base=tree"]
    states = {spec: Prequential(parse_learner(spec)) for spec in specs}
    states |= {":baselines": BASELINES, ":score": SCORE, ":shift": HISTOGRAMS}
    return {name: describe_layout(state) for name, state in states.items()}


if __name__ == "__main__":
    PATH.write_text(json.dumps(describe_layouts(), indent=1) + "\n")
