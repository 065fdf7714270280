"""exp and log on Lanes."""

import numba
import numpy as np

from fastvb.kernels.simd import elementary
from fastvb.kernels.simd.lanes import WIDTH, as_lanes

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
