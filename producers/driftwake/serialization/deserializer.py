"""The interface between a message format and the Decoder."""

from typing import NamedTuple, Protocol

from driftwake.records.columns import ParsedColumn
from driftwake.records.messages import Messages
from driftwake.records.rejections import RowRejections


class ParsedColumns(NamedTuple):
    """Values have JSON's types: None, bool, int, float, str, list, and dict with str keys."""

    columns: list[ParsedColumn]  # named by field path; objects and arrays have columns too
    rejections: RowRejections  # `columns` may still have values in these rows
    message_count: int  # the rows are this many leading messages


class Deserializer(Protocol):
    """Parses the message values of one topic. A message's values never depend on other messages."""

    def deserialize_messages(
        self, messages: Messages, *, allow_partial: bool = False, all_fields: bool = False
    ) -> ParsedColumns:
        """Reject invalid messages individually. Raise only for other failures, such as a registry outage.

        With `allow_partial`, stop after one or more messages if that is needed to keep rows times fields
        near MAX_BATCH_CELLS. Unless `all_fields`, the fields that the topic's Layout ignores may be omitted.
        """

    def describe_wrong_format(self, value: bytes | None) -> str | None:
        """Return an error message if the rejected `value` appears to be in another format."""
