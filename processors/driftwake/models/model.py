"""The state that is learned under one key."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from driftwake.kernels import Buffer
from driftwake.learners import Learner
from driftwake.learners.batch_learner import create_batch_learner
from driftwake.models.encoding.usage_tracker import UsageData
from driftwake.models.encoding.vocabulary import Vocabulary, VocabularyData
from driftwake.records.layout import READING_VERSION
from driftwake.records.reading_rules import READING_RULES
from driftwake.scoring.scores import Baselines, Score
from driftwake.scoring.shift.state import ShiftState

BASELINES, SCORE = Baselines(), Score()


class LearnerEntry(NamedTuple):
    learner: Learner
    state: Buffer
    score: Buffer


class Model:
    """Several learners that share one vocabulary. `learner_entries` is keyed by the user's learner specs."""

    __slots__ = ("baselines", "learner_entries", "reading_version", "shift", "vocabulary")

    def __init__(
        self,
        names: VocabularyData | None = None,
        reading_version: int = READING_VERSION,
        usage_data: UsageData | None = None,
    ) -> None:
        self.reading_version = reading_version  # selects the rules by which its training data was typed
        merges_classes = READING_RULES[reading_version].merges_class_spellings
        self.vocabulary = Vocabulary(names or VocabularyData(), usage_data, merges_classes)
        self.baselines = Buffer(BASELINES, self.vocabulary.names.get_sizes())
        self.shift = ShiftState()
        self.learner_entries: dict[str, LearnerEntry] = {}

    @property
    def classes(self) -> list[str]:
        return self.vocabulary.names.classes

    def add_learner(self, name: str, learner: Learner) -> None:
        """Add `learner` with an untrained state."""
        sizes = self.baselines.sizes
        state = create_batch_learner(learner).create_state(sizes)
        self.learner_entries[name] = LearnerEntry(learner, state, Buffer(SCORE, sizes))

    def resize_buffers(self) -> None:
        """Grow every buffer to the current size of the vocabulary."""
        sizes = self.vocabulary.names.get_sizes()
        for buffer in self.iterate_buffers():
            buffer.ensure_capacity(sizes)

    def iterate_buffers(self) -> Iterator[Buffer]:
        """Yield the buffers whose size depends on the vocabulary."""
        yield self.baselines
        for entry in self.learner_entries.values():
            yield from (entry.state, entry.score)

    def compute_digest(self, name: str) -> str | None:
        """Return a hash of the vocabulary and the state of the learner `name`, or None if it has none."""
        names, entry = self.vocabulary.names, self.learner_entries[name]
        prefix = msgspec.json.encode([names.numeric, names.nominal, names.values, names.classes])
        return create_batch_learner(entry.learner).compute_digest(entry.state, prefix)
