"""The files of an experiment's output directory, and which of them a run may replace."""

import re
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from driftwake.core.errors import InputError
from driftwake.core.output_files import is_same_file, list_files, stage_files
from driftwake.trials.analysis.tables import TABLES
from driftwake.trials.experiment import ExperimentCase
from driftwake.trials.manifest import encode_manifest, is_manifest

MANIFEST, REPORT, FIGURES = "manifest.json", "report.html", "figures"
FORMATS = ("csv", "parquet")
CLAIMS = "claims"  # the one table that only `paper` writes

_FIRST_COLUMNS = {
    "summary": ["stream", "learner", "measure"],
    "trials": ["stream", "trial", "learner"],
    "curves": ["stream", "learner", "measure"],
    "trial_curves": ["stream", "trial", "learner"],
    "recovery": ["stream", "trial", "learner"],
    "alarms": ["stream", "trial", "learner"],
    "detection": ["stream", "learner", "signal"],
    "comparisons": ["stream", "measure", "first"],
    "ranks": ["stream", "measure", "learner"],
    "timing": ["stream", "trial", "learner"],
    CLAIMS: ["experiment", "claim", "quantity"],
}


def list_table_names(*, trial_curves: bool = False) -> list[str]:
    return [name for name in TABLES if trial_curves or name != "trial_curves"]


def check_output_directory(
    directory: Path, cases: Sequence[ExperimentCase], table_files: Iterable[str], *, overwrite: bool
) -> None:
    """Raise before any trial runs if saving would replace a file that it must not."""
    _check_replacements(directory, cases, [MANIFEST, REPORT, *table_files])
    path = directory / MANIFEST
    if not overwrite and path.exists() and path.read_bytes() != encode_manifest(cases):
        raise InputError(
            f"{directory} contains the results of another experiment or release: "
            "choose another --out, or add --overwrite"
        )


@contextmanager
def replace_results(directory: Path, cases: Sequence[ExperimentCase]) -> Generator[Path]:
    """Yield a staging directory, whose files replace all results in `directory` if the block succeeds."""
    with stage_files(directory, obsolete=find_result_files(directory)) as staging_directory:
        yield staging_directory
        _check_replacements(directory, cases, list_files(staging_directory))


def find_result_files(directory: Path) -> list[Path]:
    """Return an earlier run's files. They are recognised by content, as a user's file may share a name."""
    if not is_manifest(directory / MANIFEST):
        return []
    tables = [
        [path for name in _FIRST_COLUMNS if _is_result_table(path := directory / f"{name}.{format}")]
        for format in FORMATS
    ]
    paths = [directory / MANIFEST, *max(tables, key=len)]  # a run writes one format; others are copies
    report = (directory / REPORT).read_text("utf-8", "replace") if (directory / REPORT).is_file() else ""
    if " · driftwake</title>" in report:
        stems = re.findall(r'<figure id="([\w.-]+)"', report)
        figures = [directory / FIGURES / f"{stem}.{suffix}" for stem in stems for suffix in ("png", "svg")]
        paths += [directory / REPORT, *filter(Path.is_file, figures)]
    return paths


def _check_replacements(
    directory: Path, cases: Sequence[ExperimentCase], names: Iterable[str | Path]
) -> None:
    result_files = find_result_files(directory)
    targets = [directory / name for name in names]
    inputs = {Path(case.file.path) for case in cases if case.file}
    for path in [*targets, *result_files]:
        if any(is_same_file(path, input_path) for input_path in inputs):
            raise InputError(f"the results would replace the input file {path}; choose another --out")
    for path in targets:
        if path.exists(follow_symlinks=False) and path not in result_files:
            raise InputError(
                f"the results would replace {path}, which is not the result of an earlier run; "
                "move that file, or choose another --out"
            )


def _is_result_table(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        is_csv = path.suffix == ".csv"
        schema = pyarrow.csv.open_csv(path).schema if is_csv else pyarrow.parquet.read_schema(path)
        return bool(schema.names[:3] == _FIRST_COLUMNS[path.stem])
    except pa.ArrowException, UnicodeError:
        return False
