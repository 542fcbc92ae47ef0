"""The snapshot format: `DWKM`, the format version, a CRC-32 of the body, and the body in MessagePack.

A snapshot holds only data, never code. Each buffer is stored as little-endian words, whose layout follows
from the learner's declarations and the vocabulary. Any change to a State's variables or to a default
parameter therefore needs a new format version and an entry in `migrations`.
"""

import struct
import zlib
from functools import partial
from typing import Annotated

import msgspec

from driftwake.core.errors import DriftwakeError, InputError
from driftwake.learners import parse_learner
from driftwake.learners.batch_learner import create_batch_learner
from driftwake.models.encoding.name_table import VocabularyData
from driftwake.models.encoding.usage_tracker import UsageData
from driftwake.models.model import BASELINES, SCORE, LearnerEntry, Model
from driftwake.models.snapshots.migrations import VERSION, read_buffer
from driftwake.records.layout import READING_VERSION
from driftwake.scoring.shift.state import ShiftColumn, ShiftState

_MAGIC = b"DWKM"
_HEADER = struct.Struct("<4sHI")


class SnapshotError(DriftwakeError):
    """Stored data is corrupt, or cannot be read by this release."""


class _SnapshotBody(msgspec.Struct, array_like=True):
    names: VocabularyData
    baselines: bytes
    learners: dict[str, tuple[bytes, bytes]]  # state and score, by learner spec
    shift: tuple[list[ShiftColumn], bytes]
    reading_version: Annotated[int, msgspec.Meta(ge=1, le=READING_VERSION)] = 1  # since format 3
    usage: UsageData | None = None  # since format 3


_encode_body, _decode_body = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(_SnapshotBody).decode


def dump_snapshot(model: Model) -> bytes:
    """Raise DriftwakeError if one of the learners cannot be saved."""
    learners = {
        name: (create_batch_learner(learner).serialize_state(state), score.to_bytes())
        for name, (learner, state, score) in model.learner_entries.items()
    }
    shift = model.shift.columns, model.shift.buffer.to_bytes()
    names, usage = model.vocabulary.names, model.vocabulary.usage
    usage_data = usage.dump_data() if usage else None
    body = _encode_body(
        _SnapshotBody(names, model.baselines.to_bytes(), learners, shift, model.reading_version, usage_data)
    )
    return _HEADER.pack(_MAGIC, VERSION, zlib.crc32(body)) + body


def load_snapshot(data: bytes) -> Model:
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        raise SnapshotError(f"this is not a driftwake model: it has no {_MAGIC.decode()} header")
    _, version, checksum = _HEADER.unpack_from(data)
    body = memoryview(data)[_HEADER.size :]
    if not 1 <= version <= VERSION:
        raise SnapshotError(
            f"the model has format {version}, and this release reads 1 to {VERSION}: upgrade driftwake"
        )
    if (actual := zlib.crc32(body)) != checksum:
        raise SnapshotError(f"the model is damaged: its checksum is {actual:08x}, expected {checksum:08x}")
    try:
        return _restore_model(_decode_body(body), version)
    except InputError as error:
        raise SnapshotError(f"the model holds a learner that this release lacks: {error}") from None
    except (ValueError, RecursionError) as error:
        raise SnapshotError(f"the model is damaged: {error}") from None


def _restore_model(body: _SnapshotBody, version: int) -> Model:
    sizes, read_state = body.names.get_sizes(), partial(read_buffer, version)
    baselines = read_state(BASELINES, sizes, body.baselines)
    model = Model(body.names, body.reading_version, body.usage)
    shift_columns, shift_data = body.shift
    model.baselines, model.shift = baselines, ShiftState(shift_columns, partial(read_state, data=shift_data))
    for name, (state_data, score_data) in body.learners.items():
        learner = parse_learner(name)
        state = create_batch_learner(learner).deserialize_state(state_data, sizes, read_state)
        model.learner_entries[name] = LearnerEntry(learner, state, read_state(SCORE, sizes, score_data))
    return model
