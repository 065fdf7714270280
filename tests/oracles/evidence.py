"""The evidence of a random walk: the grid filter's exact likelihood, over weighted parameters.

A point is the log precision, then each choice's slope and intercept.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, special, stats

from tests.oracles import grid
from tests.oracles.priors import moments, pair_priors

SPACING = 0.5  # in step sd; the error is about exp(-2π² / (SPACING × logits a step))


class Weighted(NamedTuple):
    points: np.ndarray  # (N, 1 + 2 L)
    log_weights: np.ndarray  # (K + 1, N): given the first 0, 1, ... K trials

    @property
    def log_evidence(self):
        """Of the first 0, 1, ... K trials."""
        return special.logsumexp(self.log_weights, axis=1) - np.log(len(self.points))

    @property
    def weights(self):
        return special.softmax(self.log_weights[-1])

    @property
    def error(self):
        return np.sqrt(self.weights @ self.weights - 1 / len(self.points))


def log_likelihoods(model, points, choices):
    """(K, N). With the state measured in step sd, every point has the same transition."""
    (start, start_sd), scale = moments(model.initial), np.exp(points[:, :1] / 2)
    reach = 4.5 * np.sqrt(len(choices) + np.quantile(scale * np.hypot(start, start_sd), 0.9) ** 2)
    steps = np.arange(-reach - 3, reach + 3, SPACING)
    logits = points.T[1::2, :, None] * (steps / scale) + points.T[2::2, :, None]
    first = stats.norm.pdf(steps, start * scale, np.hypot(start_sd * scale, 1)) * SPACING
    run = grid.forward(first, grid.transition(steps, 1, 0, 1), special.softmax(logits, 0), choices)
    return np.array([log for _, _, log in run])


def weigh(model, choices, count, guide=None):
    """Importance sampling from the prior or, given posterior draws, mostly from near those.

    The guide only decides the efficiency: the weights are exact whatever it is.
    """
    assert (model.retention, model.drift) == (1, 0)
    random, (means, covariances) = np.random.default_rng(0), pair_priors(model)
    centre, covariance = np.append(0, means[1:]), linalg.block_diag(1, *covariances[1:])
    free = np.flatnonzero(np.diag(covariance))
    pairs = stats.multivariate_normal(centre[free[1:]], covariance[np.ix_(free[1:], free[1:])])
    precision = stats.loggamma(model.precision.shape, -np.log(model.precision.rate))
    points = np.tile(centre, (count, 1))
    points[:, 0], points[:, free[1:]] = precision.rvs(count, random), pairs.rvs(count, random)
    log_ratio = np.zeros(count)
    if guide is not None:
        flip = np.where(free % 2, -1, 1)
        near, size = _fitted(guide, free, flip), int(0.45 * count)
        points[: 2 * size, free] = near.rvs(2 * size, random)
        points[:size, free] *= flip
        log_prior = precision.logpdf(points[:, 0]) + pairs.logpdf(points[:, free[1:]])
        parts = [near.logpdf(points[:, free]), near.logpdf(points[:, free] * flip), log_prior]
        shares = np.array([[size], [size], [count - 2 * size]]) / count
        log_ratio = log_prior - special.logsumexp(parts, axis=0, b=shares)
    return Weighted(points, np.cumsum([log_ratio, *log_likelihoods(model, points, choices)], 0))


def _fitted(draws, free, flip):
    """A Student-t over one mirror mode."""
    pairs = np.stack([draws.slope, draws.intercept], axis=-1).reshape(len(draws.slope), -1)
    points = np.column_stack([np.log(draws.precision), pairs])[:, free]
    centred = draws.slope - draws.slope.mean(axis=1, keepdims=True)
    side = centred @ np.linalg.svd(centred, full_matrices=False)[2][0]
    points[side < 0] *= flip
    return stats.multivariate_t(points.mean(axis=0), np.cov(points.T), df=6)
