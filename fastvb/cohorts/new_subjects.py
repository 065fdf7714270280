"""A population as a model, which predicts a new subject as the population does."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from fastvb.cohorts.coordinates import matched_gamma
from fastvb.cohorts.gaussians import Floats
from fastvb.cohorts.models import slope_gap
from fastvb.model.priors import Gamma, Normal, mean_and_sd
from fastvb.model.specification import Model

_CURVE = ("retention", "drift", "intercept")  # what decides a subject's expected logits
_MOST_CORRELATION, _MOST_TRIALS = 0.9999, 200


def new_subject_model(model: Model, population: Mapping[str, Any], trials: int) -> Model:
    """From a population's record, for sequences of about this many trials.

    A model treats the intercepts alike, so the correct one's mean moves into the state: x + s
    starts at initial + s and has the drift + s (1 - retention). No choice's probability changes.
    """
    learned, gap = population["parameters"], slope_gap(model) or 1.0
    own: dict[str, Any] = {name: mean_and_sd(getattr(model, name)) for name in (*_CURVE, "initial")}
    if found := learned.get("log_precision"):
        log_mean, shape = map(float, matched_gamma(found["mean"], found["new_subject_sd"]))
        model = replace(model, precision=Gamma(shape, shape / math.exp(log_mean)))
    retention, drift, intercept = (
        learned[n]["mean"] if n in learned else own[n][0] for n in _CURVE
    )
    picks = np.array([[name == each for each in learned] for name in _CURVE], float)
    covariance = picks @ np.array(population["new_subject_covariance"]) @ picks.T
    (initial, initial_sd), level = own["initial"], own["intercept"][0]
    if "intercept" in learned:
        covariance = _uncoupled(covariance, _effects(retention, drift, initial, gap, trials))
    shift = (intercept - level) / gap
    moved = np.array([[1, 0, 0], [-shift, 1, 0], [0, 0, 1]])
    covariance = moved @ covariance @ moved.T
    sd = np.sqrt(covariance.diagonal().clip(0)).tolist()
    correlation = float(covariance[0, 1] / (sd[0] * sd[1])) if sd[0] * sd[1] else 0.0
    return replace(
        model,
        initial=Normal(initial + shift, initial_sd),
        retention=Normal(retention, sd[0]),
        drift=Normal(drift + shift * (1 - retention), sd[1]),
        transition_correlation=min(max(correlation, -_MOST_CORRELATION), _MOST_CORRELATION),
        intercept=Normal(level, sd[2] / math.sqrt(2)),
    )


def _effects(retention: float, drift: float, initial: float, gap: float, trials: int) -> Floats:
    """(trials, 3): the derivatives of the expected logit with respect to _CURVE."""
    retention, state = min(max(retention, -1), 1), initial
    by_retention, by_drift, rows = 0.0, 0.0, []
    for _ in range(min(max(trials, 3), _MOST_TRIALS)):
        by_retention, by_drift = retention * by_retention + state, retention * by_drift + 1
        state = retention * state + drift
        rows.append([gap * by_retention, gap * by_drift, 1.0])
    return np.array(rows)


def _uncoupled(covariance: Floats, effects: Floats) -> Floats:
    """The covariance, with an independent intercept, that varies the logits most as this one does.

    A lower intercept and a higher drift nearly cancel, so their population means are uncertain
    together. A model cannot hold that correlation, and dropping it would blur the early trials.
    """
    effects = effects / np.sqrt(1 + ((effects @ covariance) * effects).sum(axis=1, keepdims=True))
    effects, sd = np.linalg.qr(effects).R, np.sqrt(covariance.diagonal())

    def built(free: Floats) -> Floats:
        own = sd * [1, *free[:2]]
        return np.outer(own, own) * [[1, free[2], 0], [free[2], 1, 0], [0, 0, 1]]

    def misfit(free: Floats) -> Floats:
        return (effects @ (built(free) - covariance) @ effects.T).ravel()

    return built(least_squares(misfit, [1, 1, 0], bounds=([0.05, 0.05, -0.99], [2, 2, 0.99])).x)
