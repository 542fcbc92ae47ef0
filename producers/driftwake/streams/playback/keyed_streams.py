"""Prepares a source for publishing: its message keys, its length and each record's send time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from msgspec.structs import replace

from driftwake.core.errors import InputError
from driftwake.core.parameters import split_spec
from driftwake.records.batch import Batch
from driftwake.records.layout import Layout
from driftwake.serialization.row_kinds import mark_label_rows
from driftwake.streams.concept_schedule import ConceptSchedule
from driftwake.streams.generated_stream import GeneratedStream
from driftwake.streams.generators.base import Integers
from driftwake.streams.playback.label_delay import LabelDelay
from driftwake.streams.rate_schedule import Seconds
from driftwake.streams.sources import DataFile, Source, is_generator_name, open_sources

# A rate-limited concept lasts for several Prometheus scrapes and, at low rates, for enough records to learn.
_CONCEPT_SECONDS = 60
_MIN_CONCEPT_RECORDS = 1000
_MAX_CHUNK_RECORDS = 4096
_MAX_BUFFERED_CELLS = 2_000_000  # summed over one chunk of every stream

Scheduler = Callable[[Integers, Batch], Seconds]  # from record indexes and their batch to send times
Chunks = Iterator[tuple[Batch, Seconds | None]]


@dataclass(frozen=True)
class KeyedStream:
    """One stream with one message key. If `is_rate_limited`, chunks have send times from the start."""

    key: str | None
    length: int | None  # None if unbounded or unknown
    is_rate_limited: bool
    chunks: Chunks
    label_delay: LabelDelay | None = None


@dataclass(frozen=True, kw_only=True)
class PlaybackConfig:
    seed: int = 0
    count: int | None = None
    endless: bool = False
    trials: int | None = None
    key: str | None = None
    rate: float | None = None  # records per second, summed over all streams
    speed: float | None = None  # multiplies the rate of a scenario or of a file's timestamps
    flat_out: bool = False
    layout: Layout | None = None
    label_delay: int | None = None  # in records; None leaves each label in its record
    missing_labels: float = 0.0

    def __post_init__(self) -> None:
        for name, value in (("--rate", self.rate), ("--speed", self.speed)):
            if value is not None and not 0.001 <= value <= 1e9:
                raise InputError(f"{name} must be between 0.001 and 1e9, not {value:g}; or use --flat-out")
        if (self.rate is not None) + (self.speed is not None) + self.flat_out > 1:
            raise InputError("give only one of --rate, --speed and --flat-out")
        if self.endless and self.count:
            raise InputError("give either --endless or --count")

    def open_streams(self, spec: str) -> list[KeyedStream]:
        sources = open_sources(spec, seed=self.seed, count=self.count, layout=self.layout)
        keyed_sources = [pair for source in sources for pair in self._assign_keys(source, len(sources))]
        stream_count = len(keyed_sources)
        max_feature_count = max(
            len(source.generator.features) if isinstance(source, GeneratedStream) else 1 for source in sources
        )
        max_size = _MAX_BUFFERED_CELLS // (stream_count * (max_feature_count + 5))
        size = min(max(max_size, 1), _MAX_CHUNK_RECORDS)
        streams = []
        for stream_index, (key, source) in enumerate(keyed_sources):
            scheduler = self._create_scheduler(source, stream_index, stream_count)
            if isinstance(source, GeneratedStream):
                if self.endless or (scheduler and source.repeats):
                    source = replace(source, length=None)
                if self.rate and source.length is None and is_generator_name(spec):
                    source = _scale_schedule(source, spec, self.rate / stream_count)
                batches = source.read_batches(size)
            else:
                batches = _loop_file(source, size) if self.endless else source.read_batches(size)
                batches = mark_label_rows(batches, source.layout)
                batches = chain(list(islice(batches, 1)), batches)  # an invalid file fails before publishing
            length = source.length if isinstance(source, GeneratedStream) else None
            chunks, delayer = _add_send_times(batches, scheduler), self._create_label_delay(key, source)
            streams.append(KeyedStream(key, length, scheduler is not None, chunks, delayer))
        return streams

    def _create_label_delay(self, key: str | None, source: Source) -> LabelDelay | None:
        if self.label_delay is None and not self.missing_labels:
            return None
        seed = source.seed if isinstance(source, GeneratedStream) else self.seed
        return LabelDelay(self.label_delay, self.missing_labels, seed, key or source.name)

    def _assign_keys(self, source: Source, source_count: int) -> list[tuple[str | None, Source]]:
        """Return `source` with its key, or one reseeded copy with its own key per trial."""
        has_key_field = self.layout and self.layout.model_field
        if has_key_field and (self.key is not None or isinstance(source, GeneratedStream)):
            raise InputError("--key-field needs a data file, and cannot be combined with --key")
        if self.key == "":
            if self.trials or source_count > 1:
                raise InputError("several streams need keys, or they would train one model; omit --key ''")
            return [(None, source)]
        key = self.key or source.name
        if self.key and source_count > 1:
            key += f"/{source.name}"
        if not self.trials:
            return [(key, source)]
        if not isinstance(source, GeneratedStream):
            raise InputError(f"--trials needs a generator or scenario: {source.path} is the same every time")
        return [(f"{key}#{index}", source.reseed_for_trial(index)) for index in range(self.trials)]

    def _create_scheduler(self, source: Source, stream_index: int, stream_count: int) -> Scheduler | None:
        """Return None if `source` has no rate limit."""
        speed = self.speed or 1.0
        if rate := self.rate:
            return lambda indexes, _: (indexes * stream_count + stream_index) / rate
        if isinstance(source, GeneratedStream) and (rates := source.rate_schedule) and not self.flat_out:
            return lambda indexes, _: rates.compute_send_times(indexes) / speed
        if not self.speed:
            return None
        if isinstance(source, GeneratedStream) or not (self.layout and self.layout.time):
            raise InputError("--speed needs a scenario with rates, or a data file and --time-field")
        if self.endless:
            raise InputError("a file's timestamps can be replayed only once; with --endless, give --rate")
        return _EventTimeScheduler(speed)


class _EventTimeScheduler:
    """Replays the records' timestamps. An out-of-order record is sent directly after its predecessor."""

    def __init__(self, speed: float) -> None:
        self._speed = speed
        self._origin_ms: int | None = None
        self._max_elapsed_ms = 0

    def __call__(self, indexes: Integers, batch: Batch) -> Seconds:
        assert batch.times is not None
        if self._origin_ms is None:
            self._origin_ms = int(batch.times[0])
        elapsed_ms = np.maximum.accumulate(np.maximum(batch.times - self._origin_ms, self._max_elapsed_ms))
        self._max_elapsed_ms = int(elapsed_ms[-1])
        return elapsed_ms / 1000 / self._speed


def _scale_schedule(stream: GeneratedStream, spec: str, rate: float) -> GeneratedStream:
    """Scale the concept schedule of `stream` to `rate`, unless `spec` sets the schedule."""
    if split_spec(spec)[1].keys() & {"period", "start", "width"}:
        return stream
    default = stream.generator
    period = max(round(rate * _CONCEPT_SECONDS), min(default.period, _MIN_CONCEPT_RECORDS))
    width = default.width * period // default.period if default.width > 1 else 1
    generator = replace(default, period=period, start=default.start * period // default.period, width=width)
    return replace(stream, generator=generator, schedule=ConceptSchedule.from_generator(generator))


def _loop_file(file: DataFile, size: int) -> Iterator[Batch]:
    if not file.path.is_file():
        raise InputError(f"{file.name} can be read only once, so it cannot be --endless")
    while first_batch := next(batches := file.read_batches(size), None):
        yield from chain([first_batch], batches)


def _add_send_times(batches: Iterator[Batch], scheduler: Scheduler | None) -> Chunks:
    start = 0
    for batch in batches:
        yield batch, scheduler(np.arange(start, start + len(batch)), batch) if scheduler else None
        start += len(batch)
