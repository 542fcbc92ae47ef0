"""Naive Bayes, with one memory layout per access pattern."""
