"""Figures, text tables and the HTML report."""
