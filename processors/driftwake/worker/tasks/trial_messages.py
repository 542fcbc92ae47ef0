"""The message formats of trials. Each trial has one key: a start message, followed by its records."""

import zlib
from importlib.metadata import version

import msgspec

from driftwake.core.errors import InputError
from driftwake.evaluation.trial import TrialConfig, TrialCounters
from driftwake.kafka.topic_admin import Topic, TopicAdmin

DEFAULT_TOPIC = "driftwake-trials"  # or this name followed by a hyphen and a suffix
DEFAULT_PARTITION_COUNT = 8
RELEASE = version("driftwake")

_START_PREFIX = b'{"trial":'
_PART_BYTES = 500_000
_TOPIC_CONFIG = {"retention.ms": str(24 * 60 * 60 * 1000)}


class _StartMessage(msgspec.Struct):
    trial: msgspec.Raw
    release: str


class TrialReply(msgspec.Struct):
    """One part of a finished trial's compressed counters, or an error. The field names are stored."""

    error: str = ""
    part: int = 0
    parts: int = 1
    data: bytes = b""


def is_trials_topic(topic: str) -> bool:
    return f"{topic}-".startswith(f"{DEFAULT_TOPIC}-")


def get_results_topic(topic: str) -> str:
    return f"{topic}.results"


def ensure_topics(
    topics: TopicAdmin, topic: str, partition_count: int = DEFAULT_PARTITION_COUNT
) -> tuple[Topic, Topic]:
    """Create the trials topic and its results topic. Both the command and the worker call it."""
    trials_topic = topics.ensure_topic(topic, partition_count, _TOPIC_CONFIG)
    return trials_topic, topics.ensure_topic(get_results_topic(topic), 1, _TOPIC_CONFIG)


def encode_start_message(config: TrialConfig) -> bytes:
    return msgspec.json.encode({"trial": config, "release": RELEASE})


def is_start_message(value: bytes | None) -> bool:
    return value is not None and value.startswith(_START_PREFIX)


def decode_start_message(value: bytes) -> TrialConfig:
    try:
        message = msgspec.json.decode(value, type=_StartMessage)
        if message.release != RELEASE:
            raise InputError(
                f"the worker runs driftwake {RELEASE}, and the trial needs {message.release[:40]}"
            )
        return msgspec.json.decode(message.trial, type=TrialConfig)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"invalid trial configuration: {error}") from None


def encode_success(counters: TrialCounters) -> list[bytes]:
    data = zlib.compress(counters.tobytes(), 1)
    parts = [data[start : start + _PART_BYTES] for start in range(0, len(data), _PART_BYTES)]
    return [
        msgspec.msgpack.encode(TrialReply("", index, len(parts), part)) for index, part in enumerate(parts)
    ]


def encode_failure(cause: str) -> list[bytes]:
    return [msgspec.msgpack.encode(TrialReply(cause[:1000]))]
