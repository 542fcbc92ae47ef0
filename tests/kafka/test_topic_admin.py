import pytest

from driftwake.core.errors import InputError
from driftwake.kafka.connection import Connection
from driftwake.kafka.errors import ClusterError
from driftwake.kafka.local.broker import MemoryBroker
from driftwake.kafka.topic_admin import TopicAdmin


def test_ensure_topic_is_idempotent_and_recreated_topic_has_new_id(kafka, topic):
    admin = TopicAdmin(Connection.parse(kafka))
    with pytest.raises(ClusterError, match=f"topic {topic} does not exist"):
        admin.require_topic(topic)
    original = admin.ensure_topic(topic, 3, {"cleanup.policy": "compact"})
    assert admin.ensure_topic(topic, 5) == original
    assert (original.partition_count, admin.get_config(topic)["cleanup.policy"]) == (3, "compact")
    admin.delete_topic(topic)
    assert admin.ensure_topic(topic, 3).id != original.id


def test_invalid_topic_name_or_config_error_names_cause(kafka, topic):
    admin = TopicAdmin(Connection.parse(kafka))
    with pytest.raises(InputError, match="cannot name a topic"):
        admin.ensure_topic("no spaces")
    with pytest.raises(ClusterError, match=f"cannot create topic {topic}.*cleanup.policy"):
        admin.ensure_topic(topic, 1, {"cleanup.policy": "never"})


def test_in_memory_broker_auto_creates_topics():
    with MemoryBroker() as broker:
        admin = TopicAdmin(Connection.parse(broker.address))
        assert admin.in_memory
        assert admin.ensure_topic("any").partition_count == 4
