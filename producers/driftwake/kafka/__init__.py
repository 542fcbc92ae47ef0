"""Kafka clients: connection config, topic administration, producers, record batches and a local broker."""
