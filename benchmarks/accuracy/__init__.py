"""Compares the accuracy of `auto` and `tree` with MOA's. Run `python -m benchmarks.accuracy --help`."""
