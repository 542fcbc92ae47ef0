"""The `Processor` that runs trials. A trial is discarded once its reply is sent."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from driftwake.core.errors import DriftwakeError, InputError
from driftwake.evaluation.trial import Trial
from driftwake.records.dictionary_encoding import find_distinct_items
from driftwake.records.messages import Messages
from driftwake.serialization.decoder import Decoder, DecodeResult
from driftwake.worker.listener import ProcessorListener
from driftwake.worker.processor import OutputBatch
from driftwake.worker.status import ProcessorStatus
from driftwake.worker.tasks import trial_messages

log = logging.getLogger(__name__)

# A command sends one trial at a time, so further trials belong to other commands or were abandoned.
MAX_RUNNING_TRIALS = 64

_KEY_PREFIX = "trial/"


class _KeyRun(NamedTuple):
    """Consecutive messages of one key."""

    key: bytes
    start_message: bytes | None
    chunks: list[DecodeResult]
    offset: int  # of the last message


@dataclass
class _RunningTrial:
    start_message: bytes
    trial: Trial
    offset: int = 0


class TrialProcessor:
    """An invalid trial gets an error reply, and affects neither other trials nor the worker."""

    def __init__(self, topic: str, partition: int = 0, listener: ProcessorListener | None = None) -> None:
        self._partition, self._listener = partition, listener or ProcessorListener()
        self._results_topic = trial_messages.get_results_topic(topic)
        self._decoder = Decoder()
        self._running: dict[bytes, _RunningTrial] = {}
        self._saved_keys: set[bytes] = set()
        self._changed_keys: set[bytes] = set()

    def restore_entries(self, entries: Mapping[str, bytes]) -> None:
        for name, entry in entries.items():
            key = bytes.fromhex(name.removeprefix(_KEY_PREFIX))
            self._saved_keys.add(key)
            start_message, offset, state = msgspec.msgpack.decode(entry)
            try:
                trial = Trial.from_state(trial_messages.decode_start_message(start_message), state)
                self._running[key] = _RunningTrial(start_message, trial, offset)
            except DriftwakeError as error:  # its next record gets an error reply, so it can be resent
                log.warning("Dropped the unfinished trial %r: %s", key, error)
                self._changed_keys.add(key)

    def decode_messages(self, messages: Messages) -> list[_KeyRun]:
        runs = []
        codes, keys = find_distinct_items(messages.keys)
        for start, stop in pairwise([*np.flatnonzero(np.diff(codes, prepend=-1)).tolist(), len(codes)]):
            key = keys[codes[start]]
            has_start_message = trial_messages.is_start_message(messages.values[start])
            chunks = list(self._decoder.decode_chunks(messages[start + has_start_message : stop]))
            start_message = messages.values[start] if has_start_message else None
            runs.append(_KeyRun(key or b"", start_message, chunks, int(messages.offsets[stop - 1])))
        return runs

    def process_decoded(self, decoded: list[_KeyRun]) -> list[OutputBatch]:
        outputs = []
        for run in decoded:
            self._changed_keys.add(run.key)
            try:
                replies = self._process_run(run)
            except DriftwakeError as error:
                replies = trial_messages.encode_failure(str(error))
            if replies:
                ended = self._running.pop(run.key, None)
                finished = ended.trial if ended and ended.trial.is_done else None
                self._listener.on_trial_ended(self._partition, finished)
                outputs.append(OutputBatch(self._results_topic, replies, [run.key] * len(replies)))
            if len(self._running) > MAX_RUNNING_TRIALS:
                oldest_key = min(self._running, key=lambda key: self._running[key].offset)
                del self._running[oldest_key]
                self._changed_keys.add(oldest_key)
        return outputs

    def get_status(self) -> ProcessorStatus:
        trials = [running.trial for running in self._running.values()]
        return ProcessorStatus(trial_progress=[trial.record_count / trial.config.length for trial in trials])

    def drain_changes(self) -> dict[str, bytes | None]:
        """A trial that began and ended since the last checkpoint is never saved."""
        entries: dict[str, bytes | None] = {}
        for key in self._changed_keys:
            if running := self._running.get(key):
                fields = running.start_message, running.offset, running.trial.dump_state()
                entries[_KEY_PREFIX + key.hex()] = msgspec.msgpack.encode(fields)
            elif key in self._saved_keys:
                entries[_KEY_PREFIX + key.hex()] = None
        self._saved_keys, self._changed_keys = set(self._running), set()
        return entries

    def _process_run(self, run: _KeyRun) -> list[bytes]:
        if run.start_message:
            trial = Trial(trial_messages.decode_start_message(run.start_message))
            self._running[run.key] = _RunningTrial(run.start_message, trial)
        if not (running := self._running.get(run.key)):
            raise InputError("the worker has records of this trial, but not its start message")
        running.offset = run.offset
        for batch, _, rejections in run.chunks:
            if rejections:
                raise InputError(f"a record was rejected: {rejections[0].detail}")
            running.trial.process_batch(batch)
        return trial_messages.encode_success(running.trial.counters) if running.trial.is_done else []
