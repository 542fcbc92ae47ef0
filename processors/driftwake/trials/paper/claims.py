"""Each empirical claim of the paper, as quantities and the ranges that the claim requires."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from driftwake.kernels import Floats
from driftwake.trials.analysis.measures import Measures
from driftwake.trials.paper import experiments
from driftwake.trials.paper.claim_tests import (
    CaseMeasures,
    Claim,
    ClaimRange,
    ClaimTest,
    check_mean,
    check_proportion,
)
from driftwake.trials.paper.experiments import BLUM, DWM, DWM_1, EDDM, NAMES, STREAMS, SWEEPS, WM

# The paper gives no thresholds. These interpret its wording, in percentage points of accuracy.
SAME, SIMILAR = 1, 2
MORE, LESS, CLOSE = ClaimRange(low=0), ClaimRange(high=0), ClaimRange(-SIMILAR, SIMILAR)
MOSTLY, NEAR_CHANCE, LOW_ERROR = ClaimRange(low=50), ClaimRange(high=60), ClaimRange(low=90)
_WM_VARIANTS = (WM, BLUM)
_SHORT_NAMES = NAMES | {DWM: "DWM", DWM_1: "DWM (p = 1)"}

Quantity = Callable[[str], Floats]  # maps a learner to one value per trial


def evaluate_claims(measures_by_case: Mapping[str, Measures]) -> dict[str, list[Claim]]:
    """Return the claims, grouped by the experiment that tests them."""
    cases = {name: CaseMeasures(measures) for name, measures in measures_by_case.items()}
    return {
        STREAMS["stagger"]: list(_check_stagger(cases["stagger"])),
        STREAMS["sine1g"]: list(_check_sine1g(cases["sine1g"])),
        STREAMS["hyperplane"]: list(_check_hyperplane(cases["hyperplane"])),
        STREAMS["sea"]: list(_check_sea(cases["sea"])),
        "Parameters": list(_check_parameters(cases)),
    }


def _compare_learner(
    label: str, quantity: Quantity, first: str, others: Sequence[str], required: ClaimRange
) -> ClaimTest:
    """Test the paired difference between `first` and the one of `others` least favourable to the claim."""
    difficulty = {other: quantity(other).mean() * (-1 if required == LESS else 1) for other in others}
    if required == CLOSE:
        difficulty = {other: abs((quantity(first) - quantity(other)).mean()) for other in others}
    other = max(others, key=difficulty.__getitem__)
    text = f"{label}: {_SHORT_NAMES[first]} minus {_SHORT_NAMES[other]}"
    return check_mean(text, quantity(first) - quantity(other), required)


def _compare_wm_variants(
    label: str, quantity: Quantity, others: Sequence[str], required: ClaimRange
) -> list[ClaimTest]:
    return [_compare_learner(label, quantity, variant, others, required) for variant in _WM_VARIANTS]


def _select_holdout(case: CaseMeasures, *spans: tuple[int, int]) -> Quantity:
    return lambda learner: case.compute_holdout_mean(learner, *spans)


def _check_means(
    label: str, quantity: Quantity, learners: Sequence[str], required: ClaimRange
) -> list[ClaimTest]:
    return [check_mean(f"{label}: {_SHORT_NAMES[name]}", quantity(name), required) for name in learners]


def _check_stagger(case: CaseMeasures) -> Iterator[Claim]:
    overlap = check_mean("Mean gap between them", case.compute_mean_gap(DWM, EDDM), ClaimRange(high=SAME))
    yield Claim("DWM and EDDM overlap at every step", [overlap])
    for text, first, required in (
        ("WM beats both on the first concept", 1, MORE),
        ("WM is comparable on the second", 41, CLOSE),
        ("WM is worse on the third", 81, LESS),
    ):
        holdout = _select_holdout(case, (first, first + 39))
        yield Claim(text, _compare_wm_variants("Holdout", holdout, (DWM, EDDM), required))
    holdout = _select_holdout(case, (80, 80), (120, 120))
    tests = _check_means("Holdout at steps 80 and 120", holdout, (DWM, DWM_1, EDDM), LOW_ERROR)
    yield Claim("DWM and EDDM soon reach low error after a drift", tests)


def _check_sine1g(case: CaseMeasures) -> Iterator[Claim]:
    prequential, start = partial(case.get_total, measure="accuracy"), int(case.drifts.starts[0])

    def get_delay(learner: str) -> Floats:
        delays = case.get_alarm_series(learner).delays[:, 0]
        return np.nan_to_num(delays, nan=case.drifts.deadlines[0] - start)

    def count_alarms(learner: str) -> Floats:
        return case.get_alarm_series(learner).alarms["count"]

    def compute_drop(learner: str) -> Floats:
        return case.compute_max_drop(learner, (start, int(case.drifts.ends[0])))

    early = _compare_wm_variants("Holdout to step 50", _select_holdout(case, (1, 50)), (DWM, EDDM), CLOSE)
    yield Claim("All three start alike", early)
    tests = _compare_wm_variants("Prequential", prequential, (DWM, EDDM), MORE)
    yield Claim("WM is the most accurate", tests)
    tests = [_compare_learner("Steps to the first alarm", get_delay, EDDM, [DWM], LESS)]
    yield Claim("EDDM reacts before DWM", tests)
    tests = [_compare_learner("Sharpest fall in a step", compute_drop, EDDM, (DWM, WM), MORE)]
    yield Claim("EDDM reacts more severely", tests)
    yield Claim("DWM reacts more often", [_compare_learner("Alarms", count_alarms, DWM, [EDDM], MORE)])
    tests = [_compare_learner("Prequential", prequential, EDDM, (DWM, *_WM_VARIANTS), MORE)]
    yield Claim("EDDM is best on slow drift", tests)


def _check_hyperplane(case: CaseMeasures) -> Iterator[Claim]:
    def count_false_alarms(learner: str) -> Floats:
        return case.get_alarm_series(learner).alarms["false"][:, 0]

    def check_misses(learner: str, required: ClaimRange) -> ClaimTest:
        missed = np.isnan(case.get_alarm_series(learner).delays[:, 0])
        return check_proportion(f"{_SHORT_NAMES[learner]} misses", missed, required)

    gap = partial(case.compute_mean_gap, second=EDDM)
    tests = _check_means("Mean gap", gap, _WM_VARIANTS, ClaimRange(high=SIMILAR))
    yield Claim("WM and EDDM overlap throughout", tests)
    holdout = _select_holdout(case, (1, 1000))
    tests = [_compare_learner("Holdout to step 1,000", holdout, DWM, [other], LESS) for other in (EDDM, WM)]
    yield Claim("Reacting to the gradual change makes DWM less accurate", tests)
    tests = [_compare_learner("Alarms before step 1,000", count_false_alarms, DWM, [EDDM], MORE)]
    yield Claim("DWM raises the most false alarms", tests)
    tests = [check_misses(learner, ClaimRange(high=1)) for learner in (DWM, EDDM)]
    yield Claim("No method misses the reversal", tests)
    holdout = _select_holdout(case, (1200, 1200))
    tests = _check_means("Holdout at step 1,200", holdout, _WM_VARIANTS, NEAR_CHANCE)
    yield Claim("WM and EDDM cannot detect the reversal", [check_misses(EDDM, MOSTLY), *tests])
    tests = [check_proportion("DWM recovers by step 1,200", case.has_recovered_within(DWM, 200), MOSTLY)]
    yield Claim("DWM responds to it quickly and accurately", tests)


def _check_sea(case: CaseMeasures) -> Iterator[Claim]:
    last, end = int(case.drifts.starts[-1]), int(case.drifts.ends[-1])
    after = _select_holdout(case, *((start + 1, start + 2500) for start in case.drifts.starts.tolist()))
    after_label = "Holdout in the 2,500 steps after drifts"

    def compute_drop(learner: str) -> Floats:
        drops = [case.compute_max_drop(learner, (start, start + 2500)) for start in case.drifts.starts]
        return np.mean(drops, axis=0)

    tests = _compare_wm_variants("Holdout", _select_holdout(case, (1, last)), [EDDM], CLOSE)
    yield Claim("WM and EDDM are alike on three concepts", tests)
    tests = _compare_wm_variants("Holdout", _select_holdout(case, (last + 1, end)), [EDDM], MORE)
    yield Claim("WM beats EDDM on the fourth", tests)
    tests = _compare_wm_variants("Sharpest fall", compute_drop, [EDDM], LESS)
    yield Claim("EDDM reacts more than WM to a drift", tests)
    tests = _compare_wm_variants(after_label, after, [EDDM], MORE)
    yield Claim("WM reaches a new concept sooner than EDDM", tests)
    tests = [_compare_learner("Holdout", case.compute_holdout_mean, DWM, [DWM_1], ClaimRange(SIMILAR))]
    yield Claim("p = 1 degrades DWM a lot", tests)
    added, others = partial(case.get_total, measure="experts_added"), (EDDM, *_WM_VARIANTS)
    tests = [_compare_learner("Experts added", added, dwm, others, MORE) for dwm in (DWM, DWM_1)]
    yield Claim("DWM creates the most experts", tests)
    memory = _compare_learner(
        "State, kB", lambda learner: case.get_total(learner, "state_bytes") / 1000, DWM, (EDDM, WM), MORE
    )
    yield Claim("DWM takes the most memory", [memory])
    tests = [_compare_learner(after_label, after, DWM, others, MORE)]
    yield Claim("DWM converges soonest", tests)
    removed = partial(case.get_total, measure="experts_removed")
    yield Claim("WM has less to do as it learns", _check_means("Experts pruned", removed, _WM_VARIANTS, MORE))


def _check_parameters(cases: Mapping[str, CaseMeasures]) -> Iterator[Claim]:
    def compare_best(parameter: str, required: ClaimRange, value: float | None = None) -> list[ClaimTest]:
        """On each stream, test the best value's holdout accuracy minus that of `value` or the worst."""
        tests = []
        for stream in ("stagger", "sea"):
            case = cases[experiments.format_sweep_case_name(stream)]
            accuracies = map(case.compute_holdout_mean, experiments.list_sweep_learners(stream, parameter))
            by_value = dict(zip(SWEEPS[parameter], accuracies, strict=True))
            worst, *_, best = sorted(by_value, key=lambda key: by_value[key].mean())
            text = f"Holdout on {STREAMS[stream]}: best ({best}) minus {value or f'worst ({worst})'}"
            tests.append(check_mean(text, by_value[best] - by_value[value or worst], required))
        return tests

    def compare_theta_extremes(label: str, measure: str, required: ClaimRange) -> list[ClaimTest]:
        case = cases[experiments.format_sweep_case_name("sea")]
        low, *_, high = experiments.list_sweep_learners("sea", "theta")
        text = f"{label} on SEA: {SWEEPS['theta'][-1]} minus {SWEEPS['theta'][0]}"
        return [check_mean(text, case.get_total(high, measure) - case.get_total(low, measure), required)]

    yield Claim("β affects accuracy very little", compare_best("beta", ClaimRange(high=SIMILAR)))
    yield Claim("θ does not affect accuracy", compare_best("theta", ClaimRange(high=SAME)))
    tests = compare_theta_extremes("Experts alive", "mean_experts", LESS)
    yield Claim("A larger θ keeps fewer experts", tests)
    tests = compare_theta_extremes("Experts added", "experts_added", MORE)
    yield Claim("A larger θ creates more experts", tests)
    yield Claim("p changes accuracy greatly", compare_best("period", ClaimRange(SIMILAR)))
    yield Claim("p = 50 is near the best", compare_best("period", ClaimRange(high=SIMILAR), 50))
