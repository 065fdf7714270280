"""Richer models with fixed parameters, against their definitions in NumPy and SciPy."""

import numpy as np
import pytest
from scipy import special

import fastvb
from fastvb import Coupling, Covariate, Days, Model, Normal, Signal, Stimuli
from tests.oracles import richer

GRID = np.linspace(-7, 7, 281)
CHOICES = np.array([0, 2, 2, -1, 2, 1, 1, 2, -1, -1, 0, 2])
DAYS = np.array([1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 3, 3])
REWARD = np.array([0.5, 1, 0, 7, 2, 1, -1, 1, 7, 7, 1, 0])  # a missed trial's must be ignored
TONE = np.cos(np.arange(12.0))
COLUMNS = {"day": DAYS, "reward": REWARD, "tone": TONE}
SLOPE, INTERCEPT = np.array([-0.5, 0, 1.0]), np.array([0.2, 0, -0.3])
FIXED = {"slope": list(SLOPE), "intercept": list(INTERCEPT), "precision": 9.0}


def fitted(model, columns=COLUMNS, **options):
    """The sequence twice over, so that the second could take history from the first."""
    return fastvb.fit([CHOICES, CHOICES], model, columns=columns, threads=1, effort=4, **options)


def choice_likelihoods(offsets):
    curves = special.softmax(SLOPE * GRID[:, None] + INTERCEPT + offsets[:, None], axis=-1)
    return np.where(CHOICES[:, None] < 0, 1, curves[np.arange(len(CHOICES)), :, CHOICES])


def assert_matches(fit, exact):
    log_evidence, mean, sd = exact
    assert fit.log_evidence == pytest.approx(log_evidence, abs=0.03)
    assert np.abs((fit.state.mean - mean) / sd).max() < 0.12
    np.testing.assert_allclose(fit.state.sd, sd, rtol=0.1)


@pytest.mark.parametrize("column", ["reward", None])
def test_history_stops_at_misses_days_and_sequences(column):
    covariates = [
        Covariate("previous_choice", weight=0.9),
        Covariate("previous_reward", column=column, weight=-0.7),
        Covariate("previous_reward", "state", column, weight=0.3),
        Covariate("tone", weight=1.1),
        Covariate("tone", "state", weight=-0.4),
    ]
    model = Model(**FIXED, reference=1, covariates=covariates, days=Days("day", 1.0))
    rewards = REWARD if column else CHOICES == 2
    chosen, rewarded = richer.history(CHOICES, DAYS, rewards, 3)
    offsets = 0.9 * chosen - 0.7 * rewarded + 1.1 * np.outer(TONE, [1, 0, 1])
    likelihoods = choice_likelihoods(offsets)
    sds = np.exp(np.diff(DAYS, prepend=1)) / 3
    exact = richer.on_grid(GRID, (0, 0.5), 0.3 * rewarded.sum(1) - 0.4 * TONE, sds, likelihoods)
    fits = fitted(model, correct=2)
    assert_matches(fits[0], exact)
    assert_matches(fits[1], exact)

    draws = fits.sample(5)
    own = offsets[:, None] + INTERCEPT + draws.state[12:, :, None] * SLOPE
    np.testing.assert_allclose(draws.probability[12:], special.softmax(own, axis=-1), atol=1e-6)


@pytest.mark.parametrize("kind", ["lognormal", "gamma", "poisson"])
def test_a_signal_may_be_censored_or_missing_by_itself(kind):
    values = np.array([1.4, np.nan, 0.9, 0.7, 2.0, 1.1, 3.5, 0.4, np.nan, 2.0, 0.6, 0.5])
    signal = Signal("v", kind, -0.5, 0.1, -1.0, deadline=2.0)
    if kind == "poisson":
        signal, values = Signal("v", kind, 0.6, 1.0, -1.0), np.floor(values * 3 - 1)
    likelihoods = choice_likelihoods(np.zeros((12, 3)))
    likelihoods *= [richer.signal_likelihood(signal, value, GRID) for value in values]
    exact = richer.on_grid(GRID, (0, 0.5), np.zeros(12), np.full(12, 1 / 3), likelihoods)
    assert_matches(fitted(Model(**FIXED, signals=[signal]), {"v": values})[1], exact)


def assert_vector_matches(fits, exact, centring):
    log_evidence, ahead, probability, state = exact
    assert fits[1].log_evidence == pytest.approx(log_evidence, abs=0.06)
    np.testing.assert_allclose(fits.one_step_ahead(1, threads=1), ahead, atol=0.015)
    np.testing.assert_allclose(fits[1].probability.mean, probability, atol=0.025)
    np.testing.assert_allclose(fits.sample(2000, 1).probability.mean(1), probability, atol=0.025)
    np.testing.assert_allclose(fits[1].state.mean, state @ centring, atol=0.08)


def test_a_state_for_each_choice_with_a_drifting_weight_and_days():
    sticky = Covariate("previous_choice", weight=Normal(0.5, 0.4), drifts=True, log_step=-2.0)
    model = Model(
        intercept=list(INTERCEPT),
        precision=16.0,
        retention=0.9,
        states="per_choice",
        covariates=[sticky],
        days=Days("day", 0.7),
    )
    chosen, ratios = (
        richer.history(CHOICES, DAYS, REWARD, 3)[0],
        np.exp(0.7 * np.diff(DAYS, prepend=1)),
    )
    exact = richer.weighted_paths(
        CHOICES,
        ([0, 0, 0, 0.5], [0.5, 0.5, 0.5, 0.4]),
        np.diag([0.9, 0.9, 0.9, 1]),
        ratios[:, None, None] * np.diag([0.25, 0.25, 0.25, np.exp(-2)]),
        lambda k, x: INTERCEPT + x[:, :3] + x[:, 3:] * chosen[k],
    )
    centring = np.eye(4)
    centring[:3, :3] -= 1 / 3
    assert_vector_matches(fitted(model), exact, centring)


def test_coupled_stimuli():
    cues, answers = np.array([0, 1, 1, 0, 1, 0, 0, 1, 0, 1, 0, 1]), [2, 0]
    model = Model(
        intercept=list(INTERCEPT),
        precision=6.25,
        states="per_stimulus",
        stimuli=Stimuli("cue", ["a", "b"], answers),
        coupling=Coupling(0.8, -0.15, 0.5),
    )
    exact = richer.weighted_paths(
        CHOICES,
        (0, 0.5),
        np.array([[0.8, -0.15], [-0.15, 0.8]]),
        [0.4 * np.array([[1, 0.5], [0.5, 1]])] * 12,
        lambda k, x: INTERCEPT + np.outer(x[:, cues[k]], np.eye(3)[answers[cues[k]]]),
    )
    fits = fitted(model, {"cue": np.array(["a", "b"])[cues]})
    assert_vector_matches(fits, exact, np.eye(2))
    # Steps z1 + z2 / 2 and z1 / 2 + z2 have covariance 1 and variances 1.25.
    np.testing.assert_allclose(fits[0].noise_correlation.mean, [[1, 0.8], [0.8, 1]])
