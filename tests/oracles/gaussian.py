"""A path x_0..x_K as one dense Gaussian."""

import numpy as np

from tests.oracles.priors import condition


def path_prior(trials, initial, retention, drift, noise):
    """Mean and covariance, from x = (I - retention shift)⁻¹ shocks. `initial` is (mean, sd)."""
    growth = np.linalg.inv(np.eye(trials + 1) - retention * np.eye(trials + 1, k=-1))
    means, variances = np.full(trials + 1, float(drift)), np.full(trials + 1, float(noise))
    means[0], variances[0] = initial[0], initial[1] ** 2
    return growth @ means, growth * variances @ growth.T


def smoothed(prior, pulls, curvatures):
    """The path's mean and covariance, given a site exp(pull x - curvature x² / 2) at each state."""
    return condition(*prior, pulls, np.diag(curvatures))


def filtered(prior, pulls, curvatures):
    """(K + 1, 2): each state's mean and variance, given the sites up to its own."""
    rows = []
    for k in range(len(pulls)):
        seen = np.arange(len(pulls)) <= k
        mean, covariance = smoothed(prior, pulls * seen, curvatures * seen)
        rows.append((mean[k], covariance[k, k]))
    return np.array(rows)
