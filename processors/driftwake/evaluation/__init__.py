"""Runs a pipeline over whole streams, with no broker."""

from driftwake.evaluation.runner import Evaluation

__all__ = ["Evaluation"]
