"""The scalar filter's gradient with signals, covariates, history and days, against a grid's."""

import numpy as np
import pytest
from scipy import special

from fastvb import Covariate, Dataset, Days, Model, Signal
from fastvb.inference.packed_sequences import pack_sequences
from fastvb.inference.packing import layout_of
from tests.oracles import richer
from tests.support.kernels import assert_gradient_matches

GRID = np.linspace(-7, 7, 141)
CHOICES = np.array([0, 2, 2, -1, 2, 1, 1, 2, -1, -1, 0, 2, 2, 1], np.int8)
COLUMNS = {
    "day": np.array([1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 3, 3, 3, 3]),
    "reward": np.array([0.5, 1, 0, 7, 2, 1, -1, 1, 7, 7, 1, 0, 1, 1]),
    "tone": np.cos(np.arange(14.0)),
    "time": np.array([1.4, np.nan, 0.9, 0.7, 2.0, 1.1, 3.5, 0.4, np.nan, 2.0, 0.6, 0.5, 1, 1.2]),
    "licks": np.array([3, 1, 0, np.nan, 4, 2, 6, 0, np.nan, 5, 1, 2, 3, 2]),
}
CORE = {"precision": 9.0, "drift": 0.05, "slope": [-0.5, 0.1, 1.0], "intercept": [0.2, 0.0, -0.3]}


def exact(values, offsets=0.0, pushes=0.0, log_ratios=0.0, likelihoods=1.0):
    """The log-likelihood, given what each trial adds to its logits, its drift and its log step."""
    trials = len(CHOICES)
    offsets = offsets + np.zeros((trials, 1)) + values["intercept"]
    curves = special.softmax(values["slope"] * GRID[:, None] + offsets[:, None], axis=-1)
    chosen = np.where(CHOICES[:, None] < 0, 1, curves[np.arange(trials), :, CHOICES])
    pushes = np.zeros(trials) + pushes + values["drift"]
    sds = np.exp(np.zeros(trials) + log_ratios) / np.sqrt(values["precision"])
    return richer.on_grid(GRID, (0, 0.5), pushes, sds, chosen * likelihoods)[0]


def check(model, values, log_likelihood):
    data = Dataset(CHOICES, np.array([0, len(CHOICES)]), ("0", "1", "2"), trial_labels=COLUMNS)
    packed = pack_sequences(data, model, 0, 0)
    assert_gradient_matches(packed, layout_of(model), CORE | values, log_likelihood, 0.03)


def test_the_gradient_with_covariates_history_and_days():
    covariates = [
        Covariate("previous_choice"),
        Covariate("previous_reward", column="reward"),
        Covariate("previous_reward", "state", "reward"),
        Covariate("tone"),
        Covariate("tone", "state"),
    ]
    values = {
        "weight_previous_choice": 0.9,
        "weight_previous_reward": -0.7,
        "push_previous_reward": 0.3,
        "weight_tone": [1.1, -0.2, 0.4],
        "push_tone": -0.4,
        "day_log_ratio": 0.7,
    }
    chosen, rewarded = richer.history(CHOICES, COLUMNS["day"], COLUMNS["reward"], 3)

    def log_likelihood(at):
        offsets = at["weight_previous_choice"] * chosen + at["weight_previous_reward"] * rewarded
        offsets += np.outer(COLUMNS["tone"], at["weight_tone"])
        pushes = at["push_previous_reward"] * rewarded.sum(1) + at["push_tone"] * COLUMNS["tone"]
        return exact(at, offsets, pushes, at["day_log_ratio"] * np.diff(COLUMNS["day"], prepend=1))

    check(Model(choices=3, covariates=covariates, days=Days("day")), values, log_likelihood)


@pytest.mark.parametrize("kind", ["lognormal", "gamma"])
def test_the_gradient_with_a_censored_signal_and_a_count(kind):
    values = {
        "time_slope": -0.5,
        "time_intercept": 0.1,
        "time_log_spread": -0.7,
        "licks_slope": 0.4,
        "licks_intercept": 0.8,
    }

    def log_likelihood(at):
        time = Signal(
            "time",
            kind,
            at["time_slope"],
            at["time_intercept"],
            at["time_log_spread"],
            deadline=2.0,
        )
        licks = Signal("licks", "poisson", at["licks_slope"], at["licks_intercept"], 0.0)
        likelihoods = np.ones((len(CHOICES), len(GRID)))
        for signal in time, licks:
            likelihoods *= [richer.signal_likelihood(signal, v, GRID) for v in COLUMNS[signal.name]]
        return exact(at, likelihoods=likelihoods)

    signals = [Signal("time", kind, deadline=2.0), Signal("licks", "poisson")]
    check(Model(choices=3, signals=signals), values, log_likelihood)
