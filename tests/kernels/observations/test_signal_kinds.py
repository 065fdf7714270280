"""Each kind of signal's log-likelihood and derivatives, against SciPy's distributions."""

import numba
import numpy as np
import pytest
from scipy import stats

from fastvb import Signal
from fastvb.kernels.observations import signals
from fastvb.kernels.simd.lanes import WIDTH, as_lanes
from tests.oracles.richer import signal_likelihood

LEVELS = np.linspace(-0.3, 1.6, WIDTH)
LOG_SPREADS = [-1.0, -0.3, 0.3]
STEP = 1e-5
# (kind, value, deadline)
CASES = [
    ("lognormal", 1.5, None),
    ("lognormal", 2.5, 2.0),
    ("gamma", 1.5, None),
    ("gamma", 2.5, 2.0),
    ("poisson", 0.0, None),
    ("poisson", 7.0, None),
]


@numba.njit
def _terms(kind, value, deadline, inputs, out):
    level, log_spread = as_lanes(inputs)
    rows = as_lanes(out)
    rows[0], rows[1], rows[2] = signals._terms(kind, (value, deadline, level, log_spread))


def scipy_log_likelihood(signal, value):
    return np.log(signal_likelihood(signal, value, LEVELS))


def wilson_hilferty(signal, _):
    """A gamma's log survival, with its cube root taken as normal."""
    variance = np.exp(2 * signal.log_spread) / 9
    root = np.cbrt(signal.deadline / np.exp(LEVELS + signal.intercept))
    return stats.norm.logsf(root, 1 - variance, np.sqrt(variance))


@pytest.mark.parametrize("log_spread", LOG_SPREADS)
def test_a_censored_gamma_is_near_its_approximation(log_spread):
    signal = Signal("v", "gamma", 1.0, 0.0, log_spread, deadline=2.0)
    exact = scipy_log_likelihood(signal, 2.0)
    np.testing.assert_allclose(wilson_hilferty(signal, 2.0), exact, rtol=0.02, atol=0.02)


def test_every_kind_has_a_case():
    assert {kind for kind, *_ in CASES} == set(signals.KINDS)


@pytest.mark.parametrize("log_spread", LOG_SPREADS)
@pytest.mark.parametrize(("kind", "value", "deadline"), CASES)
def test_terms_are_the_log_likelihood_and_its_derivatives(kind, value, deadline, log_spread):
    oracle = wilson_hilferty if kind == "gamma" and deadline else scipy_log_likelihood

    def exact(level_step=0.0, spread_step=0.0):
        signal = Signal("v", kind, 1.0, level_step, log_spread + spread_step, deadline=deadline)
        return oracle(signal, value)

    by_level = (exact(level_step=STEP) - exact(level_step=-STEP)) / (2 * STEP)
    by_spread = (exact(spread_step=STEP) - exact(spread_step=-STEP)) / (2 * STEP)
    inputs = np.array([LEVELS, np.full(WIDTH, log_spread)], np.float32)
    found = np.empty((3, WIDTH), np.float32)
    _terms(signals.KINDS.index(kind), value, deadline or np.inf, inputs.ravel(), found.ravel())
    np.testing.assert_allclose(found, [exact(), by_level, by_spread], rtol=0.003, atol=0.003)
