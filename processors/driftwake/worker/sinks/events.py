"""Drift events, as messages for the group's events topic."""

from collections.abc import Mapping, Sequence

import msgspec

from driftwake.models.events import Event
from driftwake.worker.processor import OutputBatch


def build_event_output(topic: str, events: Sequence[tuple[Mapping[str, str | int], Event]]) -> OutputBatch:
    """Each event includes its triggering message's location, which identifies a duplicate after a crash."""
    values = [msgspec.json.encode(msgspec.to_builtins(event) | location) for location, event in events]
    return OutputBatch(topic, values, [event.key.encode() for _, event in events])
