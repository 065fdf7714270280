"""The mean-field posterior, as views of one vector so that it can be extrapolated as a whole."""

import math
from typing import NamedTuple

from fastvb.kernels.simd.aliases import Lanes, Records, Singles
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.lanes import as_lanes
from fastvb.kernels.simd.scratch import padded
from fastvb.kernels.vector_layout import PRECISION, RETENTION

_LEAST_PRECISION = 1e-6  # of the prior's, should rounding cancel a pair's information
_ROUNDING_FLOOR = 0.003  # of a mean: a unit this large stays well above float32's rounding
_LOG_PRECISION_WEIGHT = 3  # its unit is a third, about the sd of a short session's


class MeanField(NamedTuple):
    """Parameter `row` is mean + diagonal z[row] + subdiagonal z[row - 1], with z standard normal.

    So those two hold the Cholesky factor of each pair's covariance. As in a prior table, the
    precision's entry is the log of its mean. The initial state is the first of the states.
    """

    state_mean: Singles  # (trials + 1), padded with zeros
    state_sd: Singles
    mean: Singles  # (parameters)
    diagonal: Singles
    subdiagonal: Singles


@equation
def vector_size(trials: int, parameters: int) -> int:
    return 2 * padded(trials + 1) + padded(3 * parameters)


@routine
def view_posterior(vector: Singles, trials: int, parameters: int) -> MeanField:
    states = padded(trials + 1)
    rest = vector[2 * states :]
    return MeanField(
        vector[:states],
        vector[states : 2 * states],
        rest[:parameters],
        rest[parameters : 2 * parameters],
        rest[2 * parameters : 3 * parameters],
    )


@equation
def variance_of(q: MeanField, row: int) -> float:
    own = float(q.diagonal[row]) * q.diagonal[row]
    return own + float(q.subdiagonal[row]) * q.subdiagonal[row]


@equation
def covariance_of(q: MeanField, row: int) -> float:
    """Between the two parameters of the pair that starts at `row`."""
    return float(q.diagonal[row]) * q.subdiagonal[row + 1]


@equation
def prior_precision(prior: Records, row: int) -> tuple[float, float, float]:
    """(first, cross, second) of a pair's prior precision matrix; 0 where it is fixed."""
    return prior[row].precision, prior[row + 1].cross_precision, prior[row + 1].precision


@kernel
def prior_gradient(prior: Records, row: int, first: float, second: float) -> tuple[float, float]:
    """Of a pair's log prior density at (first, second)."""
    p11, p12, p22 = prior_precision(prior, row)
    d1 = prior[row].mean - first
    d2 = prior[row + 1].mean - second
    return p11 * d1 + p12 * d2, p12 * d1 + p22 * d2


@kernel
def set_covariance(
    q: MeanField, prior: Records, row: int, h11: float, h12: float, h22: float
) -> None:
    """Make a pair's covariance the inverse of its prior precision plus the information h."""
    p11, p12, p22 = prior_precision(prior, row)
    h11 = h11 + p11
    h12 = h12 + p12
    h22 = h22 + p22
    regression = h12 / h22 if p22 else 0.0
    marginal_precision = max(h11 - regression * h12, p11 * _LEAST_PRECISION)
    q.diagonal[row] = 1 / math.sqrt(marginal_precision) if p11 else 0.0
    q.diagonal[row + 1] = 1 / math.sqrt(h22) if p22 else 0.0
    q.subdiagonal[row + 1] = -regression * q.diagonal[row]


@kernel
def pair_divergence(q: MeanField, prior: Records, row: int) -> float:
    """KL(q || prior) for the pair that starts at `row`."""
    p11, p12, p22 = prior_precision(prior, row)
    g1, g2 = prior_gradient(prior, row, q.mean[row], q.mean[row + 1])
    doubled = p11 * variance_of(q, row) + 2 * p12 * covariance_of(q, row)
    doubled += p22 * variance_of(q, row + 1)
    doubled += g1 * (prior[row].mean - q.mean[row])
    doubled += g2 * (prior[row + 1].mean - q.mean[row + 1])
    for each in range(row, row + 2):
        if prior[each].sd > 0:
            rho = prior[each].correlation
            doubled += math.log((1 - rho * rho) * (prior[each].sd / q.diagonal[each]) ** 2) - 1
    return doubled / 2


@equation
def _weight(mean: Lanes, sd: Lanes) -> Lanes:
    return 1 / (sd + _ROUNDING_FLOOR * abs(mean) + 1e-20)


@kernel
def set_weights(q: MeanField, weights: MeanField) -> None:
    """Overwrite `weights` with about 1 / posterior sd, by which a change in q is measured."""
    means, sds = as_lanes(q.state_mean), as_lanes(q.state_sd)
    for_means = as_lanes(weights.state_mean)
    for_sds = as_lanes(weights.state_sd)
    for block in range(len(means)):
        for_means[block] = for_sds[block] = _weight(means[block], sds[block])
    for row in range(RETENTION, len(q.mean)):
        weight = _weight(q.mean[row], math.sqrt(variance_of(q, row)))
        weights.mean[row] = weights.diagonal[row] = weights.subdiagonal[row] = weight
    weights.mean[PRECISION] = _LOG_PRECISION_WEIGHT
