"""`driftwake demo`: runs a broker, a producer and a worker locally, and displays the worker's metrics."""
