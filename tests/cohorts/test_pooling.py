"""Partial pooling, the learned prior and cross-validation, against brute-force integrals."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal, norm

import fastvb
from fastvb.cli.main import run
from fastvb.cohorts import chains, correction, pooling, population
from fastvb.cohorts.gaussians import Gaussians, log_density
from fastvb.cohorts.groups import Groups, take
from fastvb.cohorts.held_out import folds_of
from fastvb.reports import page
from tests.support.cohorts import DRIFT_ONLY, DRIFTS, cohort, exact_log_likelihood

MEANS, SDS = np.meshgrid(np.linspace(-0.4, 1.1, 76), np.arange(0.005, 0.8, 0.01))
MEANS, SDS = MEANS.ravel(), SDS.ravel()
LOG_HYPERPRIOR = norm.logpdf(MEANS, 0.2, 0.4) + norm.logpdf(SDS, 0, 0.2) + np.log(2 * 0.02 * 0.01)
WITHIN = softmax(norm.logpdf(DRIFTS, MEANS[:, None], SDS[:, None]), axis=1)


@pytest.fixture(scope="module")
def case():
    """The data, their pooled fit, and each sequence's exact log-likelihood by drift."""
    data = cohort(np.random.default_rng(11).normal(0.35, 0.25, 10), 4, 12, seed=12)
    return data, fastvb.fit(data, DRIFT_ONLY, pool="subject"), exact_log_likelihood(data, DRIFTS)


def by_population(logs):
    """From (sequences, drifts) to each subject's log-likelihood (populations, subjects)."""
    return np.log(WITHIN @ np.exp(logs.reshape(-1, 10, len(DRIFTS)).sum(axis=0)).T + 1e-300)


@pytest.mark.parametrize("by_chains", [False, True])
def test_population_subjects_and_evidence_match_a_grid(case, monkeypatch, by_chains):
    data, fits, logs = case
    if by_chains:
        monkeypatch.setattr(correction, "_MOST_CHANGE", 0)
        fits = fastvb.fit(data, DRIFT_ONLY, pool="subject")
        assert fits.contents.populations != case[1].contents.populations
    assert not fits.status.any()
    each = by_population(logs)
    joint = LOG_HYPERPRIOR + each.sum(axis=1)
    assert fits.log_evidence.sum() == pytest.approx(logsumexp(joint), abs=0.2)
    row, weights = fits.population().iloc[0], softmax(joint)
    for name, values in (("mean", MEANS), ("sd", SDS)):
        ends = np.quantile(values, [0.025, 0.975], weights=weights, method="inverted_cdf")
        assert row[name] == pytest.approx(weights @ values, abs=0.01)
        assert [row[f"{name}_lower"], row[f"{name}_upper"]] == pytest.approx(ends, abs=0.025)
    ratios = []
    for subject in range(10):
        own = softmax(np.log(softmax(joint - each[:, subject]) @ WITHIN) + logs[subject::10].sum(0))
        sd = np.sqrt(own @ DRIFTS**2 - (own @ DRIFTS) ** 2)
        assert fits.drift.mean[subject] == pytest.approx(own @ DRIFTS, abs=0.2 * sd)
        ratios.append(fits.drift.sd[subject] / sd)
    # A subject's prior is taken as normal, which is too narrow for an outlier among so few.
    assert np.median(ratios) == pytest.approx(1, abs=0.06)
    assert ratios == pytest.approx([1] * 10, abs=0.25)


def test_gaussian_sites_match_dense_algebra():
    random = np.random.default_rng(13)
    factors = random.normal(size=(3, 2, 2))
    sites = Gaussians(random.normal(size=(3, 2)), factors @ factors.mT + 0.1 * np.eye(2))
    grid, logs, others, means = np.arange(0.04, 2.4, 0.08), [], [], []
    for sd in np.stack(np.meshgrid(grid, grid), axis=-1).reshape(-1, 2):
        prior = np.kron(np.ones((3, 3)), np.eye(2)) + np.diag(np.tile(sd**2, 3))
        joint = prior + np.einsum("jk,jab->jakb", np.eye(3), sites.covariance).reshape(6, 6)
        log_prior = np.sum(np.log(2 * 0.08 / np.sqrt(2 * np.pi) / 0.5) - 2 * sd**2)
        logs.append(multivariate_normal.logpdf(sites.mean.ravel(), cov=joint) + log_prior)
        rest = multivariate_normal.logpdf(sites.mean[1:].ravel(), cov=joint[2:, 2:])
        others.append(rest + log_prior)
        means.append(prior[:2, 2:] @ np.linalg.solve(joint[2:, 2:], sites.mean[1:].ravel()))
    found = population.posterior(sites, 1024)
    assert found.log_evidence == pytest.approx(logsumexp(logs), abs=0.01)
    cavity = population.cavities(sites, found)
    assert cavity.mean[0] == pytest.approx(softmax(others) @ np.array(means), abs=0.03)


def test_chains_find_the_population_from_wrong_sites_and_a_wrong_start():
    random = np.random.default_rng(16)
    factors = 0.5 * random.normal(size=(12, 3, 3))
    real = Gaussians(random.normal(0.5, 0.8, (12, 3)), factors @ factors.mT + 0.05 * np.eye(3))
    exact = population.posterior(real, 1024)
    mean, sd = random.normal(-1, 0.2, (64, 3)), random.uniform(0.1, 0.3, (64, 3))
    start = correction.Population(
        mean, sd, np.full(64, 1 / 64), 0.0, 64.0, False, np.zeros((12, 64))
    )
    precision = 0.6 * np.linalg.inv(real.covariance)
    shift = (precision @ (real.mean + 0.2)[..., None])[..., 0]
    found = chains.sampled(start, shift, precision, lambda u: log_density(real, u), random, 1)
    assert found.sound
    centre, spread = population.mean_given(exact.form)
    variance = exact.weight @ (centre**2 + spread.diagonal(0, 1, 2)) - (exact.weight @ centre) ** 2
    assert found.mean.mean(axis=0) == pytest.approx(exact.weight @ centre, abs=0.05)
    assert found.mean.std(axis=0) == pytest.approx(np.sqrt(variance), rel=0.15)
    assert found.sd.mean(axis=0) == pytest.approx(exact.weight @ exact.sd, abs=0.04)


def test_a_long_ridge_gives_one_answer_whatever_the_seed(monkeypatch):
    """30 subjects that say little. The expected values are from chains with 8 times the effort."""
    data, learned = cohort([0.15] * 60, 12, 24, seed=24), []
    data = take(data, np.flatnonzero((data.labels["half"] == 1) & (data.labels["block"] < 2)))
    learn = pooling.learn
    monkeypatch.setattr(pooling, "learn", lambda *a: learned.append(learn(*a)) or learned[-1])
    for seed in range(3):
        assert not fastvb.fit(data, pool="subject", seed=seed).status.any()
        found, without = learned[-1].posterior, learned[-1].without_each()
        spread = np.sqrt(np.cov(found.mean.T, aweights=found.weight).diagonal())
        assert spread == pytest.approx([0.298, 0.545, 0.096, 0.202], rel=0.2)
        jackknife = np.sqrt(29 * without.var(axis=0))
        assert jackknife == pytest.approx([0.2, 0.425, 0.069, 0.18], rel=0.35)


@pytest.mark.parametrize("by_chains", [False, True])
def test_leaving_a_subject_out_follows_its_real_likelihood(by_chains):
    random = np.random.default_rng(18)
    real = Gaussians(random.normal(0.5, 0.8, (12, 2)), np.tile(0.4 * np.eye(2), (12, 1, 1)))
    sites = Gaussians(real.mean + random.normal(0, 0.4, (12, 2)), 1.3 * real.covariance)
    search = population.posterior(sites, 128).proposal
    points = random.normal(0.5, 1.5, (12, 2, 2048))
    log_site = log_density(sites, points)
    over = log_site + ((points - 0.5) ** 2).sum(axis=1) / 4.5
    bank = correction.Bank(points, over, log_density(real, points) - log_site)
    found = correction.corrected(sites, search, bank, 1024, wide=True)
    if by_chains:
        precision = np.linalg.inv(sites.covariance)
        shift = (precision @ sites.mean[..., None])[..., 0]
        found = chains.sampled(found, shift, precision, lambda u: log_density(real, u), random, 2)
    without = population.left_out(sites, found.mean, found.sd, found.weight, found.residuals).mean
    exact = population.cavities(real, population.posterior(real, 1024)).mean
    error = np.sqrt((without - exact).var(axis=0).sum() / exact.var(axis=0).sum())
    assert error < 0.2  # the sites alone give 0.43


def test_a_population_that_stays_in_doubt_is_flagged(monkeypatch):
    monkeypatch.setattr(correction, "_MOST_CHANGE", 0)
    monkeypatch.setattr(chains, "_DOUBLINGS", 0)
    monkeypatch.setattr(chains, "_FEWEST", np.inf)
    fits = fastvb.fit(cohort([0.2, 0.4] * 2, 2, 8, seed=17), DRIFT_ONLY, pool="subject")
    assert (fits.status == fastvb.Status.NOT_CONVERGED).all()
    table = fits.contrast("half").table.set_index("quantity")
    assert table["lower"].isna().to_dict() == {
        "accuracy": False,
        "crossing_trial": False,
        "logit_drift": True,
    }


def test_held_out_scores_match_a_grid(case):
    data, pooled, logs = case
    fits = {"pooled": pooled, "all": fastvb.fit(data, DRIFT_ONLY, share="all")}
    scores = fastvb.compare(fits, hold_out="subject", folds=5).overall.set_index("fit")["held_out"]
    fold, each = folds_of(Groups(np.arange(10)), 5), by_population(logs)
    own, expected = logs.reshape(4, 10, -1).sum(axis=0).T, {"pooled": 0.0, "all": 0.0}
    for name, terms, prior in (
        ("pooled", each, LOG_HYPERPRIOR),
        ("all", own, norm.logpdf(DRIFTS, 0.2, 0.4)),
    ):
        for subject in range(10):
            trained = prior + terms[:, fold != fold[subject]].sum(axis=1)
            expected[name] += logsumexp(trained + terms[:, subject]) - logsumexp(trained)
    assert scores.to_dict() == pytest.approx(expected, abs=0.6)

    # Held-out sessions are predicted by their own subjects' other sessions.
    fits["alone"] = fastvb.fit(data, DRIFT_ONLY, share="sequence")
    scores = fastvb.compare(fits, hold_out="block", folds=4).overall.set_index("fit")["held_out"]
    evidence = logsumexp(LOG_HYPERPRIOR + each.sum(axis=1))
    total = 0.0
    for block in range(4):
        rest = np.delete(logs, np.s_[10 * block : 10 * block + 10], axis=0)
        total += evidence - logsumexp(LOG_HYPERPRIOR + by_population(rest).sum(axis=1))
    assert scores["pooled"] == pytest.approx(total, abs=1.5)  # that total is joint over subjects
    assert scores["alone"] == pytest.approx(fits["alone"].log_evidence.sum(), abs=1.0)


def test_the_saved_prior_simulates_the_population(tmp_path, capsys):
    data = cohort([0.1, 0.7] * 6, 12, 10, seed=14)
    data.choices.reshape(144, 10)[:, 0] = (data.correct + 1) % 3  # so the intercept is far below 0
    path, prior = tmp_path / "fits.h5", tmp_path / "prior.toml"
    model = {"precision": {"shape": 8, "rate": 2}}
    with fastvb.fit(data, model, share="half", pool="subject", output=path) as fits:
        assert run(["prior", str(path), "-o", str(prior)]) == 1
        assert "half=0; half=1" in capsys.readouterr().err
        assert run(["prior", str(path), "-o", str(prior), "--where", "half=1"]) == 0
        rows = fits.population().query("half == 1").set_index("parameter")
        covariance = fits.contents.populations[1]["new_subject_covariance"]
        assert fastvb.fit(data, prior, share="subject").model == fits.learned_prior(half=1)
    new = fastvb.simulate(prior, sessions=8000, trials=6, correct=2, seed=1).truth
    logits = new["state"].reshape(-1, 6) + np.diff(new["intercept"][:, 1:])
    random = np.random.default_rng(15)
    assert np.sqrt(np.diag(covariance)) == pytest.approx(rows["new_subject_sd"].to_numpy())
    values = random.multivariate_normal(rows["mean"], covariance, 8000)
    drawn = dict(zip(rows.index, values.T, strict=True))
    x = random.normal(size=8000)
    for trial in range(6):
        noise = random.normal(size=8000) * np.exp(-drawn["log_precision"] / 2)
        x = drawn["retention"] * x + drawn["drift"] + noise
        quartiles = np.quantile([logits[:, trial], x + drawn["intercept"]], [0.25, 0.5, 0.75], 1)
        assert quartiles[:, 0] == pytest.approx(quartiles[:, 1], abs=0.15)
    assert rows.loc["intercept", "mean"] < -1


def test_a_cohort_study_shows_that_pooling_helps(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "DOTS_PER_INCH", 30)
    study = {
        "replicates": 6,
        "trials": 10,
        "model": DRIFT_ONLY,
        "truth": {"drift": {"mean": 0.1, "sd": 0.05}},
        "cohort": {"subjects": 10, "conditions": "within", "effect": {"drift": 0.6}},
    }
    rows = fastvb.recover(study, tmp_path).recovery.set_index(["method", "quantity"])
    assert rows.loc[("pooled", "drift"), "rmse"] < 0.7 * rows.loc[("shared", "drift"), "rmse"]
    assert rows.loc[("pooled", "contrast_accuracy"), "excludes_zero"] > 0.6
    assert rows.loc[("pooled", "population_drift_mean"), "rmse"] < 0.15
    assert "false-positive" in (tmp_path / "report.html").read_text()
    assert len(fastvb.regenerate(study, 3)[1].contents.populations) == 2
    with pytest.raises(fastvb.ModelError, match=r"\[cohort\]: effect cannot take 'drft'"):
        fastvb.recover(study | {"cohort": {"effect": {"drft": 1}}})
