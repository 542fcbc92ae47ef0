"""What a worker writes to Kafka besides checkpoints: predictions, drift events and dead letters."""
