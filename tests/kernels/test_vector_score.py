"""The vector smoother's score, against finite differences of the filter's log-likelihood."""

import numba
import numpy as np
import pytest

import fastvb
from fastvb import Coupling, Covariate, Days, Model, Stimuli
from fastvb.inference.packing import pack_parameters, pack_priors, pack_sequences
from fastvb.kernels.lanes import WIDTH, as_lanes
from fastvb.kernels.layout import INITIAL, PRECISION, PRIOR_SD
from fastvb.kernels.vector import filtering, score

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


@numba.njit
def _run(data, prior, values, gradient):
    trials, theta, out = len(data.choices), as_lanes(values), as_lanes(gradient)
    work = filtering.new_filter(data, prior, trials)
    out[-1] = filtering.run_filter(work, theta, 0, trials, True)
    score.run_adjoint(work, theta, 0, out[:-1])


@pytest.mark.parametrize("name", MODELS)
def test_the_score_is_the_log_likelihoods_gradient(name):
    model = MODELS[name]
    data = fastvb.simulate(model, sessions=1, trials=120, missed=0.1, seed=1, progress=False)
    packed, prior = pack_sequences(data, model, 0, 0), pack_priors(model).table[0]
    learned = [row for row in np.flatnonzero(prior[:, PRIOR_SD]) if row != INITIAL]
    sds, lanes = prior[learned, PRIOR_SD], np.arange(len(learned))

    def at(step):  # lane i moves the i-th learned parameter, by `step` prior sd
        moves = np.zeros((len(prior), WIDTH))
        moves[learned, lanes] = step * sds
        values = pack_parameters(data.truth, model).T + moves
        values[PRECISION] = data.truth["precision"] * np.exp(moves[PRECISION])
        out = np.zeros((len(prior) + 1, WIDTH), np.float32)
        _run(packed, prior, values.astype(np.float32).ravel(), out.ravel())
        return out

    differences = (at(0.01) - at(-0.01))[-1, lanes] / 0.02
    # The score is the smoother's, which is the filter's own derivative only for narrow logits.
    np.testing.assert_allclose(at(0)[learned, 0] * sds, differences, rtol=0.05, atol=0.08)
