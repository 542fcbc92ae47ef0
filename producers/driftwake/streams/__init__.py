"""Record streams: generators, scenarios and files."""

from driftwake.streams.generated_stream import GeneratedStream, derive_trial_seed
from driftwake.streams.sources import DataFile, Source, open_source, open_sources

__all__ = ["DataFile", "GeneratedStream", "Source", "derive_trial_seed", "open_source", "open_sources"]
