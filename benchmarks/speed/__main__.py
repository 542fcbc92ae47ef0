"""python -m benchmarks.speed [SECTION...] [--workload NAME]... [--runs N] [--data DIR]

The candidates' runs are interleaved. Needs Linux, JDK 25, Maven and, for Quix Streams, Python 3.14.
Peers are installed in the user's cache directory.
"""

import argparse
import platform
from pathlib import Path

from benchmarks.speed import commands, in_memory, single_record, through_kafka
from benchmarks.speed.workloads import build_workloads
from tests.support.data import DATA_DIRECTORY

SECTIONS = {"kafka": through_kafka, "memory": in_memory, "python": single_record, "command": commands}

parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
parser.add_argument("--workload", action="append", choices=list(build_workloads(DATA_DIRECTORY)))
parser.add_argument("--runs", type=int, default=3)
parser.add_argument(
    "--only", default="", help="run only the candidates whose names match this regular expression"
)
parser.add_argument("--data", type=Path, default=DATA_DIRECTORY, help="the directory of public data sets")
options = parser.parse_args()
if unknown := set(options.sections) - set(SECTIONS):
    parser.error(f"SECTION must be one of {', '.join(SECTIONS)}; got {min(unknown)!r}")

selected_workloads = [
    workload
    for name, workload in build_workloads(options.data).items()
    if name in (options.workload or [name])
]
for workload in selected_workloads:
    if not workload.is_available:
        print(f"Skipping {workload.name}: {workload.source} does not exist")
print(f"Python {platform.python_version()} on {platform.platform()}")
for section in options.sections or SECTIONS:
    for comparison in SECTIONS[section].build_comparisons(
        [workload for workload in selected_workloads if workload.is_available]
    ):
        comparison.run_candidates(options.runs, options.only)
