"""The vector smoother's score, against finite differences of the filter's log-likelihood."""

import numpy as np
import pytest

import fastvb
from fastvb import Coupling, Covariate, Days, Model, Stimuli
from fastvb.inference.packing import pack_parameters, pack_priors
from fastvb.inference.sequences import pack_sequences
from fastvb.kernels.parameters import INITIAL, PRECISION
from fastvb.kernels.simd.lanes import WIDTH
from tests.support.kernels import filter_gradient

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
