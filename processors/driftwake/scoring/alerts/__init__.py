"""Detects lasting rises in a learner's error rate."""
