"""Forecasts, replicates and one-step-ahead probabilities."""

import numpy as np
import pytest
from scipy import special

import fastvb
from fastvb import Covariate, DataError, Model, ModelError
from tests.support.exact_paths import (
    CHOICES,
    CURVES,
    DRIFT,
    GRID,
    INTERCEPT,
    NOISE,
    SLOPE,
    STEP,
)
from tests.support.richer import SIGNALS


def test_a_forecast_is_the_last_state_carried_forward(fixed, exact):
    ahead, random = fixed.forecast(15), np.random.default_rng(1)
    steps = random.normal(DRIFT, np.sqrt(NOISE), (15, exact.shape[1]))
    states = GRID[exact[-1]] + steps.cumsum(axis=0)
    curves = special.softmax(states[..., None] * SLOPE + INTERCEPT, axis=-1)
    assert ahead.mean[0] == pytest.approx(curves.mean(axis=1), abs=0.02)
    ends = np.quantile(curves[..., 0], [0.025, 0.975], axis=1)
    assert ahead.lower[0, :, 0] == pytest.approx(ends[0], abs=0.05)
    assert ahead.upper[0, :, 0] == pytest.approx(ends[1], abs=0.02)


@pytest.mark.parametrize("afresh", [False, True])
def test_replicates_have_the_predictive_frequencies(fixed, exact, afresh):
    expected = CURVES[exact[1:]].mean(axis=1)
    if afresh:
        belief = np.bincount(exact[0], minlength=len(GRID))
        for k in range(len(CHOICES)):
            belief = belief @ STEP
            expected[k] = belief @ CURVES / belief.sum()
    made = fixed.replicate(8000, afresh=afresh)
    assert (made[CHOICES < 0] == -1).all()
    shares = (made[..., None] == np.arange(3)).mean(axis=1)
    assert shares[CHOICES >= 0] == pytest.approx(expected[CHOICES >= 0], abs=0.03)


def test_a_forecast_takes_the_future_covariates(signals):
    with pytest.raises(DataError, match="needs 'tone'"):
        signals.forecast(2)
    with pytest.raises(DataError, match="tone is nan"):
        signals.forecast(2, columns={"tone": [0, np.nan]})
    ahead = signals.forecast(2, [1, 0], columns={"tone": [[3, -3], [0, 1]]})
    data = signals.data
    columns = {
        name: [np.append(values[:30], each[0]), np.append(values[30:], each[1])]
        for name, each in {
            "tone": [[0, 1], [3, -3]],
            "rt": [[np.nan] * 2] * 2,
            "day": [[1, 1]] * 2,
        }.items()
        for values in [data.trial_labels[name]]
    }
    longer = [np.append(each, [-1, -1]) for each in np.split(data.choices, [30])]
    by_hand = fastvb.fit(longer, SIGNALS, columns=columns, threads=1)
    np.testing.assert_allclose(ahead.mean, [by_hand[i].probability.mean[-2:] for i in (1, 0)])


def test_history_limits_a_forecast_and_follows_fresh_replicates():
    sticky = Covariate("previous_choice", weight=30.0)
    fits = fastvb.fit([1, 1, -1, 0, 0], Model(slope=0.0, covariates=[sticky]), threads=1)
    assert fits.forecast(1).mean[0, 0, 0] > 0.999
    with pytest.raises(ModelError, match="1 trial ahead"):
        fits.forecast(2)
    along, afresh = fits.replicate(100), fits.replicate(100, afresh=True)
    assert (along[1] == 1).all() and (along[4] == 0).all()
    assert (afresh[[0, 3]] == afresh[[1, 4]]).all() and (afresh[1] != afresh[3]).any()


def test_one_step_ahead_knows_nothing_of_the_trial_or_later_ones():
    choices = np.array([0, 1, 1, 0, 1, 1, 1, 0, 1, 1, 1, 1])
    one, other = (
        fastvb.fit(each, correct=1, threads=1).one_step_ahead(threads=1)
        for each in (choices, np.append(choices[:9], [0, 0, 0]))
    )
    np.testing.assert_allclose(one[:10], other[:10], atol=1e-6)
    assert (one[10:, 1] > other[10:, 1] + 0.05).all()
    with pytest.raises(ModelError, match="structured"):
        fastvb.fit(choices, method="meanfield").one_step_ahead()
