"""A Student-t proposal for the parameters, mirrored over the sign flip.

The data fix the product of the slopes and the step size, so the posterior is bent. The proposal
follows it by regressing the transition's parameters on one more term, the log size of the slopes.
"""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.algebra import cholesky
from fastvb.kernels.choices import mean_slope
from fastvb.kernels.compiling import kernel, routine
from fastvb.kernels.direction import is_slope
from fastvb.kernels.elementary import exp, log, log_sum
from fastvb.kernels.lanes import Array, Lanes, as_lanes, spread, total, where
from fastvb.kernels.layout import INITIAL, PRECISION, PRIOR_MEAN, PRIOR_SD, SLOPES, new_lanes
from fastvb.kernels.streams import normal_lanes, uniform_lanes
from fastvb.kernels.structured.group import Group, log_likelihood
from fastvb.kernels.structured.pool import IMPOSSIBLE, Pool
from fastvb.kernels.structured.space import Space, log_prior, reflect, to_theta

FREEDOM = 8  # even, so that a chi-squared draw is the log of a product of uniforms
_SCALE = 0.95  # of the fitted covariance; the t's tails make up the rest
_BEND = INITIAL  # a point's unused row holds the extra term
_Z, _MIRROR, _SPARE = range(3)


class Proposal(NamedTuple):
    rows: Array  # in the order of drawing: the free slopes, _BEND, the other free parameters
    centre: Array
    factor: Array  # (2, ...): the scale matrix's Cholesky factor, and room for the next
    scratch: Array  # Lanes (3, parameters + 1)


@routine
def new_proposal(space: Space) -> Proposal:
    """The proposal that resembles the prior."""
    size, filled = len(space.free) + 1, 0
    rows, centre, factor = np.empty(size, np.int64), np.zeros(size), np.zeros((2, size, size))
    for stage in range(3):
        for row in space.free:
            if stage == (0 if is_slope(row) else 2):
                rows[filled], centre[filled] = row, space.prior[row, PRIOR_MEAN]
                factor[0, filled, filled] = sd = space.prior[row, PRIOR_SD]
                if row == PRECISION:
                    factor[0, filled, filled] = min(sd, 3.0)
                    centre[filled] -= min(sd, 3.0) * min(sd, 1.0) / 3
                filled += 1
        if stage == 1:
            rows[filled], factor[0, filled, filled] = _BEND, 1.0
            filled += 1
    return Proposal(rows, centre, factor, new_lanes(3, len(space.prior) + 1))


@kernel
def bend(space: Space, point: Array) -> Lanes:
    """The log size of the slopes' differences, kept finite at 0."""
    slopes = point[: len(space.prior)]
    level, square = mean_slope(slopes), spread(1e-12)
    for row in range(SLOPES, len(slopes), 2):
        sd = min(space.prior[row, PRIOR_SD], 1.0)
        square += (point[row] - level) * (point[row] - level) + 0.01 * sd * sd
    return log(square)


@kernel
def _log_density(proposal: Proposal, point: Array) -> Lanes:
    rows, factor, z = proposal.rows, proposal.factor[0], proposal.scratch[_Z]
    size, square, determinant = len(rows) - 1, spread(0), 0.0
    for i in range(len(rows)):
        rest = point[rows[i]] - proposal.centre[i]
        for j in range(i):
            rest -= factor[i, j] * z[j]
        z[i] = rest * (1 / factor[i, i])
        if rows[i] != _BEND:
            square += z[i] * z[i]
            determinant += math.log(factor[i, i] * math.sqrt(FREEDOM * math.pi))
    constant = math.lgamma((FREEDOM + size) / 2) - math.lgamma(FREEDOM / 2) - determinant
    return constant - (FREEDOM + size) / 2 * log(1 + square * (1 / FREEDOM))


@kernel
def _both_priors(space: Space, proposal: Proposal, point: Array) -> tuple[Lanes, Lanes, Lanes]:
    """The log prior of the point and its reflection, and the log-odds of proposing the latter."""
    mirror, unused = proposal.scratch[_MIRROR], proposal.scratch[_SPARE]
    reflect(space, point, spread(-1), mirror)
    own, other = log_prior(space, point, unused), log_prior(space, mirror, unused)
    return own, other, other - own if space.invariant else spread(0)


@kernel
def log_prior_ratio(space: Space, proposal: Proposal, point: Array) -> Lanes:
    """log(prior / proposal) of a draw. With its log-likelihood, this is its log weight."""
    own, other, log_odds = _both_priors(space, proposal, point)
    density = _log_density(proposal, point)
    if not space.mirrored:
        return own - density
    density = log_sum(density, _log_density(proposal, proposal.scratch[_MIRROR]))
    return where(point[-1] < 0, other - log_odds, own) + log_sum(spread(0), log_odds) - density


@kernel
def draw(space: Space, proposal: Proposal, stream: Array, point: Array) -> None:
    """Overwrite `point` with a draw, followed by its sign."""
    rows, factor, z, product = proposal.rows, proposal.factor[0], proposal.scratch[_Z], spread(1)
    for _ in range(FREEDOM // 2):
        product *= uniform_lanes(stream)
    stretch = math.sqrt((-FREEDOM / 2) / min(log(product), -1e-3))
    for row in range(len(space.prior)):
        point[row] = spread(space.prior[row, PRIOR_MEAN])
    for i in range(len(rows)):
        expected = spread(proposal.centre[i])
        for j in range(i):
            expected += factor[i, j] * z[j]
        if rows[i] == _BEND:
            z[i] = (bend(space, point) - expected) * (1 / factor[i, i])
        else:
            z[i] = stretch * normal_lanes(stream)
        point[rows[i]] = expected + factor[i, i] * z[i]
    odds = exp(_both_priors(space, proposal, point)[2]) if space.mirrored else spread(0)
    point[-1] = where(uniform_lanes(stream) * (1 + odds) <= 1, 1, -1)


@kernel
def weighted_draw(
    group: Group, space: Space, proposal: Proposal, stream: Array, point: Array
) -> Lanes:
    """Overwrite `point` with a draw, and return its log weight."""
    draw(space, proposal, stream, point)
    ratio, theta = log_prior_ratio(space, proposal, point), proposal.scratch[_SPARE][:-1]
    to_theta(space, point, theta)
    return max(ratio + log_likelihood(theta, group), IMPOSSIBLE)


@kernel
def refit(
    space: Space, proposal: Proposal, pool: Pool, start: int, stop: int, inertia: float
) -> None:
    """Match the weighted moments of some blocks, keeping a share of the old scale matrix."""
    rows, centre, factor, matrix = (
        proposal.rows,
        proposal.centre,
        proposal.factor[0],
        proposal.factor[1],
    )
    points, weights, summed = as_lanes(pool.values), as_lanes(pool.weights), spread(0)
    for block in range(start, stop):
        summed += weights[block]
    for i in range(len(rows)):
        first = spread(0)
        for block in range(start, stop):
            first += weights[block] * (points[block, rows[i]] - centre[i])
        centre[i] += total(first) / total(summed)
        for j in range(i + 1):
            second, old = spread(0), 0.0
            for block in range(start, stop):
                offset = weights[block] * (points[block, rows[i]] - centre[i])
                second += offset * (points[block, rows[j]] - centre[j])
            for k in range(j + 1):
                old += factor[i, k] * factor[j, k]
            matrix[i, j] = inertia * old + (1 - inertia) * _SCALE * total(second) / total(summed)
        matrix[i, i] = matrix[i, i] * (1 + 1e-4 * (rows[i] == _BEND)) + 1e-10 * (rows[i] == _BEND)
    if cholesky(matrix, len(rows)):
        for i in range(len(rows)):
            for j in range(i + 1):
                factor[i, j] = matrix[i, j]
