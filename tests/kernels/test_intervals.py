"""Intervals of draws."""

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastvb.inference.kernel_options import pack_options
from fastvb.kernels import intervals
from fastvb.kernels.buffers import LOWER, MEAN, SD, UPPER
from fastvb.kernels.simd.lanes import WIDTH, as_lanes
from fastvb.settings import Settings

close = np.testing.assert_allclose


@numba.njit
def _summarise(draws, tails, out):
    intervals.summarise(as_lanes(draws), tails, len(draws) == 0, len(draws) == 0, out)


def summary_of(draws, **options):
    out = np.empty(4)
    _summarise(draws, pack_options(Settings(**options), 2).tails.copy(), out)
    return out[[MEAN, SD, LOWER, UPPER]]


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
