"""The exact posterior of the states, given the parameters, as a hidden Markov model on a grid."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats

from tests.oracles.priors import moments, pair_priors


class Exact(NamedTuple):
    states: np.ndarray  # (G)
    curves: np.ndarray  # (G, L): each choice's probability at each state
    predicted: np.ndarray  # (K, G): a state's distribution given the earlier trials
    filtered: np.ndarray  # given its own too
    smoothed: np.ndarray  # given all
    log_likelihood: float

    def probability(self):
        return mean_and_sd(self.curves, self.smoothed)


def mean_and_sd(values, weights):
    mean = weights @ values
    return mean, np.sqrt(np.maximum(weights @ values**2 - mean**2, 0))


def forward(belief, step, curves, choices):
    """Yields each trial's predicted and filtered distributions and log P(choice | earlier ones).

    `belief` (..., G) is the first trial's prediction, and `curves` is (L, ..., G).
    """
    for choice in choices:
        joint = belief * curves[choice] if choice >= 0 else belief
        mass = joint.sum(axis=-1, keepdims=True) + 1e-300
        yield belief, joint / mass, np.log(mass[..., 0])
        belief = (joint / mass + 1e-100) @ step  # the floor keeps slow subnormal numbers out


def transition(states, retention, drift, sd):
    density = stats.norm.pdf(states, retention * states[:, None] + drift, sd)
    return np.where(density > 1e-100, density, 0) * (states[1] - states[0])


def posterior(model, choices, states):
    """For a model with every parameter fixed, on evenly spaced `states`."""
    (retention, drift), *pairs = pair_priors(model)[0]
    (start, start_sd), sd = moments(model.initial), model.precision**-0.5
    curves = special.softmax(np.array([slope * states + level for slope, level in pairs]), axis=0)
    first = stats.norm.pdf(states, retention * start + drift, np.hypot(retention * start_sd, sd))
    step = transition(states, retention, drift, sd)
    run = forward(first * (states[1] - states[0]), step, curves, choices)
    predicted, filtered, logs = map(np.array, zip(*run, strict=True))
    smoothed = filtered.copy()
    for k in range(len(choices) - 2, -1, -1):
        smoothed[k] *= step @ (smoothed[k + 1] / (predicted[k + 1] + 1e-300))
    assert smoothed[:, [0, -1]].max() < 1e-5, "the grid is too narrow"
    return Exact(states, curves.T, predicted, filtered, smoothed, logs.sum())


def quantiles(values, weights, share):
    """Of `values` (G) under each row of `weights` (K, G)."""
    order = np.argsort(values)
    below = np.cumsum(weights[:, order], axis=1) - weights[:, order] / 2
    return np.array([np.interp(share, row, values[order]) for row in below])
