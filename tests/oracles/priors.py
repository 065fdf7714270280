"""A model's priors as means and covariance matrices."""

import numpy as np

from fastvb import Normal


def moments(prior):
    return (prior.mean, prior.sd) if isinstance(prior, Normal) else (prior, 0.0)


def pair_priors(model):
    """Means (1 + L, 2) and covariances of (retention, drift), then of each (slope, intercept)."""
    table = np.zeros((1 + model.choices, 5))
    table[0] = *moments(model.retention), *moments(model.drift), model.transition_correlation
    by_choice = *moments(model.slope), *moments(model.intercept), model.choice_correlation
    for column, values in enumerate(by_choice):
        table[1:, column] = values
    if model.reference is not None:
        table[1 + model.reference] = 0
    first, second, rho = table[:, 1], table[:, 3], table[:, 4]
    cross = rho * first * second
    return table[:, [0, 2]], np.moveaxis(np.array([[first**2, cross], [cross, second**2]]), -1, 0)


def condition(mean, covariance, pull, information):
    """N(mean, covariance) times exp(pull'z - z' information z / 2). Variances may be 0."""
    shrink = np.linalg.inv(np.eye(len(mean)) + covariance @ information)
    return shrink @ (mean + covariance @ pull), shrink @ covariance
