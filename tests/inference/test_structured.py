"""The structured method, against exact posteriors."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import fastvb
from fastvb import Beta, Gamma, Model, Normal, Status
from fastvb.inference import sampling
from fastvb.inference.prediction import one_step_ahead
from fastvb.settings import Settings
from tests.oracles import evidence, grid
from tests.support.accuracy import (
    MOST_EVIDENCE_ERROR,
    NUTS_LIMITS,
    evidence_errors,
    nuts_errors,
    walk,
)

close = np.testing.assert_allclose
FIXED = Model(precision=3.0, slope=[1, -1, 0.2], intercept=[-0.5, 0, 0.3], initial=Normal(0.5, 1))
MIXED = [1, 2, 1, 2, -1, 2, 0, 2, 0, 0, 2, 0, -1, -1, 1, 0, 0, 2, 0, 0]
STATES = np.linspace(-45, 45, 721)
# Long runs of one choice skew the state, which is what a Gaussian filter gets wrong.
CASES = {
    "mixed": (FIXED, MIXED),
    "decaying": (replace(FIXED, retention=0.8, drift=0.2, initial=-1.0), MIXED),
    "long run": (FIXED, MIXED + [0] * 120 + MIXED),
    "one error": (walk(2, precision=4.0, slope=1.0, intercept=0.0), [0] * 100 + [1] + [0] * 99),
    "large steps": (replace(FIXED, precision=0.5), [0] * 12 + [2, 1, 1, 1, 1, 1, 1, 2] + [0] * 10),
}


def as_dataset(choices, model):
    return fastvb.fit(choices, model, keep="parameters").data


@pytest.fixture(params=["importance", "chains"])
def route(request, monkeypatch):
    if request.param == "chains":
        monkeypatch.setattr(sampling, "MOST_FOR_IMPORTANCE", 0)


@pytest.mark.parametrize("name", CASES)
def test_fixed_parameters_give_the_grids_posterior(name):
    model, choices = CASES[name]
    exact, fit = grid.posterior(model, choices, STATES), fastvb.fit(choices, model, effort=16)[0]
    assert fit.status == Status.OK
    assert fit.log_evidence == pytest.approx(exact.log_likelihood, abs=MOST_EVIDENCE_ERROR)
    for found, weights in (fit.filtered_state, exact.filtered), (fit.state, exact.smoothed):
        mean, sd = grid.mean_and_sd(exact.states, weights)
        assert np.mean(np.abs(found.mean - mean) / sd) < NUTS_LIMITS["probability"]
        assert np.mean(np.abs(found.sd / sd - 1)) < 0.1

    mean, sd = exact.probability()
    assert np.abs(fit.probability.mean - mean).mean() < NUTS_LIMITS["probability"] * sd.mean()


@pytest.mark.parametrize("name", ["mixed", "decaying", "long run", "large steps"])
def test_fixed_parameters_give_the_grids_intervals(name):
    model, choices = CASES[name]
    exact, fit = grid.posterior(model, choices, STATES), fastvb.fit(choices, model, effort=16)[0]
    sd = exact.probability()[1].mean()
    for found, share in (fit.probability.lower, 0.025), (fit.probability.upper, 0.975):
        ends = np.transpose(
            [grid.quantiles(each, exact.smoothed, share) for each in exact.curves.T]
        )
        assert np.abs(found - ends).mean() < NUTS_LIMITS["interval ends"] * sd


def test_an_hpd_holds_its_share_and_is_narrower():
    model, choices = CASES["one error"]
    exact = grid.posterior(model, choices, STATES)
    equal, hpd = (
        fastvb.fit(choices, model, interval=each, effort=8)[0].probability
        for each in ("equal", "hpd")
    )
    inside = (hpd.lower[:, 1:] <= exact.curves[:, 1]) & (exact.curves[:, 1] <= hpd.upper[:, 1:])
    assert (exact.smoothed * inside).sum(axis=1).mean() == pytest.approx(0.95, abs=0.02)
    assert (hpd.upper - hpd.lower).mean() < 0.8 * (equal.upper - equal.lower).mean()


@pytest.mark.parametrize(
    "model",
    [
        walk(precision=Gamma(3, 1), choice_correlation=[0.8, -0.6, 0]),
        walk(slope=Normal([1, 0.5, 0], [0, 1, 0]), intercept=Normal(0.2, [1, 0, 0])),
        walk(2, precision=Gamma(3, 1), slope=Normal(0.3, 1), initial=Normal(1, 0.5)),
        Model(
            precision=Gamma(3, 1),
            slope=Normal([1, 0, -0.5], [0.5, 1, 0.8]),
            intercept=Normal([0, 0.5, -1], [1, 0.5, 1.5]),
        ),
    ],
    ids=["correlated", "some fixed", "unequal modes", "no reference"],
)
def test_learned_parameters_have_the_exact_posterior(model, route):
    choices = np.minimum(MIXED, model.choices - 1)
    exact, fit = evidence.weigh(model, choices, 8000), fastvb.fit(choices, model, effort=16)[0]
    values = np.column_stack([np.exp(exact.points[:, 0]), exact.points[:, 1:]])
    mean, sd = grid.mean_and_sd(values, exact.weights)

    def found(each):
        return np.append(
            fit.precision[each], np.column_stack([fit.slope[each], fit.intercept[each]])
        )

    assert (np.abs(found("mean") - mean) <= 0.12 * sd + 1e-6).all()
    close(found("sd"), sd, rtol=0.1, atol=1e-6)
    error = np.hypot(exact.error, fit.log_evidence_error)
    assert fit.log_evidence == pytest.approx(exact.log_evidence[-1], abs=4 * error)


def test_the_scale_ridge_is_followed_out_of_its_funnel(route):
    """One choice nearly throughout fixes only slope × step, and the default prior spans both."""
    model, choices = Model(choices=3), [0, 2, 0] + [2] * 10 + [0] + [2] * 156
    exact = evidence.weigh(model, choices, 3000)
    fits = [fastvb.fit(choices, model, seed=seed)[0] for seed in range(12)]
    precisions, evidences = np.transpose([(fit.precision.mean, fit.log_evidence) for fit in fits])
    mean, sd = grid.mean_and_sd(np.exp(exact.points[:, 0]), exact.weights)
    assert np.abs(precisions - mean).mean() < NUTS_LIMITS["precision"] * sd
    assert evidences.mean() == pytest.approx(exact.log_evidence[-1], abs=0.2)


def test_retention_and_drift_agree_with_quadrature(route):
    priors = {"retention": Normal(0.7, 0.1), "drift": Normal(-0.1, 0.2)}
    model = replace(FIXED, transition_correlation=0.7, **priors)
    nodes, weights = np.polynomial.hermite_e.hermegauss(9)
    u, v = np.reshape(np.meshgrid(nodes, nodes), (2, -1))
    points = np.column_stack([0.7 + 0.1 * u, -0.1 + 0.2 * (0.7 * u + np.sqrt(0.51) * v)])
    steps = (replace(FIXED, retention=retention, drift=drift) for retention, drift in points)
    logs = [grid.posterior(each, MIXED, STATES[::3]).log_likelihood for each in steps]
    weights = np.outer(weights, weights).ravel() / weights.sum() ** 2 * np.exp(logs)

    fit = fastvb.fit(MIXED, model, effort=16)[0]
    mean, sd = grid.mean_and_sd(points, weights / weights.sum())
    close(([fit.retention.mean, fit.drift.mean] - mean) / sd, 0, atol=0.1)
    close([fit.retention.sd, fit.drift.sd], sd, rtol=0.1)
    assert fit.log_evidence == pytest.approx(np.log(weights.sum()), abs=0.1)
    assert fit.drift.shift == pytest.approx((mean[1] + 0.1) / 0.2, abs=0.1)
    assert fit.drift.contraction == pytest.approx(1 - (sd[1] / 0.2) ** 2, abs=0.1)


def test_a_bounded_retention_agrees_with_quadrature(route):
    shares = (np.arange(40) + 0.5) / 40
    points = stats.beta(3, 2).ppf(shares)
    steps = (replace(FIXED, retention=retention) for retention in points)
    weights = np.exp([grid.posterior(each, MIXED, STATES[::3]).log_likelihood for each in steps])
    fit = fastvb.fit(MIXED, replace(FIXED, retention=Beta(3, 2)), effort=16, draws=64)[0]
    mean, sd = grid.mean_and_sd(points, weights / weights.sum())
    assert fit.retention.mean == pytest.approx(mean, abs=0.1 * sd)
    assert fit.retention.sd == pytest.approx(sd, rel=0.1)
    assert fit.log_evidence == pytest.approx(np.log(weights.mean()), abs=0.1)
    assert fit.retention.shift == pytest.approx((mean - 0.6) / 0.2, abs=0.1)
    assert 0 < fit.draws.retention.min() < fit.draws.retention.max() < 1


def test_a_bounded_prior_is_simulated_and_reported():
    model = Model.from_dict({"choices": 2, "retention": {"a": 3, "b": 2}})
    truth = fastvb.simulate(model, sessions=2000, trials=1, seed=1).truth["retention"]
    assert stats.kstest(truth, stats.beta(3, 2).cdf).pvalue > 1e-3
    unobserved = fastvb.fit([[-1, -1], [0, 1]], model)[0].retention
    close([unobserved.lower, unobserved.upper], stats.beta(3, 2).interval(0.95))
    with pytest.raises(fastvb.ModelError, match="beta prior needs the default method"):
        fastvb.fit([0, 1], model, method="meanfield")


def test_the_nuts_reference(shared, route):
    for case, errors in nuts_errors(shared / "reference" / "nuts.h5").items():
        assert all(errors[name] <= limit for name, limit in NUTS_LIMITS.items()), (case, errors)


@pytest.mark.parametrize("model", [Model(choices=3), Model.paper()], ids=["default", "paper"])
def test_the_evidence_is_near_the_exact_one(model):
    errors, _ = evidence_errors(model, sessions=8, trials=40, points=1000, seed=1)
    assert np.median(np.abs(errors)) < MOST_EVIDENCE_ERROR


def test_the_evidences_stated_error_is_its_spread_and_effort_shrinks_it(route):
    spreads = []
    for effort in 1, 8:
        fits = [fastvb.fit(MIXED, walk(), effort=effort, seed=seed)[0] for seed in range(120)]
        found, stated = np.transpose([(fit.log_evidence, fit.log_evidence_error) for fit in fits])
        assert 0.7 < found.std() / np.sqrt(np.mean(stated**2)) < 1.3
        spreads.append(np.std([fit.precision.mean for fit in fits]))
    assert spreads[1] < 0.6 * spreads[0]


def test_a_hard_sequence_gets_more_effort():
    surprising = [0] * 30 + [1] * 30 + [2] * 30 + [0] * 30
    fits = fastvb.fit([[0, 1], surprising], walk(slope=Normal(0, 0.2)))
    assert (fits.status == Status.OK).all()
    assert fits.diagnostics.iterations[1] > 1.5 * fits.diagnostics.iterations[0]
    assert fits.diagnostics.effective_draws.min() > 100


def test_a_sampler_that_falls_short_is_flagged(monkeypatch):
    """With more choices than importance sampling can bear, and the chains taken away."""
    monkeypatch.setattr(sampling, "MOST_FOR_IMPORTANCE", 1000)
    monkeypatch.setattr(sampling, "draw_by_chains", sampling.draw_by_importance)
    fits = fastvb.fit(np.arange(96) // 3, Model(choices=32, intercept=Normal(0, 10)), effort=0.25)
    assert fits.status_counts() == {Status.UNRELIABLE: 1}


def test_renaming_the_choices_matters_no_more_than_the_seed():
    model, names = Model(choices=4), np.array([2, 0, 3, 1])
    data = fastvb.simulate(model, sessions=60, trials=40, seed=1)
    for correct in None, 1:
        choices = data.choices.reshape(60, 40)
        one, reseeded = (fastvb.fit(choices, model, correct=correct, seed=each) for each in (1, 2))
        renamed = fastvb.fit(names[choices], model, correct=correct and names[correct], seed=1)
        for name in (
            "probability/mean",
            "slope/mean",
            "state/mean",
            "precision/mean",
            "log_evidence",
        ):
            values = renamed.arrays[name]
            by_name = np.abs((values[:, names] if values.ndim > 1 else values) - one.arrays[name])
            assert by_name.mean() < 1.4 * np.abs(reseeded.arrays[name] - one.arrays[name]).mean()


@pytest.mark.parametrize("name", ["mixed", "decaying", "large steps"])
def test_one_step_ahead_with_fixed_parameters_is_the_grids_prediction(name):
    model, choices = CASES[name]
    exact = grid.posterior(model, choices, STATES)
    found = one_step_ahead(as_dataset(choices, model), model, Settings())
    close(found, exact.predicted @ exact.curves, atol=0.02)


def test_one_step_ahead_averages_over_the_parameters_so_far():
    choices, model = np.array(MIXED), walk()
    found = one_step_ahead(as_dataset(choices, model), model, Settings(effort=8))
    exact = np.exp(np.diff(evidence.weigh(model, choices, 8000).log_evidence))
    close(found[np.arange(len(choices)), choices][choices >= 0], exact[choices >= 0], atol=0.03)


@pytest.mark.parametrize("trial", [0, 5, 8, 20, 39])
def test_no_trial_has_a_say_in_its_own_or_an_earlier_prediction(trial):
    model = Model(choices=3)
    data = fastvb.simulate(model, trials=[40, 7], seed=1)
    changed = data.choices.copy()
    changed[trial:40] = (changed[trial:40] + 1) % 3
    one, other = (
        one_step_ahead(replace(data, choices=each), model, Settings())
        for each in (data.choices, changed)
    )
    differs = (one != other).any(axis=1)
    np.testing.assert_array_equal(np.flatnonzero(differs), np.arange(trial + 1, 40))


@pytest.mark.parametrize("seed", range(8))
def test_a_few_explosive_paths_do_not_derail_the_states_interval(seed):
    model = Model(choices=3, retention=Normal(1.0, 0.1), drift=Normal(0, 0.3))
    fit = fastvb.fit([0, 1, 2, 0, 0] + [-1] * 150, model, draws=384, seed=seed)[0]
    assert (fit.state.sd[-1] > 100 * np.median(np.abs(fit.draws.state[-1]))).all()
    inside = (fit.state.lower[:, None] <= fit.draws.state) & (
        fit.draws.state <= fit.state.upper[:, None]
    )
    assert 0.88 < inside.mean(axis=1).min() <= inside.mean(axis=1).max() < 0.995


@pytest.mark.parametrize(
    "keys",
    [
        {"slope": Normal(0, 1000)},
        {"correct_slope": Normal(0, 1000)},
        {"covariates": [fastvb.Covariate("previous_choice", weight=Normal(0, 1000))]},
    ],
)
def test_a_prior_too_vague_to_search_is_flagged(keys):
    assert fastvb.fit([0, 1, 0], Model(**keys), correct=0).status[0] == Status.UNRELIABLE


def test_vagueness_is_judged_in_logits():
    rescaled = Model(slope=Normal(0, 1000), initial=Normal(0, 0.001), precision=1e6)
    assert fastvb.fit([0, 1, 0], rescaled).status[0] == Status.OK
