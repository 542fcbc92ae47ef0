"""Measures MOA's learners on the same records. Forests take minutes, so accuracies are cached."""

import hashlib
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from benchmarks.moa import CACHE_DIRECTORY, run_prequential
from driftwake.records.batch import Batch, DictionaryColumn

LABEL_DELAY = 100

PEERS = {
    "DWM": "meta.DynamicWeightedMajority",
    "DWM p=1": "meta.DynamicWeightedMajority -p 1",
    "EDDM": "drift.DriftDetectionMethodClassifier -l bayes.NaiveBayes -d EDDM",
    "ARF 10": "meta.AdaptiveRandomForest -s 10",
    "ARF 100": "meta.AdaptiveRandomForest -s 100",
    "SRP 100": "meta.StreamingRandomPatches -s 100",
    "TAC": "meta.TemporallyAugmentedClassifier",
    "TAC ARF 10": "meta.TemporallyAugmentedClassifier -l (meta.AdaptiveRandomForest -s 10)",
    "HoeffdingTree": "trees.HoeffdingTree",
}


def measure_accuracies(peer: str, files: list[Path]) -> tuple[float, float]:
    """Return the mean accuracy in percent over `files`, with a label delay of 0 and of LABEL_DELAY."""
    cache_paths = {file: file.with_suffix(f".{_hash_text(PEERS[peer])}.accuracy") for file in files}
    if missing := [file for file in files if not cache_paths[file].exists()]:
        for file, run in zip(missing, run_prequential(PEERS[peer], missing, (0, LABEL_DELAY)), strict=True):
            cache_paths[file].write_bytes(msgspec.json.encode(run.accuracy))
    immediate_accuracy, delayed_accuracy = 100 * np.mean(
        [msgspec.json.decode(path.read_bytes()) for path in cache_paths.values()], axis=0
    )
    return immediate_accuracy, delayed_accuracy


def measure_microseconds(peer: str, file: Path, run_count: int) -> float:
    """Return the CPU time per record of the fastest of `run_count` runs in one JVM."""
    return min(
        1e6 * run.cpu_seconds / run.record_count for run in run_prequential(PEERS[peer], [file] * run_count)
    )


def write_arff(batch: Batch) -> Path:
    """Write a file named by its hash. Values are listed by first occurrence, which decides MOA's ties."""
    header = ["@relation stream", *(f"@attribute n{index} numeric" for index in range(len(batch.numeric)))]
    columns = list(batch.numeric.values())
    for index, column in enumerate([*batch.nominal.values(), batch.labels]):
        encoded = DictionaryColumn.from_values(column.tolist())
        names = [f"v{code}" for code in range(max(len(encoded.names), 1))]
        header.append(f"@attribute c{index} {{{','.join(names)}}}")
        columns.append(pd.Categorical.from_codes(encoded.codes, names))
    rows = pd.DataFrame(dict(enumerate(columns))).to_csv(header=False, index=False, na_rep="?")
    text = "\n".join([*header, "@data", rows])
    path = CACHE_DIRECTORY / "accuracy" / f"{_hash_text(text)}.arff"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
