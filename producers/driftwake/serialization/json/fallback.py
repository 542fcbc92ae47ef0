"""Parses any JSON message with msgspec, for the messages that the scanner does not match."""

import json
from codecs import BOM_UTF8

import msgspec

from driftwake.records.rejections import Reason, RecordRejectedError
from driftwake.serialization.flatten import TOO_DEEP_DETAIL, Record, require_value

_decode_json = msgspec.json.Decoder().decode


def parse_message(message: bytes | None) -> Record:
    """Raise RecordRejectedError unless `message` is one JSON object."""
    message = require_value(message).removeprefix(BOM_UTF8)
    try:
        try:
            record = _decode_json(message)
        except msgspec.DecodeError as error:
            # The json module writes NaN and Infinity, which strict JSON lacks, and accepts 1e999.
            has_non_finite = b"NaN" in message or b"Infinity" in message
            if not (has_non_finite or isinstance(error, msgspec.ValidationError)):
                raise
            record = json.loads(message.decode())
            msgspec.json.encode(record)  # raises on the lone surrogates that json accepts
    except RecursionError:
        raise RecordRejectedError(Reason.TOO_DEEP, TOO_DEEP_DETAIL) from None
    except ValueError as error:
        raise RecordRejectedError(Reason.NOT_JSON, str(error)[:200]) from None
    if type(record) is not dict:
        raise RecordRejectedError(Reason.NOT_AN_OBJECT, "expected a JSON object")
    return record
