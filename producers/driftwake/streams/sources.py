"""Resolves a SOURCE argument to streams of records."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from driftwake.core.errors import InputError
from driftwake.core.parameters import get_choice, parse_spec, require_integer
from driftwake.records.batch import Batch
from driftwake.records.layout import Layout
from driftwake.streams.concept_schedule import ConceptSchedule
from driftwake.streams.generated_stream import GeneratedStream
from driftwake.streams.generators import GENERATORS
from driftwake.streams.scenarios import BUILTIN_SCENARIOS
from driftwake.streams.scenarios.config import read_scenario
lazy from driftwake.streams.files.reader import read_file  # PyArrow is slow to import

_STDIN = "-"
_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip")


@dataclass(frozen=True)
class DataFile:
    path: Path
    layout: Layout | None = None
    count: int | None = None

    @property
    def name(self) -> str:
        if str(self.path) == _STDIN:
            return "stdin"
        is_compressed = self.path.suffix.lower() in _COMPRESSION_SUFFIXES
        return (self.path.with_suffix("") if is_compressed else self.path).stem

    def read_batches(self, size: int) -> Iterator[Batch]:
        for batch in read_file(self.path, self.layout, self.count):
            for start in range(0, len(batch), size):
                yield batch[start : start + size]


Source = GeneratedStream | DataFile


def open_sources(
    spec: str, *, seed: int = 0, count: int | None = None, layout: Layout | None = None
) -> list[Source]:
    """Return the stream that `spec` names, or every feed of a scenario. `count` limits each stream."""
    seed = require_integer("seed", seed, minimum=0)
    count = None if count is None else require_integer("count", count, minimum=0)
    scenario, _, feed_name = spec.partition(":feed=")
    path = BUILTIN_SCENARIOS.get(scenario.strip().lower(), Path(scenario))
    if is_generator_name(spec):
        feeds = [_open_generator(spec, seed)]
    elif path.suffix.lower() == ".toml" and path.is_file():
        feeds = read_scenario(path, seed)
        if feed_name:
            feeds = [get_choice(feed_name, {feed.name: feed for feed in feeds}, "feed")]
    elif spec == _STDIN or (spec and Path(spec).exists()):
        return [DataFile(Path(spec), layout, count)]
    else:
        choices = f"generator ({', '.join(GENERATORS)}) or scenario ({', '.join(BUILTIN_SCENARIOS)})"
        raise InputError(f"{spec}: no such file, {choices}")
    return [feed if count is None else replace(feed, length=count, repeats=False) for feed in feeds]


def open_source(
    spec: str, *, seed: int = 0, count: int | None = None, layout: Layout | None = None
) -> Source:
    """Return the stream that `spec` names. Raise InputError if it names several."""
    first, *others = sources = open_sources(spec, seed=seed, count=count, layout=layout)
    if others:
        names = ", ".join(source.name for source in sources)
        raise InputError(f"{spec} has several feeds ({names}); choose one, as in {spec}:feed={first.name}")
    return first


def is_generator_name(spec: str) -> bool:
    return spec.partition(":")[0].strip().lower() in GENERATORS


def _open_generator(spec: str, seed: int) -> GeneratedStream:
    generator = parse_spec(spec, GENERATORS, GENERATORS.kind)
    name = "".join(spec.split()).lower()
    schedule = ConceptSchedule.from_generator(generator)
    return GeneratedStream(
        name=name, generator=generator, schedule=schedule, length=generator.length, seed=seed, repeats=True
    )
