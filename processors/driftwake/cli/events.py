"""Prints drift events, one line each."""

from collections.abc import Sequence

from driftwake.cli.summaries import format_cell
from driftwake.models.events import DriftAlert, Event

_MAX_EVENTS = 20
_MAX_NAMES = 5


def print_events(events: Sequence[Event]) -> None:
    if events:
        print()
    for event in events[:_MAX_EVENTS]:
        print(f"{format_cell(event.key)}, record {event.record:,}: {format_cell(_describe_event(event))}")
    if len(events) > _MAX_EVENTS:
        print(f"{len(events) - _MAX_EVENTS:,} more events; --events FILE writes them all.")


def _describe_event(event: Event) -> str:
    if isinstance(event, DriftAlert):
        recalls = event.worst_class.recall_before, event.worst_class.recall_after
        before, after = ("undefined" if recall is None else f"{recall:.0%}" for recall in recalls)
        return (
            f"{event.learner}'s error went from {event.error_before:.1%} to {event.error_after:.1%} "
            f"at {event.began_record:,}; recall of {event.worst_class.name} from {before} to {after}"
        )
    names = [*event.features, *(f"{learner}'s predictions" for learner in event.predictions)]
    suffix = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
    return f"shift in {', '.join(names[:_MAX_NAMES])}{suffix}"
