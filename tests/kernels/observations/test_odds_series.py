"""The odds at a row of nodes."""

import numba
import numpy as np
import pytest
from scipy import special

from fastvb.kernels.observations.nodes import node_count, node_offset, place_nodes
from fastvb.kernels.observations.odds_series import add_odds
from fastvb.kernels.simd.lanes import WIDTH, as_lanes, spread

close = np.testing.assert_allclose


@numba.njit
def _odds(values, moments, steepness, out):
    theta, results = as_lanes(values), as_lanes(out)
    belief = as_lanes(moments)
    nodes = place_nodes(belief[0], belief[1], belief[2], spread(steepness))
    add_odds(theta, np.int64(1), np.int64(0), nodes, results[0], results[0])
    for i in range(node_count(nodes)):
        results[1, i] = nodes.mean + node_offset(nodes, i)
    return node_count(nodes)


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
