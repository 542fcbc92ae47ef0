"""Checks that EDDM signals at the same records as MOA's: `python -m benchmarks.alerts_moa`."""

import subprocess
import sys

import numpy as np
from numpy.typing import NDArray

from benchmarks.moa import SOURCE_DIRECTORY, fetch_classpath
from driftwake.detectors import DETECTORS, DRIFT, WARNING
from driftwake.detectors.runner import DetectorRunner


def run_moa_detector(detector: str, errors: NDArray[np.bool_]) -> NDArray[np.uint8]:
    command = ["java", "-cp", fetch_classpath(), str(SOURCE_DIRECTORY / "Detect.java"), detector]
    digits = (errors.astype(np.uint8) + ord("0")).tobytes()
    output = subprocess.run(command, input=digits, check=True, stdout=subprocess.PIPE).stdout
    return np.frombuffer(output, np.uint8) - ord("0")


def main() -> None:
    rng = np.random.default_rng(0)
    rates = np.repeat(rng.choice([0.005, 0.02, 0.1, 0.2, 0.4, 0.7], 1000), rng.integers(50, 2000, 1000))
    errors = rng.random(len(rates)) < rates
    levels = DetectorRunner(DETECTORS["eddm"]()).update_many(errors)
    moa_levels = run_moa_detector("EDDM", errors)
    mismatch_count = np.count_nonzero(levels != moa_levels)
    drift_count, warning_count = (np.count_nonzero(moa_levels == level) for level in (DRIFT, WARNING))
    print(f"{len(errors):,} records, {drift_count:,} drifts, {warning_count:,} in warning")
    print(f"{mismatch_count:,} levels differ")
    sys.exit(1 if mismatch_count else 0)


if __name__ == "__main__":
    main()
