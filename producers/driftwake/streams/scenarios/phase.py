"""Converts one [[feed.phase]] table to a Phase and a rate."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from driftwake.core.errors import InputError
from driftwake.core.parameters import build_struct, get_choice
from driftwake.streams.concept_schedule import Balance, Phase
from driftwake.streams.generators.base import Generator, Noise
from driftwake.streams.generators.features import Feature, UniformFeature
from driftwake.streams.rate_schedule import BurstRate, RampRate

Rate = Annotated[float, Meta(ge=0.001, le=10**8)]
Duration = Annotated[float, Meta(ge=0.001, le=10**7)]
RecordCount = Annotated[int, Meta(ge=1, le=10**15)]


class PhaseConfig(Struct):
    concept: int | None = None
    records: RecordCount | None = None
    seconds: Duration | None = None
    gradual_records: RecordCount | None = None
    gradual_seconds: Duration | None = None
    noise: Noise | None = None
    balance: Balance | None = None
    features: dict[str, dict[str, Any]] = {}
    rate: Rate | None = None
    ramp_to: Rate | None = None
    burst_rate: Rate | None = None
    burst_seconds: Duration | None = None
    burst_every: Duration | None = None

    def __post_init__(self) -> None:
        if (self.records is None) == (self.seconds is None):
            raise ValueError("give either records or seconds")
        if self.gradual_records and self.gradual_seconds:
            raise ValueError("give either gradual_records or gradual_seconds")
        if any(burst := (self.burst_rate, self.burst_seconds, self.burst_every)) and not all(burst):
            raise ValueError("a burst needs burst_rate, burst_seconds and burst_every")
        if self.burst_seconds and self.burst_every and self.burst_seconds >= self.burst_every:
            raise ValueError(f"burst_seconds must be less than burst_every, not {self.burst_seconds:g}")
        if self.burst_rate and self.ramp_to:
            raise ValueError("give either ramp_to or a burst")
        for name in ("seconds", "gradual_seconds", "ramp_to", "burst_rate"):
            if getattr(self, name) and not self.rate:
                raise ValueError(f"{name} needs a rate, in this phase or in its feed")

    def build_rate(self) -> RampRate | BurstRate | None:
        if not self.rate:
            return None
        if self.burst_rate and self.burst_seconds and self.burst_every:
            return BurstRate(self.rate, self.burst_rate, self.burst_seconds, self.burst_every)
        final_rate = self.ramp_to or self.rate
        seconds = self.seconds or 2 * (self.records or 0) / (self.rate + final_rate)
        return RampRate(self.rate, (final_rate - self.rate) / seconds)

    def build_phase(self, generator: Generator, previous_concept: int) -> Phase:
        concept = previous_concept if self.concept is None else self.concept
        get_choice(str(concept), dict.fromkeys(map(str, range(generator.concept_count))), "concept")
        length = self.records or self._count_records(self.seconds)
        if length == 0:
            raise InputError(f"{self.seconds:g} seconds at this rate hold no record")
        width = self.gradual_records or self._count_records(self.gradual_seconds) or 1
        if not 0 < width <= length or (self.seconds and (self.gradual_seconds or 0) > self.seconds):
            raise InputError("a gradual change is the first part of its phase, and cannot be longer than it")
        defaults = generator.features
        features = {
            name: _override_feature(get_choice(name, defaults, "feature"), table, f"features.{name}")
            for name, table in self.features.items()
        }
        overrides = {name: feature for name, feature in features.items() if feature != defaults[name]}
        noise = generator.noise if self.noise is None else self.noise
        return Phase(concept, length, width, noise, self.balance, overrides)

    def _count_records(self, seconds: float | None) -> int:
        rate = self.build_rate()
        return round(rate.count_records(seconds)) if rate and seconds else 0


def _override_feature(default: Feature, table: dict[str, Any], location: str) -> Feature:
    if isinstance(default, UniformFeature):
        return build_struct(UniformFeature, {"low": default.low, "high": default.high} | table, location)
    weights = dict(zip(default.values, default.weights, strict=True))
    for value in table:
        get_choice(value, weights, f"value of {location}")
    fields = {"values": default.values, "weights": list((weights | table).values())}
    return build_struct(type(default), fields, location)
