"""Reports evictions, which lose training data."""

import logging
import math
import time

_LOG_INTERVAL_SECONDS = 60

log = logging.getLogger(__name__)


def describe_evictions(evicted_count: int) -> str:
    return (
        f"{evicted_count:,} records or early labels were evicted at --max-pending, and are not learned. "
        "Raise --max-pending, or shorten --label-wait."
    )


class EvictionLog:
    """Logs the first eviction at once, and then the running total at most once a minute."""

    def __init__(self) -> None:
        self.logged_count = 0
        self._next_log_time = -math.inf

    def log_evictions(self, evicted_count: int) -> None:
        if evicted_count > self.logged_count and (now := time.monotonic()) >= self._next_log_time:
            log.warning("So far, %s", describe_evictions(evicted_count))
            self.logged_count, self._next_log_time = evicted_count, now + _LOG_INTERVAL_SECONDS
