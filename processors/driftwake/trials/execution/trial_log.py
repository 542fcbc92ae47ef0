"""An append-only log of finished trials, from which an interrupted run resumes."""

import hashlib
import re
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from driftwake.core.errors import InputError
from driftwake.evaluation.trial import TrialCounters, build_counters_dtype
from driftwake.trials.experiment import ExperimentCase
from driftwake.trials.manifest import encode_manifest

_DIRECTORY_NAME = ".unfinished"
_RELEASE = version("driftwake")
_FILE_NAME = re.compile(r"[0-9a-f]{16}(?:-(?P<release>.+))?")  # without the release up to 0.2.0
_HEADER_BYTES = 8


class TrialJob(NamedTuple):
    case: ExperimentCase
    trial_index: int
    name: str  # equal for the same trial in any run


class TrialLog:
    """One file per case, named by a hash of its manifest. In memory only if `output_directory` is None."""

    def __init__(self, cases: Sequence[ExperimentCase], output_directory: Path | None = None) -> None:
        self.counters = {
            case.name: np.zeros(case.trials, build_counters_dtype(case.config)) for case in cases
        }
        self.cases = cases
        self._hashes = {case.name: hashlib.sha256(encode_manifest([case])).hexdigest()[:16] for case in cases}
        self._directory = output_directory and output_directory / _DIRECTORY_NAME
        self.start_time: int | None = None  # of an earlier attempt, in Unix seconds
        if self._directory:
            self._directory.mkdir(parents=True, exist_ok=True)
            _check_release(self._directory)
            for case in cases:
                self._load_file(case)

    @property
    def finished_count(self) -> int:
        return sum(int(np.count_nonzero(counters["records"])) for counters in self.counters.values())

    def list_pending_jobs(self) -> list[TrialJob]:
        return [
            TrialJob(case, trial_index, f"{self._hashes[case.name]}#{trial_index}")
            for case in self.cases
            for trial_index in np.flatnonzero(self.counters[case.name]["records"] == 0).tolist()
        ]

    def add_result(self, job: TrialJob, counters: TrialCounters) -> None:
        self.counters[job.case.name][job.trial_index] = counters
        if self._directory:
            body = job.trial_index.to_bytes(4, "little") + counters.tobytes()
            with self._get_path(job.case).open("ab") as file:
                file.write(_compute_checksum(body) + body)

    def delete_files(self) -> None:
        if self._directory:
            for case in self.cases:
                self._get_path(case).unlink(missing_ok=True)
            with suppress(OSError):  # not empty if it has another experiment's trials
                self._directory.rmdir()

    def _get_path(self, case: ExperimentCase) -> Path:
        assert self._directory
        return self._directory / f"{self._hashes[case.name]}-{_RELEASE}"

    def _load_file(self, case: ExperimentCase) -> None:
        """Read the start time, then entries of CRC-32, trial index and counters. Truncate a torn entry."""
        counters = self.counters[case.name]
        with self._get_path(case).open("a+b") as file:
            file.seek(0)
            header, valid_size = file.read(_HEADER_BYTES), _HEADER_BYTES
            while (entry := file.read(8 + counters.itemsize)) and entry[:4] == _compute_checksum(entry[4:]):
                counters[int.from_bytes(entry[4:8], "little")] = np.frombuffer(entry[8:], counters.dtype)[0]
                valid_size += len(entry)
            if start_time := len(header) == _HEADER_BYTES and int.from_bytes(header, "little"):
                self.start_time = min(self.start_time or start_time, start_time)
                file.truncate(valid_size)
            else:
                file.truncate(0)
                file.write(int(time.time()).to_bytes(_HEADER_BYTES, "little"))


def _check_release(directory: Path) -> None:
    """Raise if `directory` has trials of another release, whose learners may predict differently."""
    for path in sorted(directory.iterdir()):
        name = _FILE_NAME.fullmatch(path.name)
        if name and name["release"] != _RELEASE and path.stat().st_size > _HEADER_BYTES:
            raise InputError(
                f"{directory} contains an unfinished run of driftwake {name['release'] or '0.2.0 or 0.1.0'}. "
                "Learners change between releases, so its trials cannot be combined with new ones. "
                "Finish the run with that release, or start again with another --out "
                f"or after deleting {directory}"
            )


def _compute_checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4, "little")
