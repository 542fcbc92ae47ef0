"""The public Python interface. Every other module of driftwake may change between releases.

>>> from driftwake.api import Classifier, stream
>>> model, correct = Classifier("dwm", period=1), 0
>>> for features, label in stream("stagger"):
...     correct += model.predict_one(features) == label
...     model.learn_one(features, label)
>>> correct > 90
True
"""

from driftwake.api.classifier import Classifier, load
from driftwake.api.detector import Detector
from driftwake.api.evaluation import evaluate
from driftwake.api.experiments import trials
from driftwake.api.streams import Stream, stream
from driftwake.core.errors import DriftwakeError, InputError
from driftwake.records.layout import Layout

__all__ = [
    "Classifier",
    "Detector",
    "DriftwakeError",
    "InputError",
    "Layout",
    "Stream",
    "evaluate",
    "load",
    "stream",
    "trials",
]
