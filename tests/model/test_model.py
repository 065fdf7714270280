"""Models: what is refused, and that simulation draws from what they say."""

import numpy as np
import pytest
from scipy import special, stats

import fastvb
from fastvb import Gamma, Model, ModelError, Normal
from tests.oracles.priors import pair_priors
from tests.support.accuracy import LEARNED, walk


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"choices": 1}, "choices is 1"),
        ({"choices": 2.5}, "choices is 2.5"),
        ({"choices": 3, "reference": 3}, "reference is 3"),
        ({"precision": 0}, "precision is 0"),
        ({"precision": Gamma(1, -1)}, "precision.rate is -1"),
        ({"precision": Normal(1, 1)}, "precision takes a Gamma"),
        ({"precision": {"shape": 1}}, "needs both shape and rate"),
        ({"slope": Gamma(1, 1)}, "slope takes a Normal"),
        ({"slope": Normal(0, -1)}, "slope.sd is -1"),
        ({"slope": {"mean": 0, "std": 1}}, "'std' in slope"),
        ({"slope": [1, float("nan")]}, r"slope\[1\] is nan"),
        ({"choices": 3, "intercept": [0, 1]}, "intercept lists 2 values for 3"),
        ({"drift": [0, 1]}, "drift is"),
        ({"retention": 1e9}, "retention is"),
        ({"choice_correlation": 1}, "choice_correlation is 1"),
        ({"reference": 0, "correct_slope": 1}, "keep one"),
        ({"retension": 1}, "Did you mean 'retention'"),
        ({"preset": "papers"}, "Did you mean 'paper'"),
    ],
)
def test_an_impossible_model_is_refused_by_name(keys, message):
    with pytest.raises(ModelError, match=message):
        Model.from_dict(keys)


@pytest.mark.parametrize("model", [Model(), Model.paper(5), walk(**LEARNED, intercept=[1, 2, 0])])
def test_a_model_survives_its_own_keys(model):
    assert Model.from_dict(model.to_dict()) == model


def test_simulation_follows_the_model():
    model = walk(**LEARNED, choice_correlation=[0.7, -0.4, 0], transition_correlation=0.5)
    data = fastvb.simulate(model, sessions=20_000, trials=3, seed=1)
    truth, (means, covariances) = data.truth, pair_priors(model)
    firsts = np.column_stack([truth["retention"], truth["slope"]])
    pairs = np.stack([firsts, np.column_stack([truth["drift"], truth["intercept"]])], axis=-1)
    for row in range(3):
        whitened = np.linalg.solve(np.linalg.cholesky(covariances[row]), (pairs - means)[:, row].T)
        np.testing.assert_allclose(whitened @ whitened.T / len(data), np.eye(2), atol=0.04)
    assert stats.kstest(truth["precision"], stats.gamma(3, scale=5).cdf).pvalue > 1e-3

    path = np.vstack([truth["initial"], truth["state"].reshape(-1, 3).T])
    steps = (path[1:] - truth["retention"] * path[:-1] - truth["drift"]) * truth["precision"] ** 0.5
    assert stats.kstest(steps.ravel(), stats.norm.cdf).pvalue > 1e-3
    logits = path[1:].T[..., None] * truth["slope"][:, None] + truth["intercept"][:, None]
    p = special.softmax(logits, axis=-1).reshape(-1, 3)
    np.testing.assert_allclose(truth["probability"], p)
    np.testing.assert_allclose(p.T @ (np.eye(3)[data.choices] - p) / len(p), 0, atol=0.004)
