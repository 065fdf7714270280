"""A state for each of three choices, exactly, on a grid over the two contrasts between them."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from tests.oracles.grid import mean_and_sd, transition

CONTRASTS = linalg.helmert(3)  # orthonormal, so the two take independent steps of the states' size
INITIAL_SD = 0.5


class ExactPlane(NamedTuple):
    log_likelihood: float
    probability: np.ndarray  # (K, 3): smoothed means
    state_mean: np.ndarray  # (K, 3): centred over the choices
    state_sd: np.ndarray


def posterior(choices, step_sd, reach):
    """For a random walk without intercepts, on a grid that goes `reach` either way."""
    axis = np.linspace(-reach, reach, int(2 * reach / min(step_sd, 1.0)) | 1)
    states = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1) @ CONTRASTS
    curves = special.softmax(states, axis=-1)
    likelihoods = [*np.moveaxis(curves, -1, 0).copy(), 1.0]  # the last is a miss, -1
    step = transition(axis, 1, 0, step_sd)
    first = np.exp(-0.5 * axis**2 / (INITIAL_SD**2 + step_sd**2))
    belief = np.outer(first, first) / first.sum() ** 2
    log_likelihood = 0.0
    weights = []
    for choice in choices:
        belief = belief * likelihoods[choice]
        log_likelihood += np.log(belief.sum())
        weights.append(belief / belief.sum() + 1e-100)  # the floor keeps subnormal numbers out
        belief = step @ weights[-1] @ step
    later = np.ones_like(belief)
    for k in reversed(range(len(choices))):
        weights[k] = (weights[k] * later / np.vdot(weights[k], later)).ravel()
        later = step @ (later * likelihoods[choices[k]] + 1e-100) @ step
        later /= later.max()
    weights = np.array(weights)
    on_edge = (np.abs(states @ CONTRASTS.T).max(axis=-1) > axis[-2] + 1e-9).ravel()
    assert weights[:, on_edge].sum(axis=1).max() < 1e-3, "the grid is too narrow"
    return ExactPlane(
        log_likelihood,
        weights @ curves.reshape(-1, 3),
        *mean_and_sd(states.reshape(-1, 3), weights),
    )
