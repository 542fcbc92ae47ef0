"""Parses a scenario file into feeds. Each error names the file, the feed and the phase."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from driftwake.core.errors import InputError
from driftwake.core.parameters import build_struct, parse_spec, split_spec
from driftwake.streams.concept_schedule import ConceptSchedule, Phase
from driftwake.streams.generated_stream import GeneratedStream
from driftwake.streams.generators import GENERATORS, Generator, Hyperplane
from driftwake.streams.rate_schedule import RampRate, RateSchedule
from driftwake.streams.scenarios.phase import PhaseConfig, Rate

_MAX_FILE_BYTES = 1 << 20
_MAX_TABLES = 1000
_BALANCE_SAMPLE_SIZE = 5000
_MIN_CLASS_FRACTION = 0.01

Tables = list[dict[str, Any]] | dict[str, Any]


class ScenarioConfig(Struct):
    feed: Tables = []
    repeat: bool = False


class FeedConfig(Struct):
    stream: str = ""
    name: Annotated[str, Meta(min_length=1, max_length=200)] | None = None
    rate: Rate | None = None
    phase: Tables = []


def read_scenario(path: Path, seed: int) -> list[GeneratedStream]:
    with _prefix_errors(str(path)):
        config = build_struct(ScenarioConfig, _load_toml(path), "top level")
        tables = _list_tables(config.feed, "feed")
        if not tables:
            raise InputError("a scenario needs at least one [[feed]]")
        feeds: dict[str, GeneratedStream] = {}
        for index, table in enumerate(tables):
            location = f"feed {index + 1}" + (f" ({table['name']})" if "name" in table else "")
            feed = build_struct(FeedConfig, table, location)
            with _prefix_errors(location):
                generator_name = split_spec(feed.stream)[0]
                suffix = "" if len(tables) == 1 else f"/{generator_name}"
                name = feed.name or path.stem + suffix
                if name in feeds:
                    raise InputError(f"an earlier feed is also named {name!r}; give each its own name")
                feeds[name] = _build_feed(feed, name=name, seed=seed, feed_index=index, repeats=config.repeat)
        if len({feed.rate_schedule is None for feed in feeds.values()}) > 1:
            name = next(name for name, feed in feeds.items() if feed.rate_schedule is None)
            raise InputError(f"feed {name!r} has no rate, though another has; give all a rate, or none")
        return list(feeds.values())


def _load_toml(path: Path) -> dict[str, Any]:
    if (size := path.stat().st_size) > _MAX_FILE_BYTES:
        raise InputError(f"a scenario may have up to {_MAX_FILE_BYTES:,} bytes, not {size:,}")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except RecursionError:
        raise InputError("values are nested too deeply") from None


def _list_tables(tables: Tables, name: str) -> list[dict[str, Any]]:
    table_list = tables if isinstance(tables, list) else [tables]
    if len(table_list) > _MAX_TABLES:
        raise InputError(f"there may be up to {_MAX_TABLES:,} {name}s, not {len(table_list):,}")
    return table_list


def _build_feed(config: FeedConfig, **stream_fields: Any) -> GeneratedStream:
    if not config.stream:
        raise InputError(f"give a stream; choose from: {', '.join(GENERATORS)}")
    generator = parse_spec(config.stream, GENERATORS, "stream")
    create_stream = partial(GeneratedStream, generator=generator, **stream_fields)
    if not config.phase:
        rates = RateSchedule(((generator.length, RampRate(config.rate)),)) if config.rate else None
        schedule = ConceptSchedule.from_generator(generator)
        return create_stream(schedule=schedule, length=generator.length, rate_schedule=rates)
    # Hyperplane's period also sets how fast its weights move.
    for name in ("start", "width") if isinstance(generator, Hyperplane) else ("period", "start", "width"):
        if name in split_spec(config.stream)[1]:
            raise InputError(f"the phases say when concepts change, so leave {name} out of the stream")
    phases: list[Phase] = []
    segments = []
    for number, table in enumerate(_list_tables(config.phase, "phase"), 1):
        phase_config = build_struct(PhaseConfig, {"rate": config.rate} | table, f"phase {number}")
        with _prefix_errors(f"phase {number}"):
            phases.append(phase_config.build_phase(generator, phases[-1].concept if phases else 0))
            _check_balance(generator, phases[-1])
            if rate := phase_config.build_rate():
                segments.append((phases[-1].length, rate))
            if len(segments) not in (0, number):
                raise InputError("some phases have a rate and some have none; give the feed a rate")
    rates = RateSchedule(tuple(segments)) if segments else None
    length = sum(phase.length for phase in phases)
    return create_stream(schedule=ConceptSchedule(tuple(phases)), length=length, rate_schedule=rates)


def _check_balance(generator: Generator, phase: Phase) -> None:
    """`balance` uses rejection sampling, so each requested class must be frequent enough without it."""
    if phase.balance is None:
        return
    unbalanced = ConceptSchedule((Phase(phase.concept, 1, features=phase.features),))
    stream = GeneratedStream(name="", generator=generator, schedule=unbalanced, length=1)
    labels = stream.generate_holdout([0], _BALANCE_SAMPLE_SIZE).labels.codes
    for label, requested in ((1, phase.balance), (0, 1 - phase.balance)):
        if requested and (actual := (labels == label).mean()) < _MIN_CLASS_FRACTION:
            raise InputError(
                f"balance needs class {label} in at least {_MIN_CLASS_FRACTION:.0%} of unbalanced records, "
                f"and this concept and these features give {actual:.1%}"
            )


@contextmanager
def _prefix_errors(location: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{location}: {error}") from None
