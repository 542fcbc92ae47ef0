"""Runs trials locally or through Kafka, and logs the finished ones."""
