"""Kernels that score predictions, and that detect changes in errors and in distributions."""
