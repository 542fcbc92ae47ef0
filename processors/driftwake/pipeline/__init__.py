"""Join, encode, predict, learn and score. Shared by the worker, `evaluate` and the Python API."""

from driftwake.pipeline.config import PipelineConfig
from driftwake.pipeline.pipeline import Pipeline

__all__ = ["Pipeline", "PipelineConfig"]
