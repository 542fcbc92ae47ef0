import sys
from typing import Annotated

import typer

from driftwake.cli.options.source import Seed
from driftwake.cli.options.trials import RunOptionGroup
lazy from driftwake.cli.experiments import run_experiment
lazy from driftwake.cli.summaries import UNLIMITED_WIDTH, print_text_table
lazy from driftwake.trials.output_directory import CLAIMS, list_table_names
lazy from driftwake.trials.paper.experiments import build_paper_cases
lazy from driftwake.trials.paper.report import save_paper


def paper(
    *,
    full: Annotated[
        bool, typer.Option("--full", help="Score SEA's holdout at every step, not every 100. Much slower.")
    ] = False,
    max_trials: Annotated[
        int | None, typer.Option("--most-trials", min=2, help="Maximum number of trials per experiment.")
    ] = None,
    seed: Seed = 0,
    options: RunOptionGroup,
) -> None:
    """Repeat the experiments of "Empirical Support for Weighted Majority", and test its claims."""
    cases = build_paper_cases(seed=seed, full=full, max_trials=max_trials)
    with run_experiment(cases, [*list_table_names(), CLAIMS], options) as results:
        for table in save_paper(results, options.output_directory, options.format):
            print_text_table(table, width=None if sys.stdout.isatty() else UNLIMITED_WIDTH)
