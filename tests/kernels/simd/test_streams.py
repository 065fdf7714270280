"""Random numbers."""

import numba
import numpy as np
import pytest
from scipy import stats

from fastvb.kernels.simd import streams
from fastvb.kernels.simd.lanes import WIDTH, as_lanes

close = np.testing.assert_allclose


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
