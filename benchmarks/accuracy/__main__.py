"""Print the tables of docs/accuracy.md, as Markdown."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from scipy.stats import gmean

from benchmarks.accuracy import ours, peers, situations
from benchmarks.accuracy.ablation import ABLATIONS, AGEING_ABLATIONS
from benchmarks.accuracy.peers import LABEL_DELAY, PEERS, write_arff
from benchmarks.accuracy.recovery import RECURRING_SOURCES, measure_recovery
from benchmarks.accuracy.streams import (
    GENERATORS,
    HELD_OUT,
    MAIN_FILES,
    StreamLoaders,
    generate_trials,
    get_file_loaders,
    load_streams,
)
from benchmarks.tables import print_header, print_row
from driftwake.learners import Learner, parse_learner

app = typer.Typer(help=__doc__, add_completion=False)

DataDirectory = Annotated[
    Path,
    typer.Argument(metavar="DATA", help="The directory of public data files", exists=True, file_okay=False),
]

AUTO = parse_learner("auto")
FORESTS = ("ARF 100", "SRP 100")


@app.command()
def compare(data_directory: DataDirectory) -> None:
    """Compare `auto` with MOA's learners on the files and the generators."""
    peer_names = [name for name in PEERS if name != "HoeffdingTree"]
    for title, ratios in _compare_with_peers(
        get_file_loaders(data_directory) | GENERATORS, peer_names
    ).items():
        print(f"{title}: {gmean([ratios[name] for name in MAIN_FILES]):.3f} of the better forest's errors")


@app.command()
def held_out() -> None:
    """Compare `auto` with MOA's forests on streams that it was not tuned on."""
    for title, ratios in _compare_with_peers(HELD_OUT, ["ARF 10", *FORESTS]).items():
        print(f"{title}: {gmean(list(ratios.values())):.3f} of the better forest's errors")


@app.command()
def recovery() -> None:
    """Count the records until recovery from a drift, to a new concept and to a recurring one."""
    learners = {spec: parse_learner(spec) for spec in ("auto", "dwm", "dwm:period=1", "eddm")}
    learners["auto without concept linear"] = ABLATIONS["Concept linear"]
    print_header(
        "Learner", *(f"{source}, {kind}" for source in RECURRING_SOURCES for kind in ("new", "recurring"))
    )
    for name, learner in learners.items():
        print_row(
            name, *(count for source in RECURRING_SOURCES for count in measure_recovery(learner, source))
        )


@app.command()
def ablation(data_directory: DataDirectory) -> None:
    """Print the percentage increase in errors without each part, as geometric means."""
    files = load_streams(get_file_loaders(data_directory))
    recurring = {source: generate_trials(source, 5, 3000) for source in RECURRING_SOURCES}
    groups = {
        "Files": (files, 0),
        "Files, late": (files, LABEL_DELAY),
        "Generators": (load_streams(GENERATORS) | recurring, 0),
        "Held out": (load_streams(HELD_OUT), 0),
        "Production line": ({"Production line": [situations.generate_production_line()]}, 0),
        "Curve": ({"Curve": [situations.generate_late_curve(20_000, 20_000)]}, 0),
        "Faults, late": ({"Faults": [situations.generate_fault_episodes()]}, LABEL_DELAY),
    }

    def measure_errors(learner: Learner, is_delay_known: bool = True) -> dict[tuple[str, str], float]:
        return {
            (group, name): 100 - ours.measure_accuracy(learner, trials, delay, is_delay_known=is_delay_known)
            for group, (streams, delay) in groups.items()
            for name, trials in streams.items()
        }

    def measure_cpu_time(learner: Learner) -> float:
        return gmean([ours.measure_microseconds(learner, files[name][0], 5) for name in MAIN_FILES])

    baseline_errors = measure_errors(AUTO)
    print_header("Without", *groups, "Worst", "Time saved, %")
    variants = {name: (learner, True) for name, learner in ABLATIONS.items()} | {"Known delay": (AUTO, False)}
    for name, (learner, is_delay_known) in variants.items():
        errors = measure_errors(learner, is_delay_known)
        ratios = {key: errors[key] / baseline_errors[key] for key in errors}
        means = (gmean([ratio for key, ratio in ratios.items() if key[0] == group]) for group in groups)
        worst_key = max(ratios, key=ratios.__getitem__)
        worst_increase = f"{worst_key[1]} {ratios[worst_key] - 1:+.0%}"
        time_saved = 100 * (1 - measure_cpu_time(learner) / measure_cpu_time(AUTO))
        print_row(name, *(100 * (mean - 1) for mean in means), worst_increase, time_saved)


@app.command()
def ageing(age: int = 1_800_000, scored: int = 36_000, settling: int = 4000) -> None:
    """Compare accuracy on --scored records, after learning --age records and after only --settling."""
    record_count = age + scored
    batches = {source: generate_trials(source, 1, record_count)[0] for source in GENERATORS}
    batches["A curve at the end"] = situations.generate_late_curve(record_count, settling + scored)
    print_header("Model", *batches)
    models = {"Fresh": (AUTO, age - settling), "Old": (AUTO, 0)}
    models |= {f"Old, without {name.lower()}": (learner, 0) for name, learner in AGEING_ABLATIONS.items()}
    for name, (learner, start) in models.items():
        scores = (
            ours.score_predictions(learner, batch[np.arange(start, record_count)])
            for batch in batches.values()
        )
        print_row(name, *(100 * is_correct[-scored:].mean() for is_correct in scores))


@app.command()
def tree(data_directory: DataDirectory) -> None:
    """Compare `tree` with MOA's Hoeffding tree, alone and as a base learner."""
    specs = ("tree", "tree:delta=1e-7,tie=0.05", "dwm", "dwm:base=tree", "eddm", "eddm:base=tree")
    print_header("Stream", "MOA", *specs)
    for name, load_trials in (get_file_loaders(data_directory) | GENERATORS | HELD_OUT).items():
        trials = load_trials()
        moa_accuracy, _ = peers.measure_accuracies("HoeffdingTree", list(map(write_arff, trials)))
        print_row(name, moa_accuracy, *(ours.measure_accuracy(parse_learner(spec), trials) for spec in specs))


@app.command()
def speed(
    data_directory: DataDirectory, learner: str = "auto", peer: str = "ARF 10", warm_up: int = 80_000
) -> None:
    """Compare CPU time per record. Both sides repeat a stream for --warm-up records; the fastest run counts.

    For the tree: --learner tree --peer HoeffdingTree --warm-up 400000.
    """
    print_header("Stream", f"{learner}, µs", f"{peer}, µs", "Speed-up")
    streams = load_streams(get_file_loaders(data_directory))
    streams |= {source: generate_trials(source, 1, 20_000) for source in GENERATORS}
    for name, (batch,) in streams.items():
        run_count = 2 + warm_up // len(batch)
        learner_time = ours.measure_microseconds(parse_learner(learner), batch, run_count)
        peer_time = peers.measure_microseconds(peer, write_arff(batch), run_count)
        print_row(name, learner_time, peer_time, peer_time / learner_time)


def _compare_with_peers(loaders: StreamLoaders, peer_names: list[str]) -> dict[str, dict[str, float]]:
    """Print a table per label delay. Return `auto`'s errors / the better forest's, by title and stream."""
    streams = load_streams(loaders)
    arff_paths = {name: list(map(write_arff, trials)) for name, trials in streams.items()}
    ratios: dict[str, dict[str, float]] = {}
    for index, (title, delay) in enumerate(
        {"Labels at once": 0, f"Labels {LABEL_DELAY} late": LABEL_DELAY}.items()
    ):
        print_header(title, "auto", *peer_names)
        for name, trials in streams.items():
            accuracy = ours.measure_accuracy(AUTO, trials, delay)
            peer_accuracies = {
                peer: peers.measure_accuracies(peer, arff_paths[name])[index] for peer in peer_names
            }
            print_row(name, accuracy, *peer_accuracies.values())
            forest_accuracy = max(peer_accuracies[peer] for peer in FORESTS)
            ratios.setdefault(title, {})[name] = (100 - accuracy) / (100 - forest_accuracy)
    return ratios


if __name__ == "__main__":
    app()
