"""Coverage on sessions drawn from the prior. scripts/calibration.py is the full version."""

import numpy as np
import pytest

import fastvb
from fastvb import Model
from tests.support.accuracy import (
    FEWEST_SESSIONS,
    LEARNED,
    MOST_FLAGGED,
    is_calibrated,
    recovery,
    walk,
)

CORRELATED = {"choice_correlation": 0.6, "transition_correlation": -0.5}
CASES = {
    "default": (Model(choices=3), {"trials": 60, "missed": 0.2}),
    "correct known": (Model(choices=2), {"trials": 10, "correct": 1}),
    "paper": (Model.paper(), {"trials": 30}),
    "learned": (walk(**LEARNED, **CORRELATED), {"trials": 50}),
    "eight choices": (Model(choices=8), {"trials": 30}),
    "long": (Model(choices=2), {"trials": 600}),
}


@pytest.mark.parametrize("name", CASES)
def test_intervals_cover_the_truth(name):
    model, design = CASES[name]
    data = fastvb.simulate(model, sessions=FEWEST_SESSIONS, seed=1, **design)
    fits = fastvb.fit(data, model)
    found = recovery(data, fits)
    assert len(found) == (7 if name == "learned" else 5)
    assert not {
        quantity: each for quantity, each in found.items() if not is_calibrated(quantity, each)
    }
    assert np.mean(fits.status != 0) <= MOST_FLAGGED


@pytest.mark.parametrize("level", [0.9, 0.99])
def test_the_measure_can_tell_intervals_that_are_a_little_too_narrow_or_wide(level):
    data = fastvb.simulate(walk(), sessions=FEWEST_SESSIONS, trials=20, seed=1)
    found = recovery(data, fastvb.fit(data, walk(), level=level))
    assert not any(is_calibrated(name, each) for name, each in found.items())


def test_the_measure_can_tell_that_meanfield_is_too_sure():
    data = fastvb.simulate(walk(), sessions=200, trials=200, seed=1)
    found = recovery(data, fastvb.fit(data, walk(), method="meanfield"))
    assert not any(is_calibrated(name, found[name]) for name in ("precision", "state", "slope"))
