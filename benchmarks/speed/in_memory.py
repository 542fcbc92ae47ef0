"""Compares each learner with MOA's, prequentially, on records that are already in memory."""

import time
from functools import partial

import numpy as np

from benchmarks.moa import run_prequential
from benchmarks.speed.comparison import Comparison, Measurement, SpeedRatio
from benchmarks.speed.peers import MOA_LEARNERS
from driftwake.learners import parse_learners
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.streams.prefetching_reader import BATCH_SIZE

TARGET_RATIOS = {"nb": 4, "eddm": 4, "wm": 4, "tree": 4, "dwm": 15}


def measure_driftwake(learner, workload):
    """Like MOA, skip baselines, alerts and shift monitoring. The time includes feature encoding."""
    evaluator, batch, correct_count = PrequentialEvaluator(parse_learners([learner])), workload.batch, 0
    evaluator.compile_kernels()
    start_time = time.perf_counter()
    for start in range(0, len(batch), BATCH_SIZE):
        result = evaluator.learn_batch(batch[start : start + BATCH_SIZE])
        correct_count += np.count_nonzero(result.predictions[0] == result.labels)
    return Measurement(len(batch) / (time.perf_counter() - start_time), correct_count / len(batch))


def measure_moa(learner, workload):
    _, warm_run = run_prequential(MOA_LEARNERS[learner], [workload.arff_path] * 2)
    return Measurement(warm_run.record_count / warm_run.seconds, warm_run.accuracy[0])


def build_comparisons(workloads):
    for workload in workloads:
        if workload.key_count == 1:
            systems = {"driftwake": measure_driftwake, "MOA": measure_moa}
            yield Comparison(
                f"In memory: {workload.name}",
                {
                    f"{system} {name}": partial(measure, name, workload)
                    for name in TARGET_RATIOS
                    for system, measure in systems.items()
                },
                [
                    SpeedRatio(
                        f"driftwake {name}", f"MOA {name}", workload.get_target_ratio(TARGET_RATIOS[name])
                    )
                    for name in TARGET_RATIOS
                ],
            )
