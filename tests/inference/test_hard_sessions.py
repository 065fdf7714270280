"""Sessions as subjects behave. scripts/hard_sessions.py is the full version."""

from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import logsumexp

import fastvb
from fastvb import Model, Normal, Status
from tests.oracles import evidence, two_choices
from tests.support.behaviour import as_dataset, q_learner, reversal_learner, step_learner

SCORES = {
    "switch": [0] * 100 + [1] * 100,
    "long run": [1] * 150,
    "one error": [1] * 100 + [0] + [1] * 20,
    "lapses": step_learner(np.random.default_rng(0), 80, 21),
}


@pytest.mark.parametrize("name", SCORES)
def test_two_choices_are_exact(name):
    log_evidence, correct, above = two_choices.posterior(SCORES[name])
    fit = fastvb.fit(SCORES[name], Model(choices=2), correct=1)[0]
    assert fit.log_evidence == pytest.approx(log_evidence, abs=0.15)
    np.testing.assert_allclose(fit.probability.mean[:, 1], correct, atol=0.015)
    np.testing.assert_allclose(fit.above_chance, above, atol=0.02)


def middle_choice(slopes):
    return np.argsort(slopes, axis=1)[:, 1]


def test_every_order_of_the_slopes_has_its_exact_weight():
    model = Model(choices=3)
    choices = reversal_learner(np.random.default_rng(1), 3, blocks=4, length=16, lapse=0)
    fit = fastvb.fit(choices, model, draws=2048, effort=4)[0]
    middle, logs = middle_choice(fit.draws.slope), []
    for choice in range(3):
        # Any guide gives exact weights. This one moves the choice to every draw's middle.
        order = np.where(np.arange(3) == middle[:, None], choice, np.arange(3))
        order[:, choice] = middle
        lines = {
            name: np.take_along_axis(fit.draws[name], order, 1) for name in ("slope", "intercept")
        }
        guide = SimpleNamespace(precision=fit.draws.precision, **lines)
        exact = evidence.weigh(model, choices, 3000, guide)
        inside = middle_choice(exact.points[:, 1::2]) == choice
        logs.append(logsumexp(exact.log_weights[-1, inside]) - np.log(len(inside)))
    assert fit.log_evidence == pytest.approx(logsumexp(logs), abs=0.3)
    shares = np.exp(logs - logsumexp(logs))
    assert np.sort(shares)[1] > 0.1, "the session has only one mode"
    np.testing.assert_allclose(np.bincount(middle) / len(middle), shares, atol=0.08)


@pytest.mark.parametrize(("learner", "choices"), [(reversal_learner, 3), (q_learner, 4)])
def test_seeds_agree_on_sessions_with_several_modes(learner, choices):
    random = np.random.default_rng(2)
    data = as_dataset([learner(random, choices) for _ in range(4)], choices)
    one, other = (fastvb.fit(data, seed=seed) for seed in (1, 2))
    assert not one.status.any()
    assert np.abs(one.log_evidence - other.log_evidence).max() < 0.8
    assert np.abs(one.probability.mean - other.probability.mean).max() < 0.1


def test_seeds_agree_on_the_best_mode_of_a_large_group():
    choices = fastvb.simulate(Model(choices=3), sessions=60, trials=100, seed=4).choices
    fits = [fastvb.fit(choices.reshape(60, 100), share="all", seed=seed) for seed in range(3)]
    assert not any(each.status.any() for each in fits)
    assert np.ptp([each.log_evidence.sum() for each in fits]) < 1


def test_equal_sequences_get_equal_answers_and_independent_draws():
    session = [0, 2, 1, 1, 0, 1, 1, 1]
    fits = fastvb.fit([session, [2, 2, 0], session], correct=1, draws=384)
    alone = fastvb.fit([session], correct=1)
    for path in alone.arrays:
        np.testing.assert_array_equal(fits[2][path], fits[0][path], path)
        np.testing.assert_array_equal(alone[0][path], fits[0][path], path)
    for name in ("precision", "state"):
        first, last = (np.atleast_2d(fits[index].draws[name])[-1] for index in (0, 2))
        assert abs(np.corrcoef(first, last)[0, 1]) < 0.2


def test_the_error_of_a_sum_over_equal_sequences_adds_up():
    sessions = [[0, 1, 1, 0, 1]] * 9 + [[1, 1, 1, 0]]
    fits = fastvb.fit(sessions)
    table = fastvb.compare({"one": fits, "other": fastvb.fit(sessions, seed=1)}).overall
    errors = fits.log_evidence_error
    assert table.set_index("fit").mcse["one"] == pytest.approx(np.hypot(9 * errors[0], errors[-1]))


def test_a_learning_trial_that_is_a_close_call_gets_more_draws():
    sessions = [[0, 0, *ending, 1, 1, 1] for ending in set(permutations([0, 0, 1, 1, 1, 1, 1]))]
    fits = fastvb.fit(sessions, correct=1)
    distance = np.abs(fits.above_chance[fits.offsets[1:] - 1] - 0.95)
    draws = fits.diagnostics.effective_draws
    assert draws[distance.argmin()] > 500
    assert draws[distance.argmax()] < 250


@pytest.mark.parametrize("run", [200, 400])
def test_no_path_explodes_before_an_error(run):
    model = Model(choices=2, retention=Normal(0.85, 0.15))
    for seed in range(3):
        fit = fastvb.fit([1] * run + [0] + [1] * 20, model, correct=1, draws=384, seed=seed)[0]
        assert fit.status == Status.OK
        assert abs(fit.state.mean[run]) < 10
        assert fit.draws.log_likelihood.min() > -60


def test_one_step_ahead_scores_sum_to_the_evidence():
    random = np.random.default_rng(3)
    data = as_dataset([q_learner(random, 3, trials=90, block=15) for _ in range(8)], 3)
    fits = fastvb.fit(data)
    scores = np.log(fits.one_step_ahead()[np.arange(len(data.choices)), data.choices])
    gaps = np.add.reduceat(scores, data.offsets[:-1]) - fits.log_evidence
    assert np.abs(gaps).max() < 1
    assert abs(gaps.mean()) < 0.25
