"""Reads and writes manifest.json, from which an experiment can be rerun."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import msgspec

from driftwake.core.errors import InputError
from driftwake.trials.experiment import ExperimentCase, hash_file

_FORMAT = 1


class _ManifestHeader(msgspec.Struct):
    format: int


class _Manifest(_ManifestHeader):
    driftwake: str
    cases: list[ExperimentCase] = msgspec.field(name="arms")


def encode_manifest(cases: Sequence[ExperimentCase]) -> bytes:
    data = msgspec.json.encode(_Manifest(_FORMAT, version("driftwake"), list(cases)))
    return msgspec.json.format(data) + b"\n"


def is_manifest(path: Path) -> bool:
    """Return whether any release wrote `path` as a manifest."""
    try:
        return path.is_file() and "driftwake" in msgspec.json.decode(path.read_bytes(), type=dict)
    except ValueError, RecursionError:
        return False


def read_manifest(path: Path) -> list[ExperimentCase]:
    data = path.read_bytes()
    try:
        if (stored_format := msgspec.json.decode(data, type=_ManifestHeader).format) != _FORMAT:
            raise InputError(f"{path} has format {stored_format}, expected {_FORMAT}; upgrade driftwake")
        cases = msgspec.json.decode(data, type=_Manifest).cases
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not a manifest of trials: {error}") from None
    if not cases or len({case.name for case in cases}) < len(cases):
        raise InputError(f"{path} must list at least one entry in 'arms', each with a unique name")
    for case in cases:
        if case.file and hash_file(Path(case.file.path)) != case.file.sha256:
            raise InputError(f"{case.file.path} has changed since {path} was written")
    return cases
