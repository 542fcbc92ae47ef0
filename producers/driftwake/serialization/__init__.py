"""Converts between message bytes and columns. No other package parses message values."""
