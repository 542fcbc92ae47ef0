import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from driftwake.cli.options.kafka import LOCAL_PORT
lazy from driftwake.kafka.local.broker import LocalBroker


def broker(
    port: Annotated[int, typer.Option(min=0, max=65535, help="Port to listen on; 0 for any.")] = LOCAL_PORT,
    data: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="Data directory. If unset, topics are temporary."),
    ] = None,
) -> None:
    """Run a single-node Apache Kafka on this machine. Needs Java 25 or later."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting Apache Kafka (the first start downloads 45 MB)...", file=sys.stderr)
    with suppress(KeyboardInterrupt), LocalBroker(port, data) as local_broker:
        print(local_broker.address, flush=True)
        print("Ready. Ctrl-C stops it.", file=sys.stderr)
        local_broker.wait()
        raise local_broker.create_failure_error()
