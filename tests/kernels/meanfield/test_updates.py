"""Mean-field's smoother and softmax moments."""

import numba
import numpy as np
import pytest
from scipy import special

from fastvb import Model, Normal
from fastvb.inference.packing import pack_priors
from fastvb.kernels.meanfield import moments, posterior, states
from fastvb.kernels.meanfield.noise import fixed_noise
from fastvb.kernels.simd.lanes import WIDTH, as_lanes
from fastvb.kernels.simd.scratch import new_lanes, padded
from fastvb.kernels.vector_layout import DRIFT, PRECISION, RETENTION
from tests.oracles import gaussian

close = np.testing.assert_allclose


def empty_posterior(trials, parameters):
    sizes = [padded.py_func(trials + 1)] * 2 + [parameters] * 3
    return posterior.MeanField(*(np.zeros(size, np.float32) for size in sizes))


@numba.njit
def _smooth(q, prior, gradients, curvatures, trials):
    recursion = states.new_recursion(trials)
    states.filter_states(q, prior, gradients, curvatures, recursion)
    return recursion.rows[:2, : trials + 1].T, states.smooth_states(q, recursion, q)


@pytest.mark.parametrize("initial", [(0.5, 2.0), (-1.0, 0.0)])
def test_the_smoother_and_its_lag_one_sums(initial):
    trials, retention, drift, noise = 40, 0.875, 0.25, 0.3
    prior = pack_priors(Model(choices=2, initial=Normal(*initial))).table
    q = empty_posterior(trials, len(prior))
    q.mean[[PRECISION, RETENTION, DRIFT]] = -np.log(noise), retention, drift
    pulls, curvatures = np.random.default_rng(0).normal(size=(2, trials + 1)).astype(np.float32)
    curvatures = curvatures.clip(0)
    sites = (np.pad(each, (0, len(q.state_mean) - len(each))) for each in (pulls, curvatures))
    filtered, sums = _smooth(q, prior, *sites, trials)

    dense = gaussian.path_prior(trials, initial, retention, drift, noise), pulls, curvatures
    mean, covariance = gaussian.smoothed(*dense)
    close(filtered, gaussian.filtered(*dense), atol=1e-5)
    close(
        [q.state_mean[: trials + 1], q.state_sd[: trials + 1] ** 2],
        [mean, np.diag(covariance)],
        atol=1e-5,
    )
    earlier, later = np.eye(trials + 1)[:-1], np.eye(trials + 1)[1:]
    step = later - retention * earlier
    x, r = earlier @ mean, step @ mean - drift
    expected = (
        *(x.sum(), x @ x + np.trace(earlier @ covariance @ earlier.T)),
        *(r.sum(), r @ x + np.trace(step @ covariance @ earlier.T)),
        *(r @ r, np.trace(step @ covariance @ step.T)),
    )
    close(sums, expected, rtol=1e-5)


@numba.njit
def _moments(q, noise, chosen, count, gradient, curvature, sums):
    draws = moments.new_draws(2 * len(noise), len(q.mean), count)
    moments.draw_parameters(q, noise, draws)
    out = moments.SoftmaxMoments(gradient, curvature, new_lanes(1, count), as_lanes(sums))
    moments.take_moments(q, draws, 2 * len(noise), as_lanes(chosen), out)


def test_softmax_moments_agree_with_quadrature():
    q = empty_posterior(WIDTH - 1, 10)
    random = np.random.default_rng(0)
    q.state_mean[:], q.state_sd[:] = random.normal(size=WIDTH), random.uniform(0.2, 1, WIDTH)
    q.mean[4:] = 1.5, -0.5, -0.7, 0.2, 0, 0
    q.diagonal[4:8] = 0.4, 0.3, 0.5, 0
    q.subdiagonal[5] = -0.3
    chosen = random.integers(-1, 3, WIDTH).astype(np.float32)
    gradient, curvature = np.empty((2, WIDTH), np.float32)
    sums = np.empty((3, 5 * WIDTH), np.float32)
    _moments(q, fixed_noise(0, 4096, 10), chosen, 3, gradient, curvature, sums)

    nodes, weights = np.polynomial.hermite_e.hermegauss(9)
    a, b, c, d = np.reshape(np.meshgrid(*[nodes] * 4), (4, -1, 1))
    weight = np.prod(np.meshgrid(*[weights / weights.sum()] * 4), axis=0).reshape(-1, 1)
    weight, x = weight * (chosen >= 0), q.state_mean + q.state_sd * a
    slope = np.array([1.5 + 0.4 * b, -0.7 + 0.5 * d, 0 * a])
    p = special.softmax(slope * x + [-0.5 + 0.3 * c - 0.3 * b, 0.2 + 0 * a, 0 * a], axis=0)
    r, w = (chosen == np.arange(3)[:, None, None]) - p, p * (1 - p)
    close(gradient, (weight * slope * r).sum(axis=(0, 1)), atol=0.01)
    spreads = (slope**2 * p).sum(axis=0) - (slope * p).sum(axis=0) ** 2
    close(curvature, (weight * spreads).sum(axis=0), atol=0.01)
    expected = (weight * np.array([r * x, r, w * x * x, w * x, w])).sum(axis=2).swapaxes(0, 1)
    close(sums.reshape(3, 5, WIDTH), expected, atol=0.01)
