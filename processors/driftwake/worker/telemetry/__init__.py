"""Prometheus metrics of a worker."""

from driftwake.worker.telemetry.recorder import MetricsRecorder

__all__ = ["MetricsRecorder"]
