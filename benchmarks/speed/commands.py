"""Times complete processes on a file: `evaluate`, and MOA's command line (one learner per run)."""

import csv
import json
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks import moa
from benchmarks.processes import ENVIRONMENT
from benchmarks.speed.comparison import Comparison, Measurement, SpeedRatio
from benchmarks.speed.peers import MOA_LEARNERS
from driftwake.learners import DEFAULT_LEARNERS
from tests.support.command import DRIFTWAKE


def time_command(command):
    start_time = time.perf_counter()
    output = subprocess.run(command, check=True, capture_output=True, text=True, env=ENVIRONMENT).stdout
    return time.perf_counter() - start_time, output


def measure_driftwake(learners, workload):
    options = [f"--learner={learner}" for learner in learners]
    seconds, output = time_command([*DRIFTWAKE, "evaluate", workload.arff_path, "--json", *options])
    return Measurement(workload.record_count / seconds, json.loads(output)[-1]["accuracy"])


def measure_moa(learners, workload):
    total_seconds = 0
    for learner in learners:
        with tempfile.TemporaryDirectory() as directory:
            curve_path = Path(directory, "curve.csv")
            task = (
                f"EvaluatePrequential -l ({MOA_LEARNERS[learner]}) "
                f"-s (ArffFileStream -f {workload.arff_path}) "
                f"-e BasicClassificationPerformanceEvaluator -d {curve_path} "
                f"-f {workload.record_count} -q {workload.record_count}"
            )
            total_seconds += time_command(
                ["java", "-XX:+UseSerialGC", "-cp", moa.fetch_classpath(), "moa.DoTask", task, "-S"]
            )[0]
            *_, last_row = csv.DictReader(curve_path.read_text().splitlines())
    return Measurement(
        workload.record_count / total_seconds, float(last_row["classifications correct (percent)"]) / 100
    )


def build_comparisons(workloads):
    learner_sets = {" + ".join(learners): learners for learners in (DEFAULT_LEARNERS, ["dwm"], ["eddm"])}
    for workload in workloads:
        if workload.has_targets:
            measure_driftwake(DEFAULT_LEARNERS, workload)  # compiles the kernels if they are not cached
            systems = {"driftwake": measure_driftwake, "MOA": measure_moa}
            yield Comparison(
                f"Command line, {workload.record_count:,} rows of ARFF: {workload.name}",
                {
                    f"{system} {name}": partial(measure, learners, workload)
                    for name, learners in learner_sets.items()
                    for system, measure in systems.items()
                },
                [SpeedRatio(f"driftwake {name}", f"MOA {name}", 3) for name in learner_sets],
            )
