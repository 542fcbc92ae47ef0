"""Expands an experiment into cases. A case is one stream, with its learners and its number of trials."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from driftwake.core.errors import InputError
from driftwake.core.parameters import split_spec
from driftwake.evaluation.sources import read_complete_records
from driftwake.evaluation.trial import TrialConfig, build_counters_dtype
from driftwake.evaluation.trial.config import MAX_LEARNERS
from driftwake.learners import DEFAULT_LEARNERS, parse_learners
from driftwake.pipeline.omitted_labels import infer_omitted_labels
from driftwake.records.batch import Batch
from driftwake.records.layout import Layout
from driftwake.streams import DataFile, GeneratedStream, Source, open_sources
from driftwake.streams.generated_stream import derive_trial_seed
from driftwake.streams.sources import is_generator_name

MAX_TRIALS = 100_000
_MAX_COUNTER_BYTES = 2 << 30
_BATCH_SIZE = 8192


class FileSource(Struct, frozen=True, forbid_unknown_fields=True):
    path: str
    sha256: str
    layout: Layout


class ExperimentCase(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Repeated trials on one stream. The field names are stored in manifests."""

    name: str
    trials: Annotated[int, Meta(ge=1, le=MAX_TRIALS)]
    config: TrialConfig = field(name="design")  # each trial's seed is derived from this one's
    file: FileSource | None = None

    def __post_init__(self) -> None:
        if (self.file is None) == (self.config.feed is None):
            raise ValueError("exactly one of file and design.feed must be set")
        if self.trials * build_counters_dtype(self.config).itemsize > _MAX_COUNTER_BYTES:
            raise ValueError("the curves would take over 2 GB; increase window or holdout_every")

    def get_trial_config(self, trial_index: int) -> TrialConfig:
        feed = self.config.feed and self.config.feed.reseed_for_trial(trial_index)
        return replace(self.config, feed=feed, seed=derive_trial_seed(self.config.seed, trial_index))

    def read_batches(self, config: TrialConfig) -> Iterator[Batch]:
        """Return the records of the trial that `config` describes."""
        if config.feed:
            return replace(config.feed, length=config.length).read_batches(_BATCH_SIZE)
        assert self.file
        source = DataFile(Path(self.file.path), self.file.layout, config.length)
        return infer_omitted_labels(source.name, read_complete_records(source, _BATCH_SIZE))


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """Every learner on every stream, `trials` times. In a parameter's value, `|` separates grid values."""

    streams: Sequence[str]
    learners: Sequence[str] = DEFAULT_LEARNERS
    trials: int = 30
    seed: int = 0
    count: int | None = None
    window: int | None = None
    holdout: int = 100
    holdout_every: int | None = None
    horizon: int | None = None
    label_delay: int = 0
    missing_labels: float = 0.0
    layout: Layout | None = None

    def build_cases(self) -> list[ExperimentCase]:
        learners = [learner for spec in _to_list(self.learners) for learner in expand_grid(spec)]
        parse_learners(learners, allow_import_paths=True)
        cases: dict[str, ExperimentCase] = {}
        for stream_spec in _to_list(self.streams):
            for spec in expand_grid(stream_spec) if is_generator_name(stream_spec) else [stream_spec]:
                sources = open_sources(spec, seed=self.seed, count=self.count, layout=self.layout)
                for source in sources:
                    # Two files, or two scenarios' feeds, may have the same name.
                    qualified_name = f"{spec}:feed={source.name}" if len(sources) > 1 else spec
                    name = qualified_name if source.name in cases else source.name
                    if name in cases:
                        raise InputError(f"the stream {spec} is given twice")
                    cases[name] = self._build_case(name, source, learners)
        if not cases:
            raise InputError("streams must name at least one stream")
        return list(cases.values())

    def _build_case(self, name: str, source: Source, learners: Sequence[str]) -> ExperimentCase:
        feed = source if isinstance(source, GeneratedStream) else None
        file = _build_file_source(source) if isinstance(source, DataFile) else None
        length = feed.length if feed else sum(map(len, read_complete_records(source, _BATCH_SIZE)))
        if not length:
            raise InputError(f"{name} {'is endless; give a count' if length is None else 'has no records'}")
        holdout_every = _round_up_step(length / 500) if self.holdout_every is None else self.holdout_every
        config = {
            "learners": learners,
            "feed": feed,
            "seed": self.seed,
            "length": length,
            "window": _round_up_step(length / 100) if self.window is None else self.window,
            "holdout": self.holdout if feed else 0,
            "holdout_every": holdout_every,
            "horizon": self.horizon,
            "label_delay": self.label_delay,
            "missing_labels": self.missing_labels,
        }
        # Trials on a file with no random input are identical, and would give a falsely narrow interval.
        trial_count = self.trials if feed or self.missing_labels else 1
        case = {"name": name, "trials": trial_count, "design": config, "file": file}
        try:  # converting checks the declared ranges, which the constructor does not
            return msgspec.convert(msgspec.to_builtins(case), ExperimentCase)
        except msgspec.ValidationError as error:
            raise InputError(f"{name}: {error}") from None


def expand_grid(spec: str) -> list[str]:
    """Return one spec for each combination of the `|`-separated values.

    >>> expand_grid("dwm:period=1|50,beta=0.5")
    ['dwm:period=1,beta=0.5', 'dwm:period=50,beta=0.5']
    """
    if "|" not in spec:
        return [spec]
    name = spec.partition(":")[0].strip()
    parameters = split_spec(spec)[1]
    axes = [[f"{key}={value.strip()}" for value in values.split("|")] for key, values in parameters.items()]
    if prod(map(len, axes)) > MAX_LEARNERS:
        raise InputError(f"{spec}: a grid may have at most {MAX_LEARNERS} combinations")
    return [f"{name}:{','.join(combination)}" for combination in product(*axes)]


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _build_file_source(source: DataFile) -> FileSource:
    if not source.path.is_file():
        raise InputError(f"{source.path}: trials read their data more than once, so it must be in a file")
    return FileSource(str(source.path.resolve()), hash_file(source.path), source.layout or Layout())


def _to_list(specs: Sequence[str]) -> list[str]:
    return [specs] if isinstance(specs, str) else [str(spec) for spec in specs]


def _round_up_step(minimum: float) -> int:
    """Return the first of 1, 2, 5, 10, 20... that is at least `minimum`."""
    return next(step for power in range(20) for base in (1, 2, 5) if (step := base * 10**power) >= minimum)
