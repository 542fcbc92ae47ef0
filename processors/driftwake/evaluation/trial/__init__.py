"""One trial: several learners on one stream, and the counters from which its measures are computed."""

from driftwake.evaluation.trial.config import TrialConfig
from driftwake.evaluation.trial.counters import TrialCounters, build_counters_dtype
from driftwake.evaluation.trial.trial import Trial

__all__ = ["Trial", "TrialConfig", "TrialCounters", "build_counters_dtype"]
