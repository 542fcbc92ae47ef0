"""Drift detectors, one per file.

To add one, subclass `DriftDetector` in a new file and list it in `DETECTORS`. Its name is then also a learner
(a `DriftRetrainingClassifier`) and an `api.Detector` name.
"""

from driftwake.core.registry import Registry
from driftwake.detectors.adwin import Adwin
from driftwake.detectors.base import DRIFT, STABLE, WARNING, DriftDetector
from driftwake.detectors.ddm import Ddm
from driftwake.detectors.eddm import Eddm
from driftwake.detectors.hddm_a import HddmA
from driftwake.detectors.page_hinkley import PageHinkley

DETECTORS = Registry[type[DriftDetector]](
    "detector",
    {"eddm": Eddm, "ddm": Ddm, "hddm-a": HddmA, "adwin": Adwin, "page-hinkley": PageHinkley},
)

__all__ = ["DETECTORS", "DRIFT", "STABLE", "WARNING", "DriftDetector"]
