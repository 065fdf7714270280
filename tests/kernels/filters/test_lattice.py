"""The lattice filter, against a dense grid with the exact transition."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastvb
from fastvb import Dataset, Model, Normal
from fastvb.inference.packed_sequences import pack_sequences
from fastvb.kernels.filters.kinds import LatticeSequences
from fastvb.kernels.simd.lanes import WIDTH
from tests.oracles import grid
from tests.support.kernels import filter_gradient

BASE = Model(choices=3, slope=Normal(), initial=Normal(0.3, 0.8))
POINT = np.array([0.7, 0, 1, 0, 1.2, -0.3, -0.8, 0.4, 0.1, 0])  # with the log of the precision
MIXED = [1, 2, -1, 1, 0, 2, 0, 0, 2, 0]


def fixed_at(point):
    return replace(BASE, precision=np.exp(point[0]), slope=point[4::2], intercept=point[5::2])


def exact(point, choices):
    step = np.exp(-point[0] / 2)
    reach = 6 * np.sqrt(1 + step**2 * len(choices))
    return grid.posterior(fixed_at(point), choices, np.arange(-reach, reach, step / 3))


def filtered(points, choices):
    """Each lane's log-likelihood and gradient, for points (parameters, WIDTH)."""
    data = Dataset(np.array(choices, np.int8), np.array([0, len(choices)]), ("0", "1", "2"))
    packed = pack_sequences(data, BASE, 0, 0)
    assert isinstance(packed, LatticeSequences)
    return filter_gradient(packed, np.vstack([np.exp(points[:1]), points[1:]]))


def in_every_lane(point):
    return np.tile(point[:, None], WIDTH)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.lists(st.tuples(st.integers(-1, 2), st.integers(1, 25)), min_size=1, max_size=4),
    st.floats(-1.5, 2),
)
def test_the_likelihood_of_any_runs_is_exact(runs, log_precision):
    choices = np.repeat(*np.transpose(runs))
    point = np.append(log_precision, POINT[1:])
    found = filtered(in_every_lane(point), choices)[0][0]
    assert found == pytest.approx(exact(point, choices).log_likelihood, abs=0.1)


@pytest.mark.parametrize("ending", [[0, 2, 1, 1, -1, 2, 0, 1], [0] * 40, MIXED * 27])
def test_the_gradient_is_that_of_the_exact_likelihood(ending):
    """The longest has more than one segment."""
    choices, learned = MIXED + ending, [0, 4, 5, 6, 7]
    differences = [
        (exact(POINT + h, choices).log_likelihood - exact(POINT - h, choices).log_likelihood) / 2e-3
        for h in 1e-3 * np.eye(len(POINT))[learned]
    ]
    gradient = filtered(in_every_lane(POINT), choices)[1][learned, 0]
    np.testing.assert_allclose(gradient, differences, rtol=0.02, atol=0.03)


def test_a_lane_does_not_depend_on_the_others():
    points = in_every_lane(POINT)
    alone = filtered(points, MIXED * 5)[0][-1]
    points[[0, 4, 6], :-1] += 2 * np.random.default_rng(0).normal(size=(3, WIDTH - 1))
    assert filtered(points, MIXED * 5)[0][-1] == pytest.approx(alone, abs=1e-3)


def test_a_long_run_has_exact_curves_and_tails():
    model, choices = fixed_at(POINT), MIXED + [0] * 280 + [1] + [0] * 20
    truth, fit = exact(POINT, choices), fastvb.fit(choices, model, correct=0)[0]
    np.testing.assert_allclose(fit.probability.mean, truth.probability()[0], atol=0.005)
    at_chance = np.interp(1 / 3, truth.curves[:, 0], truth.states)
    inside = np.clip((truth.states - at_chance) / np.diff(truth.states)[0] + 0.5, 0, 1)
    above = truth.smoothed @ inside
    np.testing.assert_allclose(fit.above_chance, above, atol=0.02)
    # An interval is widened for its Monte Carlo error, which more effort takes away.
    fit = fastvb.fit(choices, model, effort=16)[0]
    sd = grid.mean_and_sd(truth.states, truth.smoothed)[1]
    for found, share in (fit.state.lower, 0.025), (fit.state.upper, 0.975):
        ends = grid.quantiles(truth.states, truth.smoothed, share)
        assert np.mean(np.abs(found - ends) / sd) < 0.04


def test_joint_draws_have_the_exact_steps():
    choices = MIXED * 3
    truth = exact(POINT, choices)
    state = fastvb.fit(choices, fixed_at(POINT), draws=4000)[0].draws.state
    move = grid.transition(truth.states, 1, 0, np.exp(-POINT[0] / 2))
    squares = (truth.states - truth.states[:, None]) ** 2
    later = truth.smoothed[1:] / (truth.predicted[1:] + 1e-300)
    expected = np.einsum("ki,ij,kj->k", truth.filtered[:-1], move * squares, later)
    np.testing.assert_allclose(np.mean(np.diff(state, axis=0) ** 2, axis=1), expected, rtol=0.12)
