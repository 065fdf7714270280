"""The mean-field posterior, as views of one vector so that it can be extrapolated as a whole."""

import math
from typing import NamedTuple

from fastvb.kernels.parameters import INITIAL, PRECISION, RETENTION, SLOPES
from fastvb.kernels.simd.arrays import LaneArray, Records
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.lanes import as_lanes
from fastvb.kernels.simd.scratch import padded


class Posterior(NamedTuple):
    """Parameter `row` is centre + spread z[row] + lean z[row - 1], with z standard normal.

    centre[PRECISION] is log E[precision]. The initial state is mean[0], sd[0].
    """

    mean: LaneArray
    sd: LaneArray
    centre: LaneArray
    spread: LaneArray
    lean: LaneArray


@equation
def vector_size(trials: int, parameters: int) -> int:
    return 2 * padded(trials + 1) + padded(3 * parameters)


@routine
def view_posterior(vector: LaneArray, trials: int, parameters: int) -> Posterior:
    a, b = padded(trials + 1), 2 * padded(trials + 1)
    c, d, e = b + parameters, b + 2 * parameters, b + 3 * parameters
    return Posterior(vector[:a], vector[a:b], vector[b:c], vector[c:d], vector[d:e])


@equation
def variance_of(q: Posterior, row: int) -> float:
    return float(q.spread[row]) * q.spread[row] + float(q.lean[row]) * q.lean[row]


@equation
def covariance_of(q: Posterior, row: int) -> float:
    """Between the two parameters of the pair that starts at `row`."""
    return float(q.spread[row]) * q.lean[row + 1]


@kernel
def slope_gap(q: Posterior) -> float:
    """Between the highest and the lowest mean slope."""
    low = high = q.centre[SLOPES]
    for row in range(SLOPES, len(q.centre), 2):
        low, high = min(low, q.centre[row]), max(high, q.centre[row])
    return high - low


@equation
def prior_precision(prior: Records, row: int) -> tuple[float, float, float]:
    """(first, cross, second) of a pair's prior precision matrix; 0 where it is fixed."""
    return prior[row].precision, prior[row + 1].cross_precision, prior[row + 1].precision


@kernel
def prior_gradient(prior: Records, row: int, first: float, second: float) -> tuple[float, float]:
    """Of a pair's log prior density at (first, second)."""
    p11, p12, p22 = prior_precision(prior, row)
    d1, d2 = prior[row].mean - first, prior[row + 1].mean - second
    return p11 * d1 + p12 * d2, p12 * d1 + p22 * d2


@kernel
def set_covariance(
    q: Posterior, prior: Records, row: int, h11: float, h12: float, h22: float
) -> None:
    """Make a pair's covariance the inverse of its prior precision plus the information h."""
    p11, p12, p22 = prior_precision(prior, row)
    h11, h12, h22 = h11 + p11, h12 + p12, h22 + p22
    slant = h12 / h22 if p22 else 0.0
    q.spread[row] = 1 / math.sqrt(max(h11 - slant * h12, p11 * 1e-6)) if p11 else 0.0
    q.spread[row + 1] = 1 / math.sqrt(h22) if p22 else 0.0
    q.lean[row + 1] = -slant * q.spread[row]


@kernel
def pair_divergence(q: Posterior, prior: Records, row: int) -> float:
    """KL(q || prior) for the pair that starts at `row`."""
    p11, p12, p22 = prior_precision(prior, row)
    g1, g2 = prior_gradient(prior, row, q.centre[row], q.centre[row + 1])
    doubled = p11 * variance_of(q, row) + 2 * p12 * covariance_of(q, row)
    doubled += p22 * variance_of(q, row + 1)
    doubled += g1 * (prior[row].mean - q.centre[row])
    doubled += g2 * (prior[row + 1].mean - q.centre[row + 1])
    for each in range(row, row + 2):
        if prior[each].sd > 0:
            rho = prior[each].correlation
            doubled += math.log((1 - rho * rho) * (prior[each].sd / q.spread[each]) ** 2) - 1
    return doubled / 2


@kernel
def draw_parameters(q: Posterior, noise: LaneArray, thetas: LaneArray) -> None:
    """Overwrite thetas (draws, parameters) with pairs from q, and the state's noise in INITIAL.

    Each row of `noise` gives a draw and its mirror image.
    """
    normals = as_lanes(noise)
    for pair in range(len(normals)):
        own = normals[pair, INITIAL, 0]
        thetas[2 * pair, INITIAL], thetas[2 * pair + 1, INITIAL] = own, -own
    for row in range(SLOPES, len(q.centre)):
        centre, size, lean = q.centre[row], q.spread[row], q.lean[row]
        for pair in range(len(normals)):
            offset = size * normals[pair, row, 0] + lean * normals[pair, row - 1, 0]
            thetas[2 * pair, row], thetas[2 * pair + 1, row] = centre + offset, centre - offset


@kernel
def set_units(q: Posterior, weights: Posterior) -> None:
    """Overwrite `weights` with 1 / posterior sd, floored well above float32's rounding."""
    mean, sd = as_lanes(q.mean), as_lanes(q.sd)
    for_mean, for_sd = as_lanes(weights.mean), as_lanes(weights.sd)
    for block in range(len(mean)):
        for_mean[block] = for_sd[block] = 1 / (sd[block] + 0.003 * abs(mean[block]) + 1e-20)
    for row in range(RETENTION, len(q.centre)):
        unit = math.sqrt(variance_of(q, row)) + 0.003 * abs(q.centre[row]) + 1e-20
        weights.centre[row] = weights.spread[row] = weights.lean[row] = 1 / unit
    weights.centre[PRECISION] = 3
