"""The interface through which models, snapshots and the evaluator use a learner."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property, singledispatch
from typing import NamedTuple, Protocol

from driftwake.kernels import Buffer, Ints, Kernel, RowGroups, State
from driftwake.kernels.layout import Sizes
from driftwake.learners.base import Learner
from driftwake.learners.eviction import Eviction, apply_eviction
from driftwake.learners.prequential import REMOVED, LearnerArrays, Prequential
from driftwake.records.batch import Batch

type BufferReader = Callable[[State, Sizes, bytes], Buffer]


class ScheduledEviction(NamedTuple):
    """An eviction to apply after the model's rows before `RowGroups.order[end]` have been learned."""

    model_index: int
    end: int
    eviction: Eviction


class StateGroups(NamedTuple):
    """One learner's state in each model that has rows in a batch."""

    get_state: Callable[[int], Buffer]  # by model index; a list would cost Python time per model and batch
    handles: Ints  # `Buffer.handle` of each state
    rows: RowGroups
    evictions: Sequence[ScheduledEviction] = ()  # in row order within each model


class BatchLearner(Protocol):
    """A learning algorithm, with one state per model. The model grows the state with its vocabulary."""

    def create_state(self, sizes: Sizes) -> Buffer:
        """Return an untrained state for a vocabulary of `sizes`."""

    def serialize_state(self, state: Buffer) -> bytes:
        """Raise DriftwakeError if the learner cannot be saved."""

    def deserialize_state(self, data: bytes, sizes: Sizes, read_buffer: BufferReader) -> Buffer:
        """Raise ValueError if `data` is invalid. `read_buffer` migrates a buffer of an earlier format."""

    def compute_digest(self, state: Buffer, prefix: bytes) -> str | None:
        """Return a hash of `prefix` and the learned state, or None if the state cannot be hashed."""

    def predict_and_learn(self, batch: Batch, arrays: LearnerArrays, states: StateGroups) -> None:
        """Predict each row of each model in order, and learn it if it is labelled. Called once per batch.

        `arrays` holds the encoded form of `batch`, and receives the predictions.
        """


class CompiledLearner:
    """Runs a `Learner` kernel."""

    def __init__(self, learner: Learner) -> None:
        self._schema = Prequential(learner)

    @cached_property
    def _kernel(self) -> Kernel:
        return Kernel(self._schema)

    def create_state(self, sizes: Sizes) -> Buffer:
        return Buffer(self._schema, sizes)

    def serialize_state(self, state: Buffer) -> bytes:
        return state.to_bytes()

    def deserialize_state(self, data: bytes, sizes: Sizes, read_buffer: BufferReader) -> Buffer:
        return read_buffer(self._schema, sizes, data)

    def compute_digest(self, state: Buffer, prefix: bytes) -> str | None:
        digest = hashlib.sha256(prefix)
        for chunk in state.iterate_digest_chunks():
            digest.update(chunk)
        return digest.hexdigest()[:32]

    def predict_and_learn(self, batch: Batch, arrays: LearnerArrays, states: StateGroups) -> None:
        def grow_state(model_index: int, _: int) -> None:
            states.get_state(model_index).ensure_capacity()

        order, cursors, ends = states.rows
        for model_index, end, eviction in states.evictions:
            starts, cursors = cursors, cursors.copy()
            cursors[model_index] = end
            self._kernel(arrays, states.handles, RowGroups(order, starts, cursors), grow_state)
            arrays.changes[order[end - 1], REMOVED] += apply_eviction(states.get_state(model_index), eviction)
        self._kernel(arrays, states.handles, RowGroups(order, cursors, ends), grow_state)


@singledispatch
def create_batch_learner(learner: Learner) -> BatchLearner:
    """Return the implementation that is registered for the type of `learner`."""
    return CompiledLearner(learner)
