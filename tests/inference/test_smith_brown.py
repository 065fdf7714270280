"""Smith and Brown's EM, against their MATLAB program and against dense Gaussian algebra."""

import h5py
import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import fastvb
from fastvb import Status
from fastvb.cli.main import run


def learner(seed, trials=40, missed=0.0):
    random = np.random.default_rng(seed)
    scores = (random.random(trials) < np.linspace(0.15, 0.98, trials)).astype(int)
    return np.where(random.random(trials) < missed, -1, scores)


def dense_states(scores, logit, start, start_variance, noise):
    """The joint normal of x_1..x_K, conditioned on one trial after another at its mode."""
    steps = np.arange(1, len(scores) + 1)
    mean = np.full(len(scores), start)
    covariance = start_variance + noise * np.minimum.outer(steps, steps)
    for k in np.flatnonzero(scores >= 0):
        m, v, column = mean[k], covariance[k, k], covariance[:, k].copy()
        mode = optimize.brentq(
            lambda x, m, v, y: m + v * (y - special.expit(logit + x)) - x,
            *(m - v, m + v),
            args=(m, v, scores[k]),
        )
        p = special.expit(logit + mode)
        mean = mean + column * (mode - m) / v
        covariance = covariance - np.outer(column, column) / (v + 1 / (p * (1 - p)))
    return mean, covariance


def plain_em(scores, chance, free):
    noise, start, start_variance, before = 0.25, 0.0, 0.25, np.inf
    while abs(noise - before) >= 1e-8:
        m, c = dense_states(scores, special.logit(chance), start, start_variance, noise)
        squares = np.sum(np.diff(m) ** 2) + np.trace(np.diff(np.diff(c, axis=0), axis=1))
        before = noise
        if free:
            noise, start, start_variance = (squares + c[0, 0]) / len(m), m[0], c[0, 0]
        else:
            start_variance = noise = (squares + m[0] ** 2 + c[0, 0]) / (len(m) + 1)
    return noise, *dense_states(scores, special.logit(chance), start, start_variance, noise)


@pytest.mark.parametrize("start", ["free", "chance"])
def test_it_agrees_with_dense_algebra(start):
    scores = np.append(learner(1, missed=0.1), 1)
    noise, mean, covariance = plain_em(scores, 0.25, start == "free")
    sd, logit = np.sqrt(np.diag(covariance)), special.logit(0.25)
    fit = fastvb.fit(scores, method="em", chance=0.25, start=start, draws=4000)[0]
    assert fit.status == Status.OK
    assert 1 / fit.precision.mean == pytest.approx(noise, rel=1e-4)
    assert fit.state.mean == pytest.approx(mean, abs=1e-4)
    assert fit.state.sd == pytest.approx(sd, abs=1e-4)
    lower = special.expit(logit + stats.norm.ppf(0.025, mean, sd))
    assert fit.probability.lower[:, 1] == pytest.approx(lower, abs=1e-4)
    assert fit.probability.upper[:, 0] == pytest.approx(1 - lower, abs=1e-4)
    average, _ = integrate.quad(
        lambda z: stats.norm.pdf(z) * special.expit(logit + mean[-1] + sd[-1] * z), -9, 9
    )
    assert fit.probability.mean[-1] == pytest.approx([1 - average, average], abs=1e-4)
    assert fit.learning_trial == np.flatnonzero(stats.norm.sf(0, mean, sd) < 0.95)[-1] + 2
    assert np.cov(fit.draws.state) == pytest.approx(covariance, abs=0.1 * covariance.max())


def test_it_reproduces_the_matlab_program(shared, tmp_path):
    source, output = shared / "data" / "smith_matlab_answers.h5", tmp_path / "fits.h5"
    assert run(["fit", str(source), "-o", str(output), "--method=em", "--chance=0.5", "-q"]) == 0
    with h5py.File(source) as theirs, fastvb.load(output) as fits:
        for fit, curve in zip(fits, theirs["matlab_median_probability"], strict=True):
            assert np.abs(fit.probability.median[:, 1] - curve).mean() < 0.005
            assert np.abs(fit.probability.mean[:, 1] - curve).mean() < 0.005
        assert np.abs(fits.learning_trial - theirs["matlab_learning_trial"]).max() <= 3
        assert not {"log_evidence", "precision/sd", "slope/mean"} & set(fits.arrays)


def test_a_free_start_falls_back_to_chance():
    data = [[1] * 30, [0] * 30, [1], [-1, -1], learner(0)]
    fits = fastvb.fit(data, method="em", chance=0.5)
    fixed = fastvb.fit(data, method="em", chance=0.5, start="chance")
    assert fits.status.tolist() == [Status.STARTED_AT_CHANCE] * 3 + [Status.NO_DATA, Status.OK]
    assert fixed.status.tolist() == [Status.OK] * 3 + [Status.NO_DATA, Status.OK]
    np.testing.assert_array_equal(fits[0].state.mean, fixed[0].state.mean)
    assert fits[0].probability.median[-1, 1] > 0.95 > 0.05 > fits[1].probability.median[-1, 1]
    assert fits[3].probability.mean == pytest.approx(0.5)


def test_recoding_and_trailing_misses_change_nothing():
    data = [learner(seed, 5 + 3 * seed) for seed in range(20)]
    fits = fastvb.fit(data, method="em", chance=0.3, interval="hpd")
    recoded = [np.append(1 - scores, [-1, -1]) for scores in data]
    others = fastvb.fit(recoded, method="em", chance=0.3, interval="hpd", correct=0)
    for fit, other in zip(fits, others, strict=True):
        assert fit.learning_trial == other.learning_trial
        for name in fit.probability:
            assert other.probability[name][:-2, ::-1] == pytest.approx(fit.probability[name], 1e-5)


@pytest.mark.parametrize(
    ("choices", "model", "message"),
    [([0, 1, 2], None, "correct against error"), ([0, 1], {"drift": 0.1}, "does not apply")],
)
def test_what_it_cannot_fit_is_refused(tmp_path, choices, model, message):
    with pytest.raises(fastvb.ModelError, match=message):
        fastvb.fit(choices, model, method="em", output=tmp_path / "fits.h5")
    assert not list(tmp_path.iterdir())


def test_chance_marks_scores_unless_the_correct_choice_is_known():
    data = fastvb.simulate({"choices": 2}, trials=9, correct=0)
    assert fastvb.fit(data, method="em", chance=0.5).correct == [0]
    assert fastvb.fit(data.choices, method="em", chance=0.5).correct == [1]
    assert "learning_trial" not in fastvb.fit(data.choices, method="em").arrays
