"""Errors of Kafka clusters and of the local broker."""

from driftwake.core.errors import DriftwakeError


class ClusterError(DriftwakeError):
    """The cluster is unreachable, rejects a request, or has a missing or misconfigured topic."""


class BrokerUnavailableError(DriftwakeError):
    """Apache Kafka cannot run on this machine: Java is missing or too old, or the jars cannot be fetched."""
