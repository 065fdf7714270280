"""Whole mean-field fits, against the paper in plain NumPy."""

import numpy as np
import pytest
from scipy import special, stats

import fastvb
from fastvb import Gamma, Model, Normal, Status
from tests.oracles import evidence
from tests.oracles.meanfield import MeanField
from tests.support.accuracy import LEARNED, LEAST_CONVERGED, MOST_RMSE, recovery, walk

close = np.testing.assert_allclose
MODELS = {
    "walk": walk(),
    "paper": Model.paper(),
    "two choices": walk(2, precision=Gamma(3, 1)),
    "correlated": walk(
        **LEARNED,
        initial=Normal(0.5, 1),
        choice_correlation=[0.7, -0.5, 0],
        transition_correlation=-0.6,
    ),
    "no reference": Model(precision=Gamma(4, 1), slope=Normal([2, 0, -1, 0.5], 0.5)),
    "some fixed": walk(precision=3.0, slope=Normal([1, -1, 0], [0, 0.5, 0]), drift=Normal(0, 0.1)),
    "others fixed": walk(intercept=[0.5, -0.5, 0], initial=1.0, retention=LEARNED["retention"]),
    "all fixed": walk(precision=2.0, slope=[1, -1, 0], intercept=0.3, initial=0.5, drift=0.05),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_fit_agrees_with_plain_numpy(name):
    model = MODELS[name]
    data = fastvb.simulate(model, trials=30, missed=0.1, seed=1)
    fit = fastvb.fit(data, model, method="meanfield", moment_draws=2048)[0]
    modes = (MeanField(model, data.choices, sign=sign).run(128, sweeps=500) for sign in (1, -1))
    plain = max(modes, key=MeanField.bound).run(2048, tolerance=1e-3)
    sd, sds = (
        np.sqrt(np.diag(plain.covariance).clip(0)),
        np.sqrt(plain.covariances[:, [0, 1], [0, 1]]),
    )

    assert fit.status == Status.OK
    assert fit.log_evidence == pytest.approx(plain.bound(), abs=0.1)
    close((fit.state.mean - plain.state[1:]) / sd[1:], 0, atol=0.06)
    close([fit.initial.sd, *fit.state.sd], sd, rtol=0.03, atol=1e-6)
    close(fit.probability.mean, plain.draw()[2].mean(axis=0), atol=0.01)
    assert fit.precision.mean == pytest.approx(plain.precision, rel=0.02)
    for column, (first, rest) in enumerate(
        [(fit.retention, fit.slope), (fit.drift, fit.intercept)]
    ):
        close([first.sd, *rest.sd], sds[:, column], rtol=0.05, atol=1e-6)
        miss = np.abs([first.mean, *rest.mean] - plain.means[:, column])
        assert (miss <= 0.08 * sds[:, column] + 1e-6).all()


@pytest.mark.parametrize("interval", ["equal", "hpd"])
def test_intervals_are_those_of_the_posterior(interval):
    model = walk(2, slope=1.5, intercept=-0.5, precision=Gamma(1, 1))
    options = {"method": "meanfield", "level": 0.9, "interval": interval, "moment_draws": 256}
    fit = fastvb.fit([1, 0, 0, 0, 0, 0, 0, 0], model, **options)[0]
    below = np.array([0.05]) if interval == "equal" else np.linspace(1e-4, 0.0999, 200)
    shares = np.array([below, below + 0.9])
    x = fit.state.mean + fit.state.sd * stats.norm.ppf(shares)[..., None]
    precision = stats.gamma(5, scale=fit.precision.mean / 5).ppf(shares)
    for found, ends in (
        (fit.state.upper - fit.state.lower, x),
        (fit.precision.upper - fit.precision.lower, precision),
        ((fit.probability.upper - fit.probability.lower)[:, 0], special.expit(1.5 * x - 0.5)),
    ):
        close(found, (ends[1] - ends[0]).min(axis=0), rtol=0.02)


def test_the_bound_lies_below_the_evidence():
    data = fastvb.simulate(walk(), sessions=4, trials=15, seed=1)
    for fit in fastvb.fit(data, walk(), method="meanfield", moment_draws=256):
        assert fit.log_evidence < evidence.weigh(walk(), fit.choices, 1000).log_evidence[-1]


@pytest.mark.parametrize(
    ("model", "trials"), [(walk(), 200), (Model.paper(), 90), (Model(choices=3), 200)]
)
def test_sessions_from_the_prior_converge(model, trials):
    data = fastvb.simulate(model, sessions=2000, trials=trials, seed=1)
    fits = fastvb.fit(data, model, method="meanfield", keep="parameters")
    assert np.mean(fits.status == Status.OK) >= LEAST_CONVERGED


def test_probabilities_are_recovered():
    data = fastvb.simulate(walk(), sessions=1000, trials=200, seed=1)
    fits = fastvb.fit(data, walk(), method="meanfield")
    assert recovery(data, fits)["probability"]["rmse"] <= MOST_RMSE


def test_a_hundred_thousand_trials():
    model = walk(precision=Gamma(3, 0.002))
    data = fastvb.simulate(model, trials=100_000, seed=1)
    fit = fastvb.fit(data, model, method="meanfield")[0]
    assert fit.status == Status.OK
    assert np.abs(fit.probability.mean - data.truth["probability"]).mean() < 0.03


def test_long_runs_of_one_choice_settle_in_few_sweeps():
    data = fastvb.simulate(Model(choices=3), sessions=20, trials=17_000, seed=1)
    fits = fastvb.fit(data, Model(choices=3), method="meanfield", keep="parameters")
    assert fits.arrays["diagnostics/iterations"].mean() < 40


@pytest.mark.filterwarnings("error")
def test_a_huge_fixed_precision_raises_no_warning():
    assert fastvb.fit([0, 1, 2], walk(precision=1e12), method="meanfield")[0].status == Status.OK
