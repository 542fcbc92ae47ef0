"""Runs the producer of `driftwake produce`, with progress output, a lag warning and a graceful stop."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TimeElapsedColumn

from driftwake.core.errors import DriftwakeError, InputError
from driftwake.kafka.errors import ClusterError
from driftwake.kafka.publisher import Publisher
from driftwake.kafka.rate_limited_producer import RateLimitedProducer
from driftwake.streams.playback.keyed_streams import KeyedStream

_MAX_LAG_SECONDS = 1.0
_LOG_INTERVAL_SECONDS = 10.0
_FLUSH_TIMEOUT_SECONDS = 15.0


def publish_with_progress(
    publisher: Publisher, producer: RateLimitedProducer, streams: Sequence[KeyedStream], description: str
) -> None:
    """Publish `streams` until they end or Ctrl-C, then print the delivered count and `description`."""
    prefix = ""
    try:
        with _report_progress(publisher, producer, streams) as on_progress:
            producer.publish_streams(streams, on_progress)
    except KeyboardInterrupt:
        prefix = "Stopped. "
        with suppress(KeyboardInterrupt):
            publisher.flush(_FLUSH_TIMEOUT_SECONDS)
        if unconfirmed_count := publisher.sent_count - publisher.delivered_count:
            raise ClusterError(
                f"stopped, and the broker has not confirmed the last {unconfirmed_count:,} records"
            ) from None
    except DriftwakeError as error:
        if not publisher.sent_count:
            raise
        if isinstance(error, InputError):
            with suppress(ClusterError):
                publisher.flush()
        raise type(error)(f"{error} ({publisher.delivered_count:,} records were confirmed by then)") from None
    count, seconds = publisher.delivered_count, producer.elapsed_seconds
    throughput = f" in {seconds:.2f} s ({count / seconds:,.0f} a second)" if seconds else ""
    print(f"{prefix}Published {count:,} {description}{throughput}")


@contextmanager
def _report_progress(
    publisher: Publisher, producer: RateLimitedProducer, streams: Sequence[KeyedStream]
) -> Iterator[Callable[[], None]]:
    """Yield a callback that updates a progress bar, or logs a line periodically if stderr is not a TTY."""
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = BarColumn(), "{task.description}", TimeElapsedColumn()
    bar = Progress(
        *columns, console=console, transient=True, auto_refresh=False, disable=not console.is_terminal
    )
    lengths = [None if stream.label_delay else stream.length for stream in streams]  # labels add to the count
    task = bar.add_task("", total=None if None in lengths else sum(filter(None, lengths)))
    last_log_seconds, is_lagging = 0.0, False

    def update_progress() -> None:
        nonlocal last_log_seconds, is_lagging
        count, seconds, lag = publisher.delivered_count, producer.elapsed_seconds, producer.lag_seconds
        status = f"{count:,} records, {count / seconds:,.0f} a second"
        if lag > _MAX_LAG_SECONDS:
            status += f", {lag:.0f} s behind"
            if not is_lagging:
                console.print(f"Cannot keep up with the requested rate: {status}. No record is skipped.")
            is_lagging = True
        elif is_lagging and lag < _MAX_LAG_SECONDS / 10:
            console.print("Caught up.")
            is_lagging = False
        bar.update(task, completed=count, description=status, refresh=True)
        if not console.is_terminal and seconds > last_log_seconds + _LOG_INTERVAL_SECONDS:
            last_log_seconds = seconds
            console.print(status)

    with bar:
        yield update_progress
