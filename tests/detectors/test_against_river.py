"""On the same errors, each detector signals at the same records as River's."""

import numpy as np
import pytest
from river import drift

from driftwake.detectors import DETECTORS, DRIFT, WARNING
from driftwake.detectors.runner import DetectorRunner


def generate_errors(seed):
    rng = np.random.default_rng(seed)
    rates = np.repeat(rng.choice([0.0, 0.02, 0.1, 0.2, 0.4, 0.7, 1.0], 40), rng.integers(50, 1500, 40))
    return rng.random(len(rates)) < rates


def compute_levels(name, errors, **parameters):
    return DetectorRunner(DETECTORS[name](**parameters)).update_many(errors)


def collect_river_signals(detector, errors):
    warnings, drifts = [], []
    for index, error in enumerate(errors.tolist()):
        detector.update(int(error))
        if detector.drift_detected:
            drifts.append(index)
        elif getattr(detector, "warning_detected", False):
            warnings.append(index)
    return warnings, drifts


def find_level_indexes(levels, level):
    return np.flatnonzero(levels == level).tolist()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("name", "parameters", "river_detector"),
    [
        ("ddm", {}, drift.binary.DDM()),
        ("ddm", {"warning": 1.5, "drift": 2.5, "warm_up": 100}, drift.binary.DDM(100, 1.5, 2.5)),
        ("hddm-a", {}, drift.binary.HDDMA()),
        ("hddm-a", {"warning": 0.1, "drift": 0.02}, drift.binary.HDDMA(0.02, 0.1)),
    ],
)
def test_warnings_and_drifts_match_river(name, parameters, river_detector, seed):
    errors = generate_errors(seed)
    warnings, drifts = collect_river_signals(river_detector.clone(), errors)
    levels = compute_levels(name, errors, **parameters)
    assert warnings and drifts
    assert (find_level_indexes(levels, WARNING), find_level_indexes(levels, DRIFT)) == (warnings, drifts)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("parameters", [{}, {"threshold": 10.0, "delta": 0.05, "alpha": 0.99}])
def test_page_hinkley_drifts_match_river(parameters, seed):
    errors = generate_errors(seed)
    _, drifts = collect_river_signals(drift.PageHinkley(mode="up", **parameters), errors)
    assert drifts
    assert find_level_indexes(compute_levels("page-hinkley", errors, **parameters), DRIFT) == drifts


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("delta", "clock"), [(0.002, 32), (0.1, 5)])
def test_adwin_drifts_match_river_on_error_rate_increases(delta, clock, seed):
    errors, river_detector, rises, falls = generate_errors(seed), drift.ADWIN(delta, clock), [], []
    for index, error in enumerate(errors.tolist()):
        previous_rate = river_detector.estimation
        river_detector.update(int(error))
        if river_detector.drift_detected:
            recent_rate = errors[max(index - 40, 0) : index + 1].mean()
            (rises if recent_rate > previous_rate else falls).append(index)
    assert rises and falls
    assert find_level_indexes(compute_levels("adwin", errors, drift=delta, clock=clock), DRIFT) == rises


@pytest.mark.parametrize("name", ["adwin", "page-hinkley"])
def test_warning_precedes_drift(name):
    rng = np.random.default_rng(0)
    levels = compute_levels(name, rng.random(8000) < np.repeat([0.1, 0.2], 4000))
    assert levels[find_level_indexes(levels, DRIFT)[0] - 1] == WARNING


@pytest.mark.parametrize("name", DETECTORS)
def test_constant_or_decreasing_error_rate_signals_no_drift(name):
    improving = np.concatenate([np.arange(5000) % 5 < 2, np.arange(5000) % 20 == 0])
    for errors in (np.zeros(1000), np.ones(1000), improving):
        assert DRIFT not in compute_levels(name, errors)
