"""The vector filter, its score and its paths, against exact answers."""

import numpy as np
import pytest
from scipy import special

import fastvb
from fastvb import Coupling, Covariate, Dataset, Days, Model, Stimuli
from fastvb.inference.packed_sequences import pack_sequences
from fastvb.inference.packing import layout_of, pack_parameters, pack_priors
from fastvb.kernels.simd.lanes import WIDTH
from fastvb.kernels.vector_layout import INITIAL, PRECISION
from tests.oracles import richer, three_choices
from tests.support.kernels import as_theta, assert_gradient_matches, filter_gradient

MODELS = {
    "coupled": Model(
        choices=3,
        states="per_stimulus",
        stimuli=Stimuli("shown", [1, 2, 3], [0, 1, 2]),
        coupling=Coupling(),
        precision=fastvb.Gamma(20.0, 2.0),
    ),
    "drifting": Model(
        choices=3,
        states="per_choice",
        reference=2,
        precision=fastvb.Gamma(20.0, 0.2),
        retention=fastvb.Normal(0.9, 0.02),
        days=Days("day", fastvb.Normal(1.0, 0.6)),
        covariates=[
            Covariate(
                "cue", weight=fastvb.Normal(0, 0.3), drifts=True, log_step=fastvb.Normal(-3, 1)
            ),
            Covariate("previous_choice"),
            Covariate("dose", on="state", weight=fastvb.Normal(0.0, 0.1)),
        ],
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_score_is_the_log_likelihoods_gradient(name):
    model = MODELS[name]
    data = fastvb.simulate(model, sessions=1, trials=120, missed=0.1, seed=1, progress=False)
    packed, prior = pack_sequences(data, model, 0, 0), pack_priors(model).table
    learned = [row for row in np.flatnonzero(prior["sd"]) if row != INITIAL]
    sds, lanes = prior["sd"][learned], np.arange(len(learned))

    def at(step):  # lane i moves the i-th learned parameter, by `step` prior sd
        moves = np.zeros((len(prior), WIDTH))
        moves[learned, lanes] = step * sds
        values = pack_parameters(data.truth, model).T + moves
        values[PRECISION] = data.truth["precision"] * np.exp(moves[PRECISION])
        return filter_gradient(packed, values)

    differences = (at(0.01)[0] - at(-0.01)[0])[lanes] / 0.02
    # The score is the smoother's, which is the filter's own derivative only for narrow logits.
    np.testing.assert_allclose(at(0)[1][learned, 0] * sds, differences, rtol=0.05, atol=0.08)


CHOICES = np.array([0, 2, 2, -1, 2, 1, 1, 2, -1, 0], np.int8)
COLUMNS = {
    "day": np.array([1, 1, 1, 1, 1, 1, 2, 2, 2, 3]),
    "reward": np.array([0.5, 1, 0, 7, 2, 1, -1, 1, 7, 1]),
    "tone": np.cos(np.arange(10.0)),
    "cue": np.array([0, 1, 1, 0, 1, 0, 0, 1, 0, 1]),
}


def check_gradient(model, values, log_likelihood, layout):
    data = Dataset(CHOICES, np.array([0, len(CHOICES)]), ("0", "1", "2"), trial_labels=COLUMNS)
    packed = pack_sequences(data, model, 0, 0)
    assert_gradient_matches(packed, layout, values, log_likelihood, 0.06)


def test_the_score_with_covariates_history_and_days_is_the_exact_gradient():
    covariates = [
        Covariate("previous_choice", weight=fastvb.Normal(0.5, 0.4), drifts=True),
        Covariate("previous_reward", column="reward"),
        Covariate("tone"),
        Covariate("tone", "state"),
    ]
    model = Model(
        choices=3, states="per_choice", reference=2, covariates=covariates, days=Days("day")
    )
    values = {
        "precision": 25.0,
        "retention": 0.9,
        "drift": 0.05,
        "intercept": [0.2, 0.0, -0.3],
        "log_step_previous_choice": -2.0,
        "weight_previous_reward": -0.7,
        "weight_tone": [1.1, -0.2, 0.0],
        "push_tone": -0.4,
        "day_log_ratio": 0.7,
    }
    chosen, rewarded = richer.history(CHOICES, COLUMNS["day"], COLUMNS["reward"], 3)

    def log_likelihood(at):
        offsets = at["intercept"] + at["weight_previous_reward"] * rewarded
        offsets = offsets + np.outer(COLUMNS["tone"], at["weight_tone"] * [1, 1, 0])
        ratios = np.exp(at["day_log_ratio"] * np.diff(COLUMNS["day"], prepend=1))
        sds = [at["precision"] ** -0.5] * 2 + [np.exp(at["log_step_previous_choice"])]
        return richer.path_log_likelihood(
            CHOICES,
            ([0, 0, 0.5], [0.5, 0.5, 0.4]),
            np.diag([at["retention"], at["retention"], 1]),
            np.outer(at["drift"] + at["push_tone"] * COLUMNS["tone"], [1, 1, 0]),
            ratios[:, None, None] * np.diag(sds),
            lambda k, x: offsets[k] + x * [1, 1, 0] + x[:, 2:] * chosen[k],
        )

    check_gradient(model, values, log_likelihood, layout_of(model))


def test_the_score_of_coupled_stimuli_is_the_exact_gradient():
    cues = COLUMNS["cue"]
    answers = [2, 0]
    stimuli = Stimuli("cue", [0, 1], answers)
    model = Model(choices=3, states="per_stimulus", stimuli=stimuli, coupling=Coupling())
    values = {
        "precision": 9.0,
        "drift": 0.05,
        "intercept": [0.2, 0.0, -0.3],
        "retention_matrix": [[0.8, -0.15], [0.1, 0.9]],
        "noise": 0.4,
    }

    def log_likelihood(at):
        mixing = np.array([[1, at["noise"]], [at["noise"], 1]]) / np.sqrt(at["precision"])
        return richer.path_log_likelihood(
            CHOICES,
            (0, 0.5),
            at["retention_matrix"],
            np.full(len(CHOICES), at["drift"]),
            [mixing] * len(CHOICES),
            lambda k, x: at["intercept"] + np.outer(x[:, cues[k]], np.eye(3)[answers[cues[k]]]),
        )

    layout = layout_of(model)
    rows = {**layout.rows, "noise": np.asarray(layout.rows["noise_matrix"][1, 0])}
    check_gradient(model, values, log_likelihood, layout._replace(rows=rows))


def q_learner(seed, trials=300, block=50):
    """A delta-rule learner on a three-armed 80/20 bandit whose best arm moves every block."""
    random = np.random.default_rng(seed)
    values = np.zeros(3)
    choices = []
    for trial in range(trials):
        choice = random.choice(3, p=special.softmax(6 * values))
        is_rewarded = random.random() < (0.8 if choice == trial // block % 3 else 0.2)
        values[choice] += 0.3 * (is_rewarded - values[choice])
        choices.append(choice)
    return np.array(choices)


# The choices, the step's sd, the grid's reach and the log-likelihood's tolerance.
HARD = {
    "run": (np.zeros(60, int), 1.0, 45, 0.15),
    "switch": (np.repeat([0, 1], 20), 1.0, 35, 0.15),
    "wide switch": (np.repeat([0, 1], 20), 2.5, 65, 0.15),
    "lapse": (np.repeat([0, 1, -1, 0], [30, 1, 2, 10]), 1.0, 35, 0.15),
    "q-learner": (q_learner(0), 0.55, 25, 0.5),
}


@pytest.mark.parametrize("name", HARD)
def test_hard_sessions_agree_with_a_grid(name):
    choices, step_sd, reach, tolerance = HARD[name]
    exact = three_choices.posterior(choices, step_sd, reach)
    model = Model(choices=3, states="per_choice", precision=step_sd**-2, intercept=0.0)
    fit = fastvb.fit([choices], model, threads=1, effort=8, progress=False)[0]
    assert fit.log_evidence == pytest.approx(exact.log_likelihood, abs=tolerance)
    np.testing.assert_allclose(fit.probability.mean, exact.probability, atol=0.025)
    assert np.abs((fit.state.mean - exact.state_mean) / exact.state_sd).max() < 0.1
    np.testing.assert_allclose(fit.state.sd, exact.state_sd, rtol=0.07)


def test_a_lanes_log_likelihood_does_not_depend_on_the_other_lanes():
    model = Model(choices=3, states="per_choice")
    choices = q_learner(1).astype(np.int8)
    packed = pack_sequences(Dataset(choices, np.array([0, 300]), ("0", "1", "2")), model, 0, 0)
    values = as_theta(layout_of(model), {"precision": 3.0})
    alone = filter_gradient(packed, values)[0][0]
    values[PRECISION, 1:] = np.geomspace(1e-3, 1e3, WIDTH - 1)
    among_others = filter_gradient(packed, values)[0]
    assert among_others[0] == pytest.approx(alone, abs=0.05)
    assert among_others.max() < alone + 5  # no extreme step may seem to fit


def test_seeds_agree_on_a_q_learners_evidence():
    sessions = [q_learner(seed) for seed in range(6)]
    model = Model(choices=3, states="per_choice")
    fits = [fastvb.fit(sessions, model, seed=seed, threads=1, progress=False) for seed in range(4)]
    assert np.ptp([each.log_evidence for each in fits], axis=0).max() < 0.4


def test_intervals_cover_under_a_wide_prior():
    model = Model(choices=3, states="per_choice", precision=fastvb.Gamma(1.0, 0.2))
    data = fastvb.simulate(model, sessions=600, trials=60, seed=3, threads=1, progress=False)
    found = fastvb.fit(data, model, threads=1, progress=False).probability
    truth = data.truth["probability"]
    is_scored = (found.mean > 1e-6) & (found.mean < 1 - 1e-6)
    assert 0.94 < ((found.lower <= truth) & (truth <= found.upper))[is_scored].mean() < 0.96
