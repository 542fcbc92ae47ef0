from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from driftwake.cli.options.groups import OptionGroup
from driftwake.cli.options.layout import FieldLayout
from driftwake.cli.options.learners import Learners
from driftwake.cli.options.source import SOURCE_HELP, Count, LabelDelayRecords, MissingLabels, Seed
from driftwake.cli.options.trials import RunOptionGroup
from driftwake.core.errors import InputError
from driftwake.records.layout import Layout
lazy from driftwake.cli.experiments import run_experiment
lazy from driftwake.cli.summaries import print_text_table
lazy from driftwake.trials import Experiment
lazy from driftwake.trials.manifest import read_manifest
lazy from driftwake.trials.output_directory import list_table_names
lazy from driftwake.trials.reports.text_tables import build_accuracy_table


@dataclass(frozen=True)
class _ExperimentOptions:
    """Arguments for `Experiment`. A default value means that the option is unset."""

    streams: Annotated[
        list[str] | None,
        typer.Option("--stream", metavar="SOURCE", help=f"{SOURCE_HELP} Repeat for several."),
    ] = None
    learners: Learners = None
    trials: Annotated[
        int | None,
        typer.Option(min=1, max=100_000, help="Seeds of each stream. If unset, 30; a file runs once."),
    ] = None
    seed: Seed = 0
    count: Count = None
    window: Annotated[
        int | None,
        typer.Option(min=1, help="Records per window. If unset, about 1% of the stream."),
    ] = None
    holdout: Annotated[
        int | None,
        typer.Option(min=0, max=50_000, help="Examples in each holdout; 0 for none. If unset, 100."),
    ] = None
    holdout_every: Annotated[
        int | None,
        typer.Option(min=1, help="Records between holdouts. If unset, gives at most 500 holdouts."),
    ] = None
    horizon: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Records after a drift in which an alarm detects it. "
            "If unset, 20% of the new concept's length, and at least 200.",
        ),
    ] = None
    label_delay: LabelDelayRecords = 0
    missing_labels: MissingLabels = 0


def trials(
    *,
    experiment: Annotated[_ExperimentOptions, OptionGroup(_ExperimentOptions)],
    manifest: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Rerun the experiment that wrote this manifest.json."),
    ] = None,
    trial_curves: Annotated[
        bool, typer.Option("--trial-curves", help="Write each trial's curves, as well as their means.")
    ] = False,
    options: RunOptionGroup,
    layout: FieldLayout,
) -> None:
    """Run every learner on every stream under many seeds, and write a report.

    In the parameters of a learner or a generator, | makes a grid: --learner 'dwm:period=1|10|50'.
    Trials run on this machine's cores, or with --kafka on workers. An interrupted run can be resumed.
    """
    defaults = vars(_ExperimentOptions())
    arguments = {name: value for name, value in vars(experiment).items() if value != defaults[name]}
    if layout != Layout():
        arguments["layout"] = layout
    if manifest and arguments:
        name = next(iter(arguments))
        option = {"streams": "stream", "learners": "learner", "layout": "*-field"}.get(name, name)
        raise InputError(f"--manifest defines the whole experiment, so omit --{option.replace('_', '-')}")
    if not manifest and not experiment.streams:
        raise InputError("give --stream, or --manifest to rerun an experiment")
    cases = read_manifest(manifest) if manifest else Experiment(**arguments).build_cases()
    with run_experiment(cases, list_table_names(trial_curves=trial_curves), options) as results:
        results.save(options.output_directory, format=options.format, trial_curves=trial_curves)
        for measures in results.all_measures:
            print_text_table(build_accuracy_table(measures))
