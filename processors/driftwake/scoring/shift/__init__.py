"""Detects changes in the distributions of features and predictions, without labels."""
