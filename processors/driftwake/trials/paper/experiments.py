"""The paper's experiments, a study of DWM's parameters, and the `auto` learner on the same streams."""

from msgspec.structs import replace

from driftwake.trials.experiment import Experiment, ExperimentCase

WM, BLUM, DWM, DWM_1, EDDM, NB, AUTO = "wm", "wm-blum", "dwm", "dwm:period=1", "eddm", "nb", "auto"
NAMES = {
    WM: "WM-NB",
    BLUM: "WM-Blum",
    DWM: "DWM, p = 50",
    DWM_1: "DWM, p = 1",
    EDDM: "EDDM",
    NB: "Naive Bayes",
    AUTO: "auto (ours)",
}
STREAMS = {"stagger": "STAGGER", "sine1g": "Sine1g", "hyperplane": "Hyperplane", "sea": "SEA"}

# One parameter is varied at a time. On STAGGER, p = 50 updates the weights only twice, so p = 1 is the base.
SWEEPS = {"beta": (0.25, 0.5, 0.75), "theta": (0.001, 0.01, 0.1), "period": (1, 10, 50, 200)}
BASE_PERIODS = {"stagger": 1, "sea": 50}

_TRIALS, _HYPERPLANE_TRIALS = 30, 1000
_AUTO_HOLDOUTS = {"hyperplane": {"holdout_every": 10}, "sea": {"holdout": 250}}  # auto predicts more slowly


def format_sweep_case_name(stream: str) -> str:
    return f"{stream} parameters"


def format_auto_case_name(stream: str) -> str:
    return f"{stream} with auto"


def list_sweep_learners(stream: str, parameter: str) -> list[str]:
    base = {"period": BASE_PERIODS[stream], "beta": 0.5, "theta": 0.01}
    template = "dwm:period={period},beta={beta},theta={theta}"
    return [template.format_map(base | {parameter: value}) for value in SWEEPS[parameter]]


def build_paper_cases(
    *, seed: int = 0, full: bool = False, max_trials: int | None = None
) -> list[ExperimentCase]:
    def build_case(
        name: str, stream: str, learners: list[str], trials: int = _TRIALS, **holdout: int
    ) -> ExperimentCase:
        size, interval = (2500, 100) if stream == "sea" else (100, 1)
        options: dict = {"holdout": size, "holdout_every": interval, **holdout}
        trials = min(trials, max_trials or trials)
        experiment = Experiment(streams=[stream], learners=learners, trials=trials, seed=seed, **options)
        return replace(experiment.build_cases()[0], name=name)

    def build_sweep_case(stream: str, **holdout: int) -> ExperimentCase:
        learners = (learner for parameter in SWEEPS for learner in list_sweep_learners(stream, parameter))
        return build_case(format_sweep_case_name(stream), stream, list(dict.fromkeys(learners)), **holdout)

    def build_auto_case(stream: str) -> ExperimentCase:
        holdout = _AUTO_HOLDOUTS.get(stream, {})
        return build_case(format_auto_case_name(stream), stream, [DWM, DWM_1, EDDM, AUTO], **holdout)

    learners = [WM, BLUM, DWM, DWM_1, EDDM, NB]
    return [
        build_case("stagger", "stagger", learners),
        build_case("sine1g", "sine1g", learners),
        build_case("sea", "sea", learners, holdout_every=1 if full else 100),
        build_sweep_case("stagger"),
        build_sweep_case("sea", holdout=250),
        *map(build_auto_case, STREAMS),
        # Last, because its short trials keep every core busy to the end.
        build_case("hyperplane", "hyperplane", [WM, BLUM, DWM, EDDM], _HYPERPLANE_TRIALS),
    ]
