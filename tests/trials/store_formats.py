"""Stores a manifest, a trial log and messages as fixtures: `python -m tests.trials.store_formats`.

Run it in a release that changes one of these formats. Never replace the files of an earlier release.
"""

import shutil
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import replace

from driftwake.records.layout import Layout
from driftwake.trials import Experiment
from driftwake.trials.execution.runner import run_remaining_trials
from driftwake.trials.execution.trial_log import TrialLog
from driftwake.trials.manifest import encode_manifest
from driftwake.worker.tasks import trial_messages

STORED = Path(__file__).with_name("stored")
GENERATED_STREAMS = ["scenario.toml", "stagger", "sea", "hyperplane", "sine1g"]
LAYOUT = Layout(
    label="y",
    id="ref",
    time="t",
    prediction="p",
    model_per="topic",
    include=("a", "b"),
    exclude=("c",),
    numeric=("a",),
    nominal=("b",),
)


def build_stored_cases():
    """Return cases that set every field and use every msgspec tag. Paths are relative to STORED."""
    options = {"learners": ["nb", "eddm"], "trials": 2, "seed": 7, "count": 200, "window": 50}
    options |= {"holdout": 10, "holdout_every": 100, "horizon": 30, "label_delay": 2, "missing_labels": 0.1}
    with chdir(STORED):
        cases = Experiment(streams=GENERATED_STREAMS, **options).build_cases()
        (file_case,) = Experiment(streams=["records.csv"], layout=LAYOUT, **options).build_cases()
    return [*cases, replace(file_case, file=replace(file_case.file, path="records.csv"))]


def flatten_counters(counters, prefix=""):
    """Return a structured array as lists by dotted field name."""
    if not counters.dtype.names:
        return {prefix[:-1]: counters.tolist()}
    fields = (flatten_counters(counters[name], f"{prefix}{name}.") for name in counters.dtype.names)
    return {name: values for field in fields for name, values in field.items()}


def store_formats(directory):
    directory.mkdir()
    case = (cases := build_stored_cases())[0]
    (directory / "manifest.json").write_bytes(encode_manifest(cases))
    with TemporaryDirectory() as output_directory:
        run_remaining_trials(trial_log := TrialLog([case], Path(output_directory)), threads=1)
        shutil.copytree(Path(output_directory, ".unfinished"), directory / "unfinished")
    counters = trial_log.counters[case.name]
    (directory / "counters.json").write_bytes(msgspec.json.encode(flatten_counters(counters)) + b"\n")
    (directory / "start-message.json").write_bytes(
        trial_messages.encode_start_message(case.get_trial_config(0))
    )
    (directory / "success.msgpack").write_bytes(*trial_messages.encode_success(counters[0]))
    (directory / "failure.msgpack").write_bytes(*trial_messages.encode_failure("the cause"))


if __name__ == "__main__":
    store_formats(STORED / version("driftwake"))
