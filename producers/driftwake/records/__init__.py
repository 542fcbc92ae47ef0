"""Columnar batches of messages and records, and the rules that assign roles and types to fields."""
