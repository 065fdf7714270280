"""Kernels, called directly. What `fit` can show with fixed parameters is tested through `fit`."""

from dataclasses import replace

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from fastvb import Dataset, Model, Normal
from fastvb.inference.options import fixed_noise, pack_options
from fastvb.inference.packing import pack_priors, pack_sequences
from fastvb.kernels import elementary, intervals, kalman, layout, streams
from fastvb.kernels.lanes import WIDTH, as_lanes, spread
from fastvb.kernels.meanfield import moments, posterior, states
from fastvb.kernels.scratch import new_lanes
from fastvb.kernels.structured import adjoint, filtering
from fastvb.settings import Settings
from tests.oracles import gaussian, grid

close = np.testing.assert_allclose


@numba.njit
def _elementary(x, out):
    values, results = as_lanes(x), as_lanes(out)
    for i in range(len(values)):
        results[0, i], results[1, i] = elementary.exp(values[i]), elementary.log(abs(values[i]))


def elementary_of(values):
    out = np.empty((2, len(values)), np.float32)
    _elementary(values.astype(np.float32), out)
    return out


def test_exp_and_log():
    x = np.linspace(-80, 80, 4096 * WIDTH, dtype=np.float32).astype(float)
    assert (np.abs(elementary_of(x)[0] / np.exp(x) - 1) < 4e-6 + 1e-7 * np.abs(x)).all()
    x = np.geomspace(1e-37, 1e38, 4096 * WIDTH, dtype=np.float32).astype(float)
    close(elementary_of(x)[1], np.log(x), atol=3e-6, rtol=2e-7)
    extremes = np.resize([-np.inf, -1e30, 1e30, np.inf], WIDTH)
    close(elementary_of(extremes)[0], np.exp(80 * np.sign(extremes)), rtol=2e-5)


@numba.njit
def _random(seed, sequence, purpose, shape, out):
    stream, vectors = streams.open_stream(seed, sequence, purpose), as_lanes(out)
    for i in range(vectors.shape[1]):
        vectors[0, i], vectors[1, i] = streams.uniform_lanes(stream), streams.normal_lanes(stream)
    for i in range(out.shape[1]):
        out[2, i], out[3, i] = streams.uniform(stream), streams.normal(stream)
        out[4, i] = streams.gamma(stream, shape)


def random_numbers(*key, shape=1.0):
    out = np.empty((5, 4096 * WIDTH), np.float32)
    _random(*key, shape, out)
    return out


@pytest.mark.parametrize("shape", [0.3, 20.0])
def test_random_numbers_have_their_distributions(shape):
    laws = [stats.uniform, stats.norm] * 2 + [stats.gamma(shape)]
    for values, law in zip(random_numbers(1, 0, 0, shape=shape), laws, strict=True):
        assert stats.kstest(values, law.cdf).pvalue > 1e-4
        assert np.mean(values > law.ppf(0.998)) == pytest.approx(0.002, rel=0.25)


def test_lanes_and_streams_are_independent():
    keys = (0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)
    lanes = np.hstack([random_numbers(*key)[1].reshape(-1, WIDTH) for key in keys])
    columns = np.hstack([lanes[1:], lanes[:-1]])
    for values in columns, columns**2:
        correlation = np.corrcoef(values.T) - np.eye(columns.shape[1])
        assert np.abs(correlation).max() < 5.5 / np.sqrt(len(columns))


@settings(derandomize=True, deadline=None)
@given(
    st.tuples(st.floats(-3, 3), st.floats(0, 3)),
    st.tuples(st.floats(-1.5, 1.5), st.floats(-1, 1), st.floats(0.01, 5)),
    st.tuples(st.floats(-5, 5), st.floats(0, 10)),
)
def test_one_kalman_step_is_gaussian_conditioning(initial, step, site):
    prior = gaussian.path_prior(1, initial, *step)
    mean, covariance = gaussian.smoothed(prior, *np.array([(0, 0), site]).T)
    before = initial[0], initial[1] ** 2
    m, v = kalman.update.py_func(*kalman.predict.py_func(*before, *step), *site)
    offset, gain, rest = kalman.look_back.py_func(*before, *step)
    close([offset + gain * m, m], mean, atol=1e-9)
    close([[gain * gain * v + rest, gain * v], [gain * v, v]], covariance, atol=1e-9)


def empty_posterior(trials, parameters):
    sizes = [layout.padded.py_func(trials + 1)] * 2 + [parameters] * 3
    return posterior.Posterior(*(np.zeros(size, np.float32) for size in sizes))


@numba.njit
def _smooth(q, prior, gradients, curvatures, trials):
    chain = states.new_chain(trials)
    states.filter_states(q, prior, gradients, curvatures, chain)
    return chain.rows[:2, : trials + 1].T, states.smooth_states(q, chain, q)


@pytest.mark.parametrize("initial", [(0.5, 2.0), (-1.0, 0.0)])
def test_the_smoother_and_its_lag_one_sums(initial):
    trials, retention, drift, noise = 40, 0.875, 0.25, 0.3
    prior = pack_priors(Model(choices=2, initial=Normal(*initial))).table[0]
    q = empty_posterior(trials, len(prior))
    q.centre[[layout.PRECISION, layout.RETENTION, layout.DRIFT]] = -np.log(noise), retention, drift
    pulls, curvatures = np.random.default_rng(0).normal(size=(2, trials + 1)).astype(np.float32)
    curvatures = curvatures.clip(0)
    sites = (np.pad(each, (0, len(q.mean) - len(each))) for each in (pulls, curvatures))
    filtered, sums = _smooth(q, prior, *sites, trials)

    dense = gaussian.path_prior(trials, initial, retention, drift, noise), pulls, curvatures
    mean, covariance = gaussian.smoothed(*dense)
    close(filtered, gaussian.filtered(*dense), atol=1e-5)
    close([q.mean[: trials + 1], q.sd[: trials + 1] ** 2], [mean, np.diag(covariance)], atol=1e-5)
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
    thetas = new_lanes(2 * len(noise), len(q.centre))
    table = new_lanes(moments.TERMS + count, len(thetas))
    posterior.draw_parameters(q, noise, thetas)
    out = moments.Moments(gradient, curvature, new_lanes(1, count), as_lanes(sums), table)
    moments.take_moments(q, thetas, as_lanes(chosen), out)


def test_softmax_moments_agree_with_quadrature():
    q, random = empty_posterior(WIDTH - 1, 10), np.random.default_rng(0)
    q.mean[:], q.sd[:] = random.normal(size=WIDTH), random.uniform(0.2, 1, WIDTH)
    q.centre[4:], q.spread[4:8], q.lean[5] = (1.5, -0.5, -0.7, 0.2, 0, 0), (0.4, 0.3, 0.5, 0), -0.3
    chosen = random.integers(-1, 3, WIDTH).astype(np.float32)
    gradient, curvature = np.empty((2, WIDTH), np.float32)
    sums = np.empty((3, 5 * WIDTH), np.float32)
    _moments(q, fixed_noise(0, 4096, 10), chosen, 3, gradient, curvature, sums)

    nodes, weights = np.polynomial.hermite_e.hermegauss(9)
    a, b, c, d = np.reshape(np.meshgrid(*[nodes] * 4), (4, -1, 1))
    weight = np.prod(np.meshgrid(*[weights / weights.sum()] * 4), axis=0).reshape(-1, 1)
    weight, x = weight * (chosen >= 0), q.mean + q.sd * a
    slope = np.array([1.5 + 0.4 * b, -0.7 + 0.5 * d, 0 * a])
    p = special.softmax(slope * x + [-0.5 + 0.3 * c - 0.3 * b, 0.2 + 0 * a, 0 * a], axis=0)
    r, w = (chosen == np.arange(3)[:, None, None]) - p, p * (1 - p)
    close(gradient, (weight * slope * r).sum(axis=(0, 1)), atol=0.01)
    spreads = (slope**2 * p).sum(axis=0) - (slope * p).sum(axis=0) ** 2
    close(curvature, (weight * spreads).sum(axis=0), atol=0.01)
    expected = (weight * np.array([r * x, r, w * x * x, w * x, w])).sum(axis=2).swapaxes(0, 1)
    close(sums.reshape(3, 5, WIDTH), expected, atol=0.01)


@numba.njit
def _filter(data, prior, values, out):
    theta, results = as_lanes(values), as_lanes(out)
    trials = len(data.choices)
    work, index = filtering.new_filter(data, prior, trials), np.int64(0)
    for row in range(len(results)):
        results[row] = spread(0)
    results[-1] = filtering.run_filter(work, theta, index, trials, trials > 0)
    adjoint.run_adjoint(work, theta, index, results[:-1])


@pytest.mark.parametrize("ending", [[0, 2, 1, 1, -1, 2, 0, 1], [0] * 40])
def test_the_filters_gradient_is_that_of_the_exact_likelihood(ending):
    choices = np.array([1, 2, -1, 1, 0, 2, 0, 0, 2, 0, *ending], np.int8)
    point = np.array([0.7, 0, 0.95, 0.05, 1.2, -0.3, -0.8, 0.4, 0.1, 0])
    base = Model(choices=3, initial=Normal(0.3, 0.8))

    def exact(point):
        fixed = {"precision": np.exp(point[0]), "retention": point[2], "drift": point[3]}
        model = replace(base, slope=point[4::2], intercept=point[5::2], **fixed)
        return grid.posterior(model, choices, np.linspace(-20, 20, 161)).log_likelihood

    values = np.repeat([np.exp(point[0]), *point[1:]], WIDTH).astype(np.float32)
    out = np.empty(len(values) + WIDTH, np.float32)
    data = Dataset(choices, np.array([0, len(choices)]), ("0", "1", "2"))
    _filter(pack_sequences(data, base, 0, 0), pack_priors(base).table[0], values, out)
    differences = [(exact(point + h) - exact(point - h)) / 2e-4 for h in 1e-4 * np.eye(10)]
    assert out[-1] == pytest.approx(exact(point), abs=0.05)
    close(out[:-WIDTH:WIDTH], differences, rtol=0.05, atol=0.05)


@numba.njit
def _odds(values, moments, steepness, out):
    theta, results = as_lanes(values), as_lanes(out)
    nodes = filtering.nodes_ahead(theta, as_lanes(moments), spread(steepness))
    filtering.add_odds(theta, np.int64(1), np.int64(0), nodes, results[0], results[0])
    for i in range(2 * nodes.half + 1):
        results[1, i] = nodes.mean + filtering.node_offset(nodes, i)
    return 2 * nodes.half + 1


@pytest.mark.parametrize("slope", [0.3, -2.0, 4.5, -7.0, 25.0, -55.0, 1e4])
@pytest.mark.parametrize("third", [0.0, 1.2])
def test_the_odds_series_holds_however_steep_the_line(slope, third):
    values = np.repeat([1e6, 0, 1, 0, 0, 0, slope, 0.5], WIDTH).astype(np.float32)
    moments = np.concatenate([np.linspace(-12, 12, WIDTH), np.repeat([1, third], WIDTH)])
    out = np.zeros((2, 33 * WIDTH), np.float32)
    count = _odds(values, moments.astype(np.float32), abs(slope), out)
    odds, states = out[:, : count * WIDTH].astype(float)
    resolved = (np.abs(states) > 0.15) | (abs(slope) < 60)  # steeper lines are flattened
    exact = special.expit(-slope * states - 0.5)
    close((1 / (1 + odds))[resolved], exact[resolved], atol=0.01)


@numba.njit
def _summarise(draws, tails, out):
    intervals.summarise(as_lanes(draws), tails, len(draws) == 0, len(draws) == 0, out)


def summary_of(draws, **options):
    out = np.empty(4)
    _summarise(draws, pack_options(Settings(**options), 2).tails.copy(), out)
    return out[[layout.MEAN, layout.SD, layout.LOWER, layout.UPPER]]


LAWS = {
    "normal": lambda random, n: random.normal(size=n),
    "far": lambda random, n: random.normal(1000, 0.5, n),
    "skewed": lambda random, n: random.gamma(1.5, size=n),
    "heavy": lambda random, n: random.standard_t(3, n),
    "two modes": lambda random, n: random.normal(size=n) + 12 * (random.random(n) < 0.1),
}


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(list(LAWS)), st.integers(0, 1000), st.integers(8, 64), st.floats(0.5, 0.99))
def test_interval_ends_are_the_quantiles(law, seed, blocks, level):
    draws = LAWS[law](np.random.default_rng(seed), blocks * WIDTH).astype(np.float32)
    mean, sd, lower, upper = summary_of(draws, level=level)
    close([mean, sd], [draws.mean(dtype=float), draws.std(dtype=float)], rtol=1e-4, atol=1e-5)
    tail = (1 - level) / 2 * len(draws)
    # The search stops once an end is near in rank or, where the draws crowd, in value.
    for end, ranked in (lower, np.sort(draws)), (-upper, np.sort(-draws)):
        near_in_rank = abs(np.sum(ranked < end) - tail) <= 4 + 0.05 * tail
        assert near_in_rank or abs(end - ranked[int(tail)]) < 0.15 * sd


@pytest.mark.parametrize("law", LAWS)
def test_an_hpd_is_nearly_the_narrowest_interval(law):
    draws = np.sort(LAWS[law](np.random.default_rng(0), 256 * WIDTH)).astype(np.float32)
    *_, lower, upper = summary_of(draws, level=0.8, interval="hpd")
    held = int(0.8 * len(draws))
    first = np.argmin(draws[held:] - draws[:-held])
    assert upper - lower == pytest.approx(draws[first + held] - draws[first], rel=0.03)
    assert np.mean((lower <= draws) & (draws <= upper)) == pytest.approx(0.8, abs=0.01)
