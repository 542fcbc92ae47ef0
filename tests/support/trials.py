"""Helpers for single trials and for output directories."""

from driftwake.trials import Experiment
from tests.support.streams import read_single_batch


def run_single_trial(stream, **options):
    """Return the config and the records of a stream's first trial."""
    config = Experiment(streams=[stream], **options).build_cases()[0].get_trial_config(0)
    return config, read_single_batch(config.feed)


def drop_timings(counters):
    counters = counters.copy()
    counters["seconds"] = 0
    return counters.tobytes()


def read_result_files(directory):
    """Return the bytes of every result file except the timing table, by relative path."""
    paths = (path for path in directory.rglob("*") if path.is_file() and path.stem != "timing")
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}
