"""PsyTrack with one weight, the bias: a random walk in the log-odds of two choices."""

from typing import Any

import numpy as np
import psytrack

from bench.peers.estimates import SCORES, Estimates, from_draws, median_seconds, probabilities

# About the sd of a step and of the first log-odds, under the prior that the data come from.
START = {"sigma": 0.25, "sigInit": 2.0, "sigDay": None}


def fit(choices: np.ndarray) -> tuple[Any, Any]:
    outcomes = np.where(choices == 0, 2, 1)
    if np.ptp(outcomes) == 0:  # it refuses a session of one choice, so one trial must differ
        outcomes[0] = 3 - outcomes[0]
    data = {"y": outcomes, "inputs": {}, "dayLength": np.array([], int)}
    _, _, mode, spread = psytrack.hyperOpt(data, dict(START), {"bias": 1}, ["sigma"])
    return mode[0], spread["W_std"][0]


def run(choices: np.ndarray, count: int, scored: int) -> tuple[float, Estimates]:
    assert count == 2
    seconds, answers = median_seconds(fit, choices)
    return seconds, from_draws(
        {"probability": probabilities(mode + SCORES * sd, np.ones(1), np.zeros(1))}
        for mode, sd in answers[:scored]
    )
