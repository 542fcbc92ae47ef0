import os
import signal
from contextlib import suppress
from typing import Annotated

import typer

from driftwake.cli.options.metrics import MetricsPort
from driftwake.cli.options.source import SOURCE_HELP, Seed
lazy from driftwake.cli.demo.runner import run_demo
lazy from driftwake.learners import parse_learners
lazy from driftwake.streams import GeneratedStream, open_sources
lazy from driftwake.streams.playback.keyed_streams import PlaybackConfig

_DEMO_LEARNERS = ("wm", "dwm", "eddm", "auto")
_FEED_RATE = 200


def demo(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help=SOURCE_HELP)] = "tour",
    duration: Annotated[
        float | None, typer.Option(min=0.5, help="Seconds to run the feeds for. [default: until Ctrl-C]")
    ] = None,
    learner: Annotated[
        list[str] | None,
        typer.Option(metavar="L", help=f"Repeat for several. [default: {', '.join(_DEMO_LEARNERS)}]"),
    ] = None,
    rate: Annotated[
        float | None,
        typer.Option(help=f"Total records per second. [default: the scenario's, or {_FEED_RATE} per feed]"),
    ] = None,
    seed: Seed = 0,
    metrics_port: MetricsPort = None,
) -> None:
    """Watch learners follow drifting feeds: starts a broker, the feeds and a worker on this machine."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for name in [name for name in os.environ if name.startswith("DRIFTWAKE_")]:
        del os.environ[name]  # the demo's worker must not inherit options meant for the user's topics
    with suppress(KeyboardInterrupt):
        learners = list(parse_learners(learner or _DEMO_LEARNERS))
        streams = open_sources(source)
        if rate is None and not (isinstance(streams[0], GeneratedStream) and streams[0].rate_schedule):
            rate = _FEED_RATE * len(streams)
        run_demo(PlaybackConfig(seed=seed, rate=rate).open_streams(source), learners, metrics_port, duration)
