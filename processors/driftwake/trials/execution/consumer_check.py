"""Logs how to start a worker when none consumes the trials topic, and fails after a timeout."""

import logging
import shlex
import time
from contextlib import suppress

from confluent_kafka import KafkaException

from driftwake.kafka.errors import ClusterError
from driftwake.kafka.topic_admin import TopicAdmin

log = logging.getLogger(__name__)

_CHECK_INTERVAL_SECONDS = 3.0  # since the last reply or check


class ConsumerCheck:
    def __init__(self, topic_admin: TopicAdmin, address: str, topic: str, timeout_seconds: float) -> None:
        self._topic_admin, self._topic, self._timeout_seconds = topic_admin, topic, timeout_seconds
        self._worker_command = f"driftwake worker --kafka {shlex.quote(address)} --topic {topic}"
        self._has_warned = False
        self.reset_timeout()

    def reset_timeout(self) -> None:
        self._last_activity_time = self._last_check_time = time.monotonic()

    def check_consumers(self) -> None:
        if time.monotonic() - self._last_check_time < _CHECK_INTERVAL_SECONDS:
            return
        if self._has_consumers():
            self.reset_timeout()
            return
        self._last_check_time = time.monotonic()
        if self._last_check_time - self._last_activity_time > self._timeout_seconds:
            raise ClusterError(
                f"no worker consumed {self._topic} within {self._timeout_seconds:g} s (--wait-seconds). "
                f"Start one, then rerun to resume: {self._worker_command}"
            )
        if not self._has_warned:
            self._has_warned = True
            log.warning("Waiting for a worker. Start one or more with: %s", self._worker_command)

    def _has_consumers(self) -> bool:
        """Search all groups. If the cluster does not list them, only replies reset the timeout."""
        if self._topic_admin.in_memory:
            return False
        admin, members = self._topic_admin.client, []
        with suppress(KafkaException):
            if groups := admin.list_consumer_groups(request_timeout=5).result().valid:
                group_ids = [group.group_id for group in groups]
                for future in admin.describe_consumer_groups(group_ids, request_timeout=5).values():
                    with suppress(KafkaException):
                        members += future.result().members
        assignments = (member.assignment.topic_partitions for member in members if member.assignment)
        return any(partition.topic == self._topic for assignment in assignments for partition in assignment)
