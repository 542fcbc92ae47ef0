"""A base learner that is replaced when a drift detector signals.

Gama, Medas, Castillo and Rodrigues, "Learning with Drift Detection" (2004).
"""

from driftwake.detectors import DRIFT, STABLE, WARNING, DriftDetector
from driftwake.detectors.eddm import Eddm
from driftwake.kernels import declare_int
from driftwake.learners.base import EncodedRow, LearnResult
from driftwake.learners.single_expert import SingleExpert

ACTIVE, BACKGROUND = range(2)


class DriftRetrainingClassifier(SingleExpert, frozen=True):
    """A background expert trains from the start of a warning, and replaces the active one at a drift."""

    detector: DriftDetector = Eddm()

    experts = 2
    warned = declare_int()

    def learn_row(self, row: EncodedRow, label: int) -> LearnResult:
        level = self.detector.update_level(self.base.votes[ACTIVE] != label)
        signal = STABLE if level == WARNING and self.warned else level
        if level == DRIFT or (level == STABLE and self.warned):
            self.base.move_expert(BACKGROUND, ACTIVE if level == DRIFT else BACKGROUND)
        self.warned = level == WARNING
        self.base.train_experts(row, label, 1 + self.warned)
        replaced_count = int(level == DRIFT)
        return LearnResult(signal, self.count_first_expert() + replaced_count, replaced_count)
