"""Files and messages of earlier releases pin the msgspec tags, the field names and the order of counters."""

import json
import shutil
import zlib
from contextlib import chdir

import msgspec
import numpy as np
import pytest

from driftwake.core.errors import InputError
from driftwake.evaluation.trial import build_counters_dtype
from driftwake.trials.execution.trial_log import TrialLog
from driftwake.trials.manifest import encode_manifest, read_manifest
from driftwake.worker.tasks import trial_messages
from tests.support.command import run_driftwake
from tests.trials.store_formats import STORED, build_stored_cases, flatten_counters


@pytest.fixture(
    params=[path for path in sorted(STORED.iterdir()) if path.is_dir()], ids=lambda path: path.name
)
def release_directory(request):
    return request.param


@pytest.fixture
def cases(release_directory):
    with chdir(STORED):
        return read_manifest(release_directory / "manifest.json")


def test_manifest_equals_the_experiment_built_from_the_scenario_file(cases):
    assert cases == build_stored_cases()


def test_manifest_is_written_with_the_stored_names(release_directory, cases):
    stored = json.loads((release_directory / "manifest.json").read_bytes())
    assert json.loads(encode_manifest(cases)) | {"driftwake": release_directory.name} == stored


def test_trial_log_entries_decode_to_the_stored_counters(release_directory, cases, tmp_path):
    TrialLog(cases[:1], tmp_path)
    (current_path,), (stored_path,) = tmp_path.glob("*/*"), release_directory.glob("unfinished/*")
    shutil.copy(stored_path, current_path)
    trial_log = TrialLog(cases[:1], tmp_path)
    expected = json.loads((release_directory / "counters.json").read_bytes())
    assert not trial_log.list_pending_jobs()
    assert flatten_counters(trial_log.counters[cases[0].name]) == expected


def test_unfinished_run_of_an_earlier_release_stops_the_command_and_is_kept(tmp_path):
    shutil.copytree(STORED / "0.2.0/unfinished", tmp_path / ".unfinished")
    contents = {path: path.read_bytes() for path in tmp_path.glob("*/*")}
    error = run_driftwake(
        "trials", "--stream", "stagger", "--out", tmp_path, "--overwrite", expected_status=1
    ).stderr
    assert "unfinished run of driftwake 0.2.0" in error and "another --out" in error
    assert {path: path.read_bytes() for path in tmp_path.glob("*/*")} == contents


def test_trial_log_of_another_release_is_an_error_unless_empty(cases, tmp_path):
    (tmp_path / ".unfinished").mkdir()
    (path := tmp_path / ".unfinished/0123456789abcdef-9.1.0").write_bytes(bytes(8))
    assert len(TrialLog(cases[:1], tmp_path).list_pending_jobs()) == 2
    path.write_bytes(bytes(100))
    with pytest.raises(InputError, match=r"unfinished run of driftwake 9\.1\.0\."):
        TrialLog(cases[:1], tmp_path)


def test_start_message_keeps_its_names(release_directory, cases, monkeypatch):
    monkeypatch.setattr(trial_messages, "RELEASE", release_directory.name)
    stored = (release_directory / "start-message.json").read_bytes()
    assert trial_messages.is_start_message(stored)
    assert trial_messages.decode_start_message(stored) == cases[0].get_trial_config(0)
    assert trial_messages.encode_start_message(cases[0].get_trial_config(0)) == stored


def test_replies_keep_their_names(release_directory, cases):
    assert trial_messages.encode_failure("the cause") == [
        (release_directory / "failure.msgpack").read_bytes()
    ]
    stored = (release_directory / "success.msgpack").read_bytes()
    reply = msgspec.msgpack.decode(stored, type=trial_messages.TrialReply)
    counters = np.frombuffer(zlib.decompress(reply.data), build_counters_dtype(cases[0].config))[0]
    expected = json.loads((release_directory / "counters.json").read_bytes())
    assert flatten_counters(counters) == {name: values[0] for name, values in expected.items()}
