"""The results of an experiment, as Arrow tables and as files."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from driftwake.core.errors import InputError
from driftwake.trials.analysis.measures import Measures
from driftwake.trials.analysis.tables import TABLES, build_table
from driftwake.trials.manifest import encode_manifest
from driftwake.trials.output_directory import FORMATS, MANIFEST, list_table_names, replace_results
lazy from driftwake.trials.reports.html_report import write_report  # imports Matplotlib
lazy from driftwake.trials.reports.sections import build_trials_sections


class TrialResults(Mapping[str, pa.Table]):
    """Tidy Arrow tables by name, each built on access. `.to_pandas()` converts one to a data frame."""

    def __init__(self, all_measures: Sequence[Measures]) -> None:
        self.all_measures = all_measures
        self.cases = [measures.case for measures in all_measures]

    def __getitem__(self, name: str) -> pa.Table:
        return build_table(name, self.all_measures)

    def __iter__(self) -> Iterator[str]:
        return iter(TABLES)

    def __len__(self) -> int:
        return len(TABLES)

    def save(self, out: str | Path, *, format: str = "csv", trial_curves: bool = False) -> None:
        """Write the tables, the manifest, the figures and the report into a directory.

        They replace the results of an earlier run. Any other file with one of their names is an error.
        """
        with replace_results(Path(out), self.cases) as staging_directory:
            self.write_tables(staging_directory, format=format, trial_curves=trial_curves)
            write_report(staging_directory, "Trials", build_trials_sections(self.all_measures))

    def write_tables(self, directory: Path, *, format: str = "csv", trial_curves: bool = False) -> None:
        """Write the manifest and the tables into an empty directory."""
        if format not in FORMATS:
            raise InputError(f"unknown format {format!r}; choose from: {', '.join(FORMATS)}")
        (directory / MANIFEST).write_bytes(encode_manifest(self.cases))
        for name in list_table_names(trial_curves=trial_curves):
            if len(table := self[name]):
                write_table(table, directory / f"{name}.{format}")


def write_table(table: pa.Table, path: Path) -> None:
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(table, path)
        return
    if "stream" in table.column_names:  # a spreadsheet would evaluate a user's stream name as a formula
        escaped = pc.replace_substring_regex(table["stream"], r"^([-=+@\t\r])", r"'\1")
        table = table.set_column(table.column_names.index("stream"), "stream", escaped)
    pyarrow.csv.write_csv(table, path)
