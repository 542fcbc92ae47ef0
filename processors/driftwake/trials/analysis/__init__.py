"""Measures and statistics across trials."""
