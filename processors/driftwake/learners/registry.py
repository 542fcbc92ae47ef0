"""The registered learners, and the parsing of their specs."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, get_args

import msgspec

from driftwake.core.errors import InputError
from driftwake.core.parameters import build_struct, get_choice, split_spec
from driftwake.core.registry import Registry
from driftwake.detectors import DETECTORS
from driftwake.kernels import State
from driftwake.learners.auto import Auto
from driftwake.learners.base import BaseLearner, Learner
from driftwake.learners.bayes.naive_bayes import NaiveBayes
from driftwake.learners.ensembles.blum import BlumTables
from driftwake.learners.ensembles.drift_retraining import DriftRetrainingClassifier
from driftwake.learners.ensembles.dwm import Dwm
from driftwake.learners.ensembles.wm import Wm
from driftwake.learners.external_predictions import ExternalPredictions
from driftwake.learners.python_learner import PythonLearner
from driftwake.learners.single_expert import SingleExpert
from driftwake.learners.trees.hoeffding_tree import HoeffdingTree

DEFAULT_LEARNERS = ("wm", "dwm", "eddm")

BASES = Registry[BaseLearner]("base learner", {"nb": NaiveBayes(), "tree": HoeffdingTree()})

LEARNERS = Registry[Learner](
    "learner",
    {
        **{name: SingleExpert(base) for name, base in BASES.items()},
        "wm": Wm(),
        "wm-blum": Wm(subsets=BlumTables()),
        "dwm": Dwm(),
        **{name: DriftRetrainingClassifier(detector=detector()) for name, detector in DETECTORS.items()},
        "auto": Auto(),
        "watched": ExternalPredictions(),
    },
)


@lru_cache(maxsize=1024)
def parse_learner(text: str) -> Learner:
    """Parse `name:parameter=value,...`. Each parameter is set on the learner or part that declares it.

    >>> parse_learner("eddm:base=nb,drift=0.8").detector.drift
    0.8
    """
    name, values = split_spec(text)
    learner = LEARNERS.get_entry(name)
    if "base" in values and name not in BASES and hasattr(learner, "base"):
        base = BASES.get_entry(values.pop("base").lower())
        if base is not BASES["nb"]:  # each learner's default is the Naive Bayes layout that suits it
            learner = msgspec.structs.replace(learner, base=base)
    parameters = {parameter.name: parameter for parameter in list_parameters(learner)}
    for parameter_name in values:
        get_choice(parameter_name, parameters, f"{name} parameter")
    return _apply_parameters(learner, values, text)


def parse_learners(texts: Iterable[str], *, allow_import_paths: bool = False) -> dict[str, Learner]:
    """Map each spec to its learner. A spec may be an import path only if `allow_import_paths`."""
    learners = {}
    for text in texts:
        if text in learners:
            raise InputError(f"the learner {text} is given twice")
        if "." not in text.partition(":")[0]:
            learners[text] = parse_learner(text)
        elif allow_import_paths:
            learners[text] = python_learner = PythonLearner(text)
            python_learner.create_classifier()  # reports an invalid spec before any record is read
        else:
            raise InputError(f"{text}: a learner named by import path runs only in evaluate and local trials")
    return learners


class ParameterInfo(NamedTuple):
    name: str
    default: Any
    help: str


def list_parameters(state: State) -> Iterator[ParameterInfo]:
    """Yield the parameters of a learner and its parts."""
    for field in msgspec.structs.fields(state):
        value = getattr(state, field.name)
        if field.name == "base" and type(state) is not SingleExpert:
            name = next((name for name, base in BASES.items() if type(base) is type(value)), "nb")
            description = f"The base learner, whose parameters then apply: {', '.join(BASES)}"
            yield ParameterInfo("base", name, description)
        if isinstance(value, State):
            yield from list_parameters(value)
        else:
            yield ParameterInfo(field.name, value, get_args(field.type)[1].description)


def _apply_parameters(state: Any, values: Mapping[str, str], spec: str) -> Any:
    fields = msgspec.structs.asdict(state)
    parts = {name: part for name, part in fields.items() if isinstance(part, State)}
    own_values = {name: values.get(name, value) for name, value in fields.items() if name not in parts}
    parts = {name: _apply_parameters(part, values, spec) for name, part in parts.items()}
    return msgspec.structs.replace(build_struct(type(state), own_values, spec), **parts)
