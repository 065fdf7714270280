"""Kernels, callable from Python."""

import numba
import numpy as np

from fastvb.kernels.buffers import sequence_at
from fastvb.kernels.filters.interface import add_gradient, new_filter, run_filter
from fastvb.kernels.simd.lanes import WIDTH, as_lanes
from fastvb.kernels.terms import Track


@numba.njit
def _run(data, values, out):
    work, results = new_filter(data, len(data.choices)), as_lanes(out)
    first, stop, correct = sequence_at(data, 0)
    track = Track(data, first, stop, correct, as_lanes(values), work.locals[0])
    results[-1] = run_filter(work, track, True)
    add_gradient(work, track, results[:-1])


def filter_gradient(data, values):
    """One sequence's log-likelihood and its gradient, for values (parameters, WIDTH)."""
    out = np.zeros((len(values) + 1, WIDTH), np.float32)
    _run(data, values.astype(np.float32).ravel(), out.ravel())
    return out[-1], out[:-1]


def as_theta(layout, named):
    """(parameters, WIDTH) with these values in every lane. The retention is 1 unless given."""
    vector = np.zeros(layout.size)
    for name, value in ({"retention": 1.0} | named).items():
        vector[layout.rows[name]] = value
    return np.tile(vector[:, None], WIDTH)


def assert_gradient_matches(data, layout, named, exact, tolerance):
    """Compare the filter with `exact(named)` and its finite differences by every named value."""
    named = {name: np.array(value, float) for name, value in named.items()}
    found, gradient = filter_gradient(data, as_theta(layout, named))

    def moved(name, place, step):
        value = named[name].copy()
        value[place] += step * value[place] if name == "precision" else step  # by its log
        return exact(named | {name: value[()]})

    np.testing.assert_allclose(found, exact(named), atol=tolerance)
    for name, value in named.items():
        for place in np.ndindex(value.shape):
            difference = (moved(name, place, 1e-4) - moved(name, place, -1e-4)) / 2e-4
            derivative = gradient[layout.rows[name][place], 0]
            np.testing.assert_allclose(derivative, difference, tolerance, tolerance, err_msg=name)
