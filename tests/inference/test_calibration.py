"""Coverage on sessions drawn from the prior. scripts/calibration.py is the full version."""

import numpy as np
import pytest

import fastvb
from fastvb import Model
from tests.support.accuracy import LEARNED, MOST_FLAGGED, is_calibrated, recovery, walk

CORRELATED = {"choice_correlation": 0.6, "transition_correlation": -0.5}
CASES = {
    "default": (Model(choices=3), {"sessions": 600, "trials": 60, "missed": 0.2}),
    "correct known": (Model(choices=2), {"sessions": 1000, "trials": 10, "correct": 1}),
    "paper": (Model.paper(), {"sessions": 500, "trials": 30}),
    "learned": (walk(**LEARNED, **CORRELATED), {"sessions": 500, "trials": 50}),
    "eight choices": (Model(choices=8), {"sessions": 150, "trials": 30}),
    "long": (Model(choices=2), {"sessions": 60, "trials": 2000}),
}


@pytest.mark.parametrize("name", CASES)
def test_intervals_cover_the_truth(name):
    model, design = CASES[name]
    data = fastvb.simulate(model, seed=1, **design)
    fits = fastvb.fit(data, model)
    found = recovery(data, fits)
    assert len(found) == (7 if name == "learned" else 5)
    assert not {quantity: each for quantity, each in found.items() if not is_calibrated(each)}
    assert np.mean(fits.status != 0) <= MOST_FLAGGED


def test_the_measure_can_tell_that_meanfield_is_too_sure():
    data = fastvb.simulate(walk(), sessions=200, trials=200, seed=1)
    found = recovery(data, fastvb.fit(data, walk(), method="meanfield"))
    assert not any(is_calibrated(found[name]) for name in ("precision", "state", "slope"))
