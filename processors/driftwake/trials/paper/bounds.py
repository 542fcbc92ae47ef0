"""The paper's three bounds on weights, and the weights that the kernels produce."""

import math
from typing import Any, NamedTuple

import numpy as np

from driftwake.kernels import Floats, Ints
from driftwake.learners import Learner
from driftwake.learners.ensembles.dwm import Dwm
from driftwake.learners.ensembles.wm import Wm
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.records.batch import Batch


def compute_min_weight_fraction(beta: float, mistake_count: Any) -> Any:
    """Theorem 1: the minimum remaining fraction of total weight after `mistake_count` steps with an error.

    >>> compute_min_weight_fraction(0.5, 3)
    0.125
    """
    return beta**mistake_count


def compute_max_weight_fraction(beta: float, mistake_count: Any, expert_count: int) -> Any:
    """Theorem 3: the maximum remaining fraction of total weight, if the initial weights are equal.

    >>> compute_max_weight_fraction(0.5, 2, expert_count=4)
    0.8125
    """
    return (expert_count - 1 + beta**mistake_count) / expert_count


def count_penalties_to_removal(beta: float, theta: float, weight: float = 1.0) -> int:
    """Theorem 2: the fewest penalties that take `weight` below `theta`. The paper reverses the inequality.

    >>> count_penalties_to_removal(0.5, 0.01)
    7
    """
    lower_estimate = max(0, math.floor(math.log(theta / weight) / math.log(beta)))
    return next(count for count in range(lower_estimate, lower_estimate + 3) if weight * beta**count < theta)


class _UnscaledWm(Wm, frozen=True):
    """Theorems 1 and 3 are about weights that are never rescaled."""

    def rescale_weights(self) -> None:
        pass


class WeightFractions(NamedTuple):
    expert_count: int
    remaining: Floats  # of the total weight: initially, and after each step in which some expert erred


def observe_weight_fractions(batch: Batch, beta: float) -> WeightFractions:
    """Run Weighted Majority with no rescaling or pruning. The first record must have every feature."""
    weights = [state["weights"].copy() for state in _iterate_states(_UnscaledWm(beta=beta, theta=0.0), batch)]
    has_error = np.append(True, np.diff(weights, axis=0).any(axis=1))
    expert_count = int(weights[0].sum())
    return WeightFractions(expert_count, np.sum(weights, axis=1)[has_error] / expert_count)


class ExpertLifetime(NamedTuple):
    weights: Floats  # when added, and after each update that the expert survived
    is_removed: bool


def observe_expert_lifetimes(batch: Batch, dwm: Dwm) -> list[ExpertLifetime]:
    """Return the lifetime of every DWM expert but the first, which is not added by a weight update."""
    weights: dict[int, list[float]] = {}  # by the expert's first record, derived from its record count
    starts: Ints = np.empty(0, np.int64)
    for record_count, state in enumerate(_iterate_states(dwm, batch), 1):
        if record_count % dwm.period == 0:
            learned_counts = state["base.class_counts"].sum(axis=0)[: state["expert_count"]]
            starts = record_count + 1 - learned_counts.astype(np.int64)
            for start, weight in zip(starts.tolist(), state["weights"].tolist(), strict=False):
                weights.setdefault(start, []).append(weight)
    weights.pop(1, None)
    return [ExpertLifetime(np.array(history), start not in starts) for start, history in weights.items()]


def _iterate_states(learner: Learner, batch: Batch) -> Any:
    """Yield the learner's variables after each record."""
    evaluator = PrequentialEvaluator({"": learner})
    for index in range(len(batch)):
        state = evaluator.learn_batch(batch[index : index + 1]).models[0].learner_entries[""].state
        yield {path.removeprefix("learner."): state[path] for path in state.layout.slots}
