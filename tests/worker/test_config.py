import subprocess
import sys

import pytest

from driftwake.core.errors import InputError
from driftwake.models.snapshots.snapshot import dump_snapshot
from driftwake.pipeline.evaluator import UnknownLearnersError
from driftwake.records.layout import Layout
from tests.support.processor import make_config, make_processor, process_records


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stall_seconds": 4, "checkpoint_seconds": 2}, r"--stall-seconds \(4\) .* four times .* \(2\)"),
        ({"topic": "a b"}, "'a b'"),
        ({"labels_topic": "a/b"}, "'a/b'"),
        ({"predictions_topic": "t"}, "must not be a source topic: t"),
        ({"labels_topic": "labels", "predictions_topic": "labels"}, "must not be a source topic: labels"),
        ({"labels_topic": "labels", "layout": Layout(label="y")}, "give --id-field"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        make_config(**options)


def test_initial_model_with_an_unconfigured_learner_is_rejected():
    processor = make_processor(["nb"])
    process_records(processor, [{"features": {"x": 1}, "label": 1}])
    with pytest.raises(UnknownLearnersError, match="nb"):
        make_config(["wm"], initial_model=dump_snapshot(*processor.evaluator.models.values()))


def test_labels_topic_equal_to_the_topic_enables_the_join_without_a_second_source():
    config = make_config(labels_topic="t")
    assert (config.labels_topic, config.pipeline.expects_late_labels) == (None, True)


def test_importing_the_command_loads_neither_faust_nor_numba():
    modules = "sys, driftwake.worker, driftwake.cli.commands.worker"
    code = f"import {modules}; assert not sys.modules.keys() & {{'faust', 'numba'}}"
    subprocess.run([sys.executable, "-c", code], check=True)
