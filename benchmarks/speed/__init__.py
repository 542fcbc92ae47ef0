"""Compares the throughput of driftwake and its peers on the same records, broker and cores."""
