"""The part of a model's symbol table that records when each feature and value was last learned.

Times count the model's labelled records. Only a model that nears a vocabulary limit tracks usage.
"""

from collections.abc import Iterable
from zlib import crc32

from driftwake.kernels import Ints, State, declare_int, declare_int_array, inline_helper

KINDS = ("numeric", "nominal", "values")  # lists of `VocabularyData`, and dimensions of learner arrays
NUMERIC, NOMINAL, VALUES = range(3)
LAST_USE, MAX_GAP = range(2)

CANDIDATE_COUNT = 4096
_TAG_BITS = 20  # of a 32-bit fingerprint; the other 12 select the slot
_TAG_MASK = (1 << _TAG_BITS) - 1


class Usage(State, frozen=True):
    """`candidates` is a direct-mapped cache of the names that a limit has rejected, as a time and a tag.

    A name is added past a limit only if it is found there, so unique ids never replace anything.
    """

    time = declare_int()  # of the next labelled record; 0 while usage is not tracked
    history = declare_int_array(len(KINDS), "history_capacity", 2)
    candidates = declare_int_array("candidate_count")

    def record_candidate(self, fingerprint: int) -> None:
        """`max` resolves a collision within one record in the same way for any order of columns."""
        slot = fingerprint >> _TAG_BITS
        if slot < len(self.candidates):
            entry = self.time << _TAG_BITS | fingerprint & _TAG_MASK
            self.candidates[slot] = max(self.candidates[slot], entry)


@inline_helper
def record_use(history: Ints, kind: int, index: int, time: int) -> None:
    history[kind, index, MAX_GAP] = max(history[kind, index, MAX_GAP], time - history[kind, index, LAST_USE])
    history[kind, index, LAST_USE] = time


@inline_helper
def find_candidate_time(candidates: Ints, fingerprint: int) -> int:
    """Return the time of the last rejection of `fingerprint`, or 0 if it is not cached."""
    entry = candidates[fingerprint >> _TAG_BITS] if len(candidates) else 0
    return entry >> _TAG_BITS if entry & _TAG_MASK == fingerprint & _TAG_MASK else 0


def compute_fingerprints(names: Iterable[str], seed: int = 0) -> list[int]:
    """Return hashes that are equal in every process. The `seed` of a value is its feature's fingerprint."""
    return [crc32(name.encode("utf-8", "surrogatepass"), seed) for name in names]
