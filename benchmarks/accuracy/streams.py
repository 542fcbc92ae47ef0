"""The streams that learners are compared on. Each is a list of trials, and each trial is one batch."""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
from river import datasets
from river.datasets import synth

from driftwake.records.batch import Batch, DictionaryColumn
from driftwake.streams import derive_trial_seed, open_source

StreamLoaders = dict[str, Callable[[], list[Batch]]]

MAIN_FILES = ("elec.csv", "weather.csv", "outdoorStream.csv", "phishing.csv")
_OTHER_FILES = ("elecNormNew.arff", "hypothyroid.arff")
_MAX_BATCH_SIZE = 10**6


def get_file_loaders(directory: Path) -> StreamLoaders:
    return {name: partial(read_file, directory / name) for name in (*MAIN_FILES, *_OTHER_FILES)}


def load_streams(loaders: StreamLoaders) -> dict[str, list[Batch]]:
    return {name: load_trials() for name, load_trials in loaders.items()}


def generate_trials(source: str, trial_count: int, record_count: int | None = None) -> list[Batch]:
    streams = (
        open_source(source, seed=derive_trial_seed(0, trial), count=record_count)
        for trial in range(trial_count)
    )
    return [next(stream.read_batches(record_count or _MAX_BATCH_SIZE)) for stream in streams]


GENERATORS: StreamLoaders = {
    source: partial(generate_trials, source, trial_count)
    for source, trial_count in {"stagger": 30, "sea": 1, "hyperplane": 10, "sine1g": 30}.items()
}

# `auto` was not tuned on these. They only detect regressions.
HELD_OUT: StreamLoaders = {
    "Bananas": lambda: _convert_river_stream(datasets.Bananas()),
    "ImageSegments": lambda: _convert_river_stream(datasets.ImageSegments()),
    "Phishing (River)": lambda: _convert_river_stream(datasets.Phishing()),
    "Shuttle": lambda: _convert_river_stream(islice(datasets.Shuttle(), 20_000)),
    "Agrawal": lambda: _convert_river_stream(
        chain(*(synth.Agrawal(rule, seed=rule, perturbation=0.05).take(5000) for rule in (1, 3, 4, 6))),
        nominal=("elevel", "car", "zipcode"),
    ),
    "LED": lambda: _convert_river_stream(
        synth.LED(seed=1, noise_percentage=0.1, irrelevant_features=True).take(10_000), nominal=range(24)
    ),
    "RBF": lambda: _convert_river_stream(
        synth.RandomRBFDrift(1, 1, n_classes=5, n_features=10, change_speed=0.001).take(10_000)
    ),
    "Waveform": lambda: _convert_river_stream(synth.Waveform(seed=1, has_noise=True).take(10_000)),
}


def read_file(path: Path) -> list[Batch]:
    batches = list(open_source(str(path)).read_batches(_MAX_BATCH_SIZE))
    first = batches[0]

    def concatenate_columns(columns: Iterable[DictionaryColumn]) -> DictionaryColumn:
        return DictionaryColumn.from_values(chain.from_iterable(column.tolist() for column in columns))

    numeric = {name: np.concatenate([batch.numeric[name] for batch in batches]) for name in first.numeric}
    nominal = {name: concatenate_columns(batch.nominal[name] for batch in batches) for name in first.nominal}
    return [Batch(numeric, nominal, concatenate_columns(batch.labels for batch in batches))]


def _convert_river_stream(records: Iterable[tuple[dict, object]], nominal: Collection = ()) -> list[Batch]:
    features, labels = zip(*records, strict=True)
    table = pd.DataFrame(features)
    return [
        Batch(
            {str(name): table[name].to_numpy(float) for name in table if name not in nominal},
            {str(name): DictionaryColumn.from_values(map(str, table[name])) for name in nominal},
            DictionaryColumn.from_values(map(str, labels)),
        )
    ]
