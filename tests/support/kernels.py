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
