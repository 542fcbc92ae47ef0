"""The Kafka worker. The exports are lazy, so importing one submodule loads neither Faust nor Numba."""

lazy from driftwake.worker.config import WorkerConfig
lazy from driftwake.worker.runner import run_worker

__all__ = ["WorkerConfig", "run_worker"]
