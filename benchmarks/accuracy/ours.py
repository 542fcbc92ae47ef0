"""Measures driftwake's learners prequentially, with immediate or delayed labels."""

import time
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from driftwake.learners import Learner
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.records.batch import MISSING, Batch, DictionaryColumn


def score_predictions(
    learner: Learner, batch: Batch, delay: int = 0, *, is_delay_known: bool = True
) -> NDArray[np.bool_]:
    """Return whether each prediction was correct. A label is learned after `delay` more predictions.

    Unless `is_delay_known`, the learner receives a delay of 0 with each row.
    """
    evaluator, record_count = PrequentialEvaluator({"": learner}), len(batch)
    if delay == 0:
        result = evaluator.learn_batch(batch)
        return result.predictions[0] == result.labels
    # Each record has two rows: one to predict it, and a later one to learn it.
    order = np.argsort(np.concatenate([np.arange(record_count), np.arange(record_count) + delay + 0.5]))
    indexes, is_labelled = order % record_count, order >= record_count
    labels = DictionaryColumn(np.where(is_labelled, batch.labels.codes[indexes], MISSING), batch.labels.names)
    delays = np.where(is_labelled & is_delay_known, np.minimum(indexes, delay), 0)
    result = evaluator.learn_batch(replace(batch[indexes], labels=labels), delays=delays)
    return result.predictions[0, ~is_labelled] == result.labels[is_labelled]


def measure_accuracy(
    learner: Learner, trials: list[Batch], delay: int = 0, *, is_delay_known: bool = True
) -> float:
    """Return the mean accuracy over `trials`, in percent."""
    accuracies = [
        score_predictions(learner, batch, delay, is_delay_known=is_delay_known).mean() for batch in trials
    ]
    return 100 * float(np.mean(accuracies))


def measure_microseconds(learner: Learner, batch: Batch, run_count: int) -> float:
    """Return the CPU time per record of the fastest of `run_count` runs, each with a new model."""
    cpu_times = []
    for _ in range(run_count):
        start = time.process_time()
        score_predictions(learner, batch)
        cpu_times.append(time.process_time() - start)
    return 1e6 * min(cpu_times) / len(batch)
