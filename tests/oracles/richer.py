"""The richer models with every parameter fixed, from their definitions, for one sequence."""

from functools import cache

import numpy as np
from scipy import special, stats

from tests.oracles.grid import mean_and_sd, transition


def history(choices, days, rewards, count):
    """(K, L) each: the previous choice, and the same times its reward."""
    chosen, rewarded = np.zeros((2, len(choices), count))
    for k in range(1, len(choices)):
        if choices[k - 1] >= 0 and days[k] == days[k - 1]:
            chosen[k, choices[k - 1]], rewarded[k, choices[k - 1]] = 1, rewards[k - 1]
    return chosen, rewarded


def signal_likelihood(signal, value, states):
    """For a Signal whose slope, intercept and log_spread are numbers."""
    if np.isnan(value):
        return np.ones_like(states)
    scale, spread = np.exp(signal.slope * states + signal.intercept), np.exp(signal.log_spread)
    if signal.kind == "poisson":
        return stats.poisson.pmf(value, scale)
    law = stats.lognorm(spread, scale=scale)
    if signal.kind == "gamma":
        law = stats.gamma(spread**-2, scale=scale * spread**2)
    return law.sf(signal.deadline) if value >= (signal.deadline or np.inf) else law.pdf(value)


def on_grid(states, initial, pushes, step_sds, likelihoods):
    """A random walk's log evidence, and its smoothed mean and sd. `initial` is (mean, sd)."""
    steps = [transition(states, 1, push, sd) for push, sd in zip(pushes, step_sds, strict=True)]
    belief, forward, log_evidence = stats.norm.pdf(states, *initial), [], 0.0
    belief /= belief.sum()
    for step, likelihood in zip(steps, likelihoods, strict=True):
        belief = belief @ step * likelihood
        log_evidence += np.log(belief.sum())
        forward.append(belief := belief / belief.sum())
    later, smoothed = np.ones_like(states), np.array(forward)
    for k in range(len(steps) - 1, 0, -1):
        later = steps[k] @ (later * likelihoods[k])
        smoothed[k - 1] *= later
    return log_evidence, *mean_and_sd(states, smoothed / smoothed.sum(axis=1, keepdims=True))


def weighted_paths(choices, initial, retention, mixings, logits_of, paths=100_000):
    """Vector paths from the prior, weighted by the choices: exact, for short sequences.

    `initial` is the (means, sds), `mixings` has a matrix a trial, and `logits_of(k, x)` is
    (paths, L). Returns the log evidence, the one-step-ahead and the smoothed probabilities, and the
    smoothed states.
    """
    random, weights, ahead, states, curves = np.random.default_rng(0), np.ones(paths), [], [], []
    x = random.normal(*initial, (paths, len(retention)))
    for k, choice in enumerate(choices):
        states.append(x := x @ retention.T + random.normal(size=x.shape) @ mixings[k].T)
        curves.append(special.softmax(logits_of(k, x), axis=1))
        ahead.append(weights @ curves[k] / weights.sum())
        weights = weights * (curves[k][:, choice] if choice >= 0 else 1)
    shares = weights / weights.sum()
    return (
        np.log(weights.mean()),
        np.array(ahead),
        shares @ np.array(curves),
        shares @ np.array(states),
    )


@cache
def _sobol_normals(trials, states):
    points = stats.qmc.Sobol((trials + 1) * states, seed=0).random(2**13)
    return stats.norm.ppf(points).reshape(-1, trials + 1, states).swapaxes(0, 1).copy()


def path_log_likelihood(choices, initial, retention, drifts, mixings, logits_of):
    """`weighted_paths`' first result, with a drift a trial, and smooth in the parameters."""
    normals = _sobol_normals(len(choices), len(retention))
    x = initial[0] + initial[1] * normals[0]
    weights = 1.0
    for k, choice in enumerate(choices):
        x = x @ retention.T + drifts[k] + normals[k + 1] @ mixings[k].T
        if choice >= 0:
            odds = np.exp(logits_of(k, x)).T
            weights = weights * odds[choice] / sum(odds)
    return np.log(weights.mean())
