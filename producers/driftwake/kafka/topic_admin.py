"""Topic administration, and the translation of client exceptions to ClusterError."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicCollection
from confluent_kafka.admin import AdminClient, ClusterMetadata, ConfigResource, NewTopic, ResourceType

from driftwake.core.errors import InputError
from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import ClusterError

REQUEST_TIMEOUT_SECONDS = 30.0
# librdkafka's in-memory broker supports no admin request, and auto-creates each topic on first use.
_MOCK_CLUSTER_PREFIX = "mockCluster"


@dataclass(frozen=True)
class Topic:
    name: str
    partition_count: int
    id: str  # changes when the topic is deleted and recreated


def check_kafka_name(name: str, kind: str = "topic") -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) or name in (".", ".."):
        raise InputError(f"{name!r} cannot name a {kind}: use up to 249 letters, digits, '.', '_' and '-'")
    return name


class TopicAdmin:
    """Describes, creates and deletes topics. The constructor checks the connection and the login."""

    def __init__(self, connection: Connection) -> None:
        connection.check_login()
        self._config = connection.get_confluent_config()
        self.reconnect()
        with translate_kafka_errors("list the topics"):
            cluster_id = self.client.list_topics(timeout=REQUEST_TIMEOUT_SECONDS).cluster_id
        self.in_memory = (cluster_id or "").startswith(_MOCK_CLUSTER_PREFIX)
        if self.in_memory:
            self._config["allow.auto.create.topics"] = True
            self.reconnect()

    def reconnect(self) -> None:
        """Replace the admin client, which can cache a stale leader or coordinator after a broker restart."""
        self.client = AdminClient(self._config)

    def find_topic(self, name: str) -> Topic | None:
        check_kafka_name(name)
        with translate_kafka_errors(f"look up topic {name}", required_operation="Describe"):
            if self.in_memory:
                metadata = self.client.list_topics(name, REQUEST_TIMEOUT_SECONDS).topics[name]
                return Topic(name, len(metadata.partitions), "")
            request = self.client.describe_topics(
                TopicCollection([name]), request_timeout=REQUEST_TIMEOUT_SECONDS
            )
            with suppress_kafka_errors(KafkaError.UNKNOWN_TOPIC_OR_PART):
                description = request[name].result()
                return Topic(name, len(description.partitions), str(description.topic_id))
        return None

    def require_topic(self, name: str) -> Topic:
        if topic := self.find_topic(name):
            return topic
        raise ClusterError(f"topic {name} does not exist. Check its name, or run `driftwake produce`")

    def ensure_topic(
        self, name: str, partition_count: int = 1, config: Mapping[str, str] | None = None
    ) -> Topic:
        """Create the topic with the default replication factor. An existing topic is not modified."""
        if topic := self.find_topic(name):
            return topic
        new_topic = NewTopic(name, partition_count, config=dict(config or {}))
        summary = ", ".join([f"{partition_count} partitions", *map("=".join, (config or {}).items())])
        with (
            translate_kafka_errors(f"create topic {name} ({summary})", "Create"),
            suppress_kafka_errors(KafkaError.TOPIC_ALREADY_EXISTS),
        ):
            self.client.create_topics([new_topic], request_timeout=REQUEST_TIMEOUT_SECONDS)[name].result()
        self._wait_until(lambda: self.find_topic(name))
        return self.require_topic(name)

    def get_config(self, name: str) -> dict[str, str]:
        resource = ConfigResource(ResourceType.TOPIC, name)
        with translate_kafka_errors(f"read the settings of topic {name}", "DescribeConfigs"):
            requests = self.client.describe_configs([resource], request_timeout=REQUEST_TIMEOUT_SECONDS)
            return {key: entry.value for key, entry in requests[resource].result().items()}

    def list_topic_names(self) -> list[str]:
        with translate_kafka_errors("list the topics"):
            return list(self.client.list_topics(timeout=REQUEST_TIMEOUT_SECONDS).topics)

    def delete_topic(self, name: str) -> None:
        with translate_kafka_errors(f"delete topic {name}", required_operation="Delete"):
            self.client.delete_topics([name], request_timeout=REQUEST_TIMEOUT_SECONDS)[name].result()
        self._wait_until(lambda: not self.find_topic(name))

    @staticmethod
    def _wait_until(condition: Callable[[], object]) -> None:
        """Poll `condition`: a metadata change reaches the brokers after the controller has confirmed it."""
        deadline = time.monotonic() + REQUEST_TIMEOUT_SECONDS
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.05)


def wait_for_broker(client: Consumer | Producer, topic: str) -> ClusterMetadata:
    """Connect a new `client` to a broker. Until then, its other requests retry on a half-second timer.

    This takes two requests, because librdkafka closes the bootstrap connection after the first.
    """
    client.list_topics(topic, REQUEST_TIMEOUT_SECONDS)
    return client.list_topics(topic, REQUEST_TIMEOUT_SECONDS)


@contextmanager
def translate_kafka_errors(action: str, required_operation: str = "") -> Iterator[None]:
    """Convert a KafkaException to a ClusterError that names `action` and any missing ACL operation."""
    try:
        yield
    except KafkaException as exception:
        error = exception.args[0]
        is_unauthorized = required_operation and error.name().endswith("AUTHORIZATION_FAILED")
        cause = f"this user lacks the {required_operation} right on it" if is_unauthorized else error.str()
        raise ClusterError(f"cannot {action}: {cause}") from None


@contextmanager
def suppress_kafka_errors(code: int) -> Iterator[None]:
    try:
        yield
    except KafkaException as exception:
        if exception.args[0].code() != code:
            raise
