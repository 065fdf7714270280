"""The paper's mean-field fit in plain NumPy: the tests' oracle, written for clarity, not speed."""

import numpy as np

from bench.peers.estimates import Estimates, from_draws, gamma_draws, median_seconds
from tests.oracles.meanfield import MeanField
from tests.support.accuracy import walk

DRAWS = 32
SUMMARY_DRAWS = 512
TOLERANCE = 1e-3


def run(choices: np.ndarray, count: int, scored: int, sweeps: int) -> tuple[float, Estimates]:
    seconds, fits = median_seconds(
        lambda each: MeanField(walk(count), each).run(DRAWS, sweeps, TOLERANCE), choices
    )
    return seconds, from_draws(
        {
            "probability": fit.run(SUMMARY_DRAWS, sweeps=0).draw()[2],
            "precision": gamma_draws(fit.shape, fit.precision),
        }
        for fit in fits[:scored]
    )
