"""Process-wide settings of a worker."""

import ctypes
import logging
import os
import platform
import sys

_M_ARENA_MAX = -8  # glibc's `mallopt` parameter


def configure_process() -> None:
    """Configure logging, the GIL and the allocator. Call it before any thread starts."""
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", force=True)
    logging.getLogger("driftwake").setLevel(logging.INFO)
    # Faust and aiokafka log each routine rebalance and retry as an error.
    library_level = logging.INFO if os.environ.get("DRIFTWAKE_DEBUG") else logging.CRITICAL
    for library in ("faust", "mode", "aiokafka", "asyncio", "driftwake.worker.runtime"):
        logging.getLogger(library).setLevel(library_level)
    # The step thread acquires the GIL about 50 times per batch, and by default would wait 5 ms each time.
    sys.setswitchinterval(0.00005)
    # By default each thread has its own arena, which retains its peak size: 80 MB more in total.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)
