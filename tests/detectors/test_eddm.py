import random

import numpy as np

from driftwake.detectors import DETECTORS, DRIFT, WARNING
from driftwake.detectors.runner import DetectorRunner

# The output of MOA 2024.07 for these errors. benchmarks/alerts_moa.py compares a million more.
MOA_DRIFTS = [
    309, 544, 823, 1098, 1299, 1708, 2102, 2392, 2572, 2688, 2794, 2890, 3021, 3287, 3441, 3554, 3918, 4012,
    4120, 4682, 4804, 4938, 7537, 7603, 7662,
]  # fmt: skip
MOA_RECORDS_IN_WARNING = 2007


def test_signals_match_moa():
    rng = random.Random(0)
    errors = [rng.random() < rate for rate in (0.1, 0.3, 0.05, 0.5) for _ in range(2500)]
    levels = DetectorRunner(DETECTORS["eddm"]()).update_many(errors)
    assert np.flatnonzero(levels == DRIFT).tolist() == MOA_DRIFTS
    assert np.count_nonzero(levels == WARNING) == MOA_RECORDS_IN_WARNING
