"""The records on which the candidates are timed."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.accuracy.peers import write_arff
from benchmarks.accuracy.streams import read_file
from driftwake.records.batch import Batch
from driftwake.streams import open_source


@dataclass
class Workload:
    name: str
    source: str | Path
    record_count: int  # held in memory; a file is repeated to this length
    message_count: int  # the topic repeats the records, to last longer than the JVM's warm-up
    key_count: int = 1
    has_targets: bool = False  # otherwise every target ratio is 1

    @property
    def is_available(self) -> bool:
        return isinstance(self.source, str) or self.source.exists()

    @cached_property
    def batch(self) -> Batch:
        if isinstance(self.source, str):
            return next(open_source(self.source, count=self.record_count).read_batches(self.record_count))
        (file_batch,) = read_file(self.source)
        return file_batch[np.arange(self.record_count) % len(file_batch)]

    @cached_property
    def arff_path(self) -> Path:
        return write_arff(self.batch)

    def get_target_ratio(self, ratio: float) -> float:
        return ratio if self.has_targets else 1


def build_workloads(data_directory: Path) -> dict[str, Workload]:
    workloads = [
        Workload("sea", "sea", 500_000, 24_000_000, has_targets=True),
        Workload("electricity", data_directory / "elecNormNew.arff", 500_000, 16_000_000, has_targets=True),
        Workload("wide", "hyperplane:dimensions=200", 20_000, 800_000),
        Workload("nominal", "stagger:period=10000", 480_000, 24_000_000),
        Workload("mixed", data_directory / "hypothyroid.arff", 100_000, 5_000_000),
        Workload("40-classes", data_directory / "outdoorStream.csv", 20_000, 5_000_000),
        # The record count is prime, so that the repetitions pair each key with different records.
        Workload("1000-keys", "sea", 499_979, 16_000_000, key_count=1_000),
        Workload("10000-keys", "sea", 499_979, 16_000_000, key_count=10_000),
    ]
    return {workload.name: workload for workload in workloads}
