"""Merges the source partitions by event time into one repartition topic."""
