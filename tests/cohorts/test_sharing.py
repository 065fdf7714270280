"""Shared parameters: against a grid, and through everything that reads a fit."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

import fastvb
from fastvb.batch import pieces
from fastvb.cohorts import models
from fastvb.cohorts.groups import Groups, take
from tests.support.cohorts import DRIFT_ONLY, DRIFTS, cohort, exact_log_likelihood

LOG_PRIOR = norm.logpdf(DRIFTS, 0.2, 0.4) + np.log(DRIFTS[1] - DRIFTS[0])


@pytest.mark.parametrize("choices", [2, 4])
def test_evidence_and_drift_match_a_grid(choices):
    data = cohort([0.1, 0.5, 0.3], 8, 12, seed=choices, choices=choices)
    fits = fastvb.fit(data, DRIFT_ONLY, share="subject", effort=4)
    exact = exact_log_likelihood(data, DRIFTS)
    for subject in range(3):
        own = fits.where(subject=subject)
        joint = exact[own].sum(axis=0) + LOG_PRIOR
        weights = np.exp(joint - logsumexp(joint))
        mean = weights @ DRIFTS
        sd = np.sqrt(weights @ (DRIFTS - mean) ** 2)
        assert fits.log_evidence[own].sum() == pytest.approx(logsumexp(joint), abs=0.15)
        assert fits.drift.mean[own] == pytest.approx(mean, abs=0.15 * sd)
        assert fits.drift.sd[own] == pytest.approx(sd, rel=0.1)


def test_recoded_results_describe_every_choice():
    data = cohort([0.2, 0.6], 5, 10, seed=1, choices=4)
    fits = fastvb.fit(data, share="subject", draws=256)
    draws = fits.sample(256)
    assert np.array_equal(draws.drift, fits.draws.drift)
    assert np.array_equal(draws.drift[0], draws.drift[2])  # one subject: the draws are joint
    assert np.abs(draws.probability.mean(axis=1) - fits.probability.mean).max() < 0.06
    seen = np.flatnonzero(data.choices[:10] >= 0)
    logs = draws.log_probability()[seen, :, data.choices[seen]].sum(axis=0)
    assert draws.log_likelihood[0] == pytest.approx(logs, abs=1e-3)
    centred = draws.slope - draws.slope.mean(axis=-1, keepdims=True)
    assert draws.logit_step == pytest.approx(centred / np.sqrt(draws.precision)[..., None], 1e-5)
    assert np.array_equal(fits.slope.mean, np.eye(4)[data.correct])
    assert fits.forecast(3, [1, 2]).mean.sum(axis=-1) == pytest.approx(1)


def test_renaming_the_choices_changes_nothing():
    data, new = cohort([0.2, 0.6], 4, 10, seed=2), np.array([2, 0, 1, -1], np.int8)
    renamed = replace(data, choices=new[data.choices], correct=new[data.correct])
    one, other = (fastvb.fit(each, share="subject") for each in (data, renamed))
    assert np.array_equal(one.probability.mean, other.probability.mean[:, new[:3]])


@pytest.mark.parametrize("options", [{"share": "subject"}, {"share": "half", "pool": "subject"}])
def test_any_way_of_running_gives_one_result(options, tmp_path, monkeypatch):
    data = cohort(np.linspace(0, 0.6, 6), 3, 10, seed=3)
    whole = fastvb.fit(data, threads=1, draws=8, **options)
    monkeypatch.setattr(pieces, "FIRST_TRIALS", 25)
    with ThreadPoolExecutor(2) as executor:
        spread = fastvb.fit(data, executor=executor, draws=8, **options)
    with fastvb.fit(data, output=tmp_path / "f.h5", threads=2, draws=8, **options) as saved:
        for path in whole.contents.fields:
            assert np.array_equal(whole.arrays[path], saved.arrays[path][:]), path
            assert np.array_equal(whole.arrays[path], spread.arrays[path]), path
        assert np.array_equal(saved.sample(8, [7]).drift, whole.draws.drift[[7]])
        assert saved.contents.populations == whole.contents.populations
        assert saved.summary()["group"].tolist() == data.labels["subject"].tolist()


def test_a_sequence_without_data_borrows_from_its_group():
    data = cohort([0.8, 0.8], 20, 10, seed=4)
    data.choices.reshape(40, -1)[[0, *range(1, 40, 2)]] = -1
    fits = fastvb.fit(data, DRIFT_ONLY, share="subject")
    assert fits.status[:2].tolist() == [fastvb.Status.OK, fastvb.Status.NO_DATA]
    assert fits.drift.mean[0] > 0.55
    assert (fits.drift.mean[1], fits.log_evidence[1]) == (0.2, 0)


def test_without_a_correct_choice_the_drift_points_to_the_favourite():
    truth = fastvb.Model(slope=[0, 0, 1], intercept=0, drift=0.2, precision=9.0)
    fits = fastvb.fit(fastvb.simulate(truth, sessions=60, trials=15, seed=5), share="all")
    assert fits.drift.lower[0] > 0
    assert fits.slope.mean[0].argmax() == 2


def test_defaults_fill_only_what_the_user_left_out():
    data = cohort([0.2], 2, 5, seed=6)
    assert fastvb.fit(data, {"drift": 0.0}, share="all").model.drift == 0
    assert fastvb.fit(data, {"drift": 0.0}, share="all").retention.sd[0] > 0
    assert fastvb.fit(data, fastvb.Model(), share="all").model == fastvb.Model(3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"share": "subjct"}, "Did you mean 'subject'"),
        ({"share": "subject,"}, "names of labels"),
        ({"share": "subject", "method": "meanfield"}, "default method"),
        ({"pool": "subject", "method": "em"}, "default method"),
        ({"pool": "subject,block"}, "one label"),
        ({"share": "subject", "model": {"preset": "paper"}}, "different correct choices"),
        ({"pool": "subject", "model": fastvb.Model()}, "fixed slopes"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(fastvb.FastvbError, match=words):
        fastvb.fit(cohort([0.2, 0.3], 6, 5, seed=7), **options)


def test_a_model_key_that_is_not_covered_is_refused(monkeypatch):
    monkeypatch.setattr(models, "COVERED", tuple(set(models.COVERED) - {"drift"}))
    with pytest.raises(fastvb.ModelError, match="do not cover a model with drift"):
        fastvb.fit(cohort([0.2], 2, 5, seed=6), share="all")


@pytest.mark.parametrize("seed", range(5))
def test_groups_partition_by_first_appearance(seed):
    random = np.random.default_rng(seed)
    data, columns = cohort([0.1] * 5, 6, 3, seed), random.integers(3, size=(2, 30))
    groups, pairs = Groups.by(*columns), list(zip(*columns, strict=True))
    assert groups.of.tolist() == [list(dict.fromkeys(pairs)).index(pair) for pair in pairs]
    members = groups.members(1)
    assert np.array_equal(take(data, members).choices, data.choices.reshape(30, 3)[members].ravel())
