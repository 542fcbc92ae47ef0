"""Joins records with their late labels, by id."""

from driftwake.pipeline.join.id_index import JoinConfig, JoinCounters, decode_join_counters
from driftwake.pipeline.join.label_join import JoinResult, LabelJoin
from driftwake.pipeline.join.reporting import describe_evictions

__all__ = [
    "JoinConfig",
    "JoinCounters",
    "JoinResult",
    "LabelJoin",
    "decode_join_counters",
    "describe_evictions",
]
