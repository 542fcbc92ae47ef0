"""Injects seeded faults into a group, then compares it with `evaluate`: `python -m tests.faults`."""
