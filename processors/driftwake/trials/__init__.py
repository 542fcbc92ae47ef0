"""Plans experiments, runs their trials locally or through Kafka, and reports on them."""

from driftwake.trials.execution.runner import run_trials
from driftwake.trials.experiment import Experiment
from driftwake.trials.results import TrialResults

__all__ = ["Experiment", "TrialResults", "run_trials"]
