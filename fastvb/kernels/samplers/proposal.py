"""A Student-t proposal that can follow a curved ridge, with a version for each round.

The later coordinates are regressed on the leading ones and on the target's feature of them. Each
draw is then scattered to one of its images, so the density sums over a point's preimages.
"""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.samplers import density
from fastvb.kernels.samplers.density import IMPOSSIBLE, Geometry, Target
from fastvb.kernels.samplers.even import EVEN_DIMENSIONS, even_uniforms
from fastvb.kernels.simd.algebra import cholesky
from fastvb.kernels.simd.aliases import Floats, Integers, LaneArray, Lanes, Stream
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.elementary import log, log_sum
from fastvb.kernels.simd.lanes import spread, total
from fastvb.kernels.simd.scratch import new_lanes
from fastvb.kernels.simd.streams import normal_quantile, uniform_lanes

FREEDOM = 8  # even, so that a chi-squared draw is the log of a product of uniforms
# A proposal wider than the draws finds their tails, at a cost in each dimension.
_WIDENING, _MOST_WIDENING = 2.2, 1.35


class Proposals(NamedTuple):
    rows: Integers  # of a point, in the order of drawing: leading, feature, the rest
    feature: int  # the feature's place in that order
    centres: Floats  # (rounds, rows)
    factors: Floats  # (rounds, rows, rows): Cholesky factors of the scale matrices
    log_normalisers: Floats  # (rounds)
    preimages: LaneArray  # (images, D + 2), of the point in hand
    log_chances: Floats  # (images)
    scores: LaneArray  # (rows), scratch
    uniforms: LaneArray  # (D + 1): for each coordinate, then for the stretch
    shifts: Floats  # see `even_uniforms`


@kernel
def _normalise(proposals: Proposals, version: int) -> None:
    size = len(proposals.rows) - 1
    constant = math.lgamma((FREEDOM + size) / 2) - math.lgamma(FREEDOM / 2)
    for i in range(size + 1):
        if i != proposals.feature:
            constant -= math.log(proposals.factors[version, i, i] * math.sqrt(FREEDOM * math.pi))
    proposals.log_normalisers[version] = constant


@kernel
def set_scale(proposals: Proposals, version: int, covariance: Floats, width: float) -> None:
    """Give a version the coordinates' `covariance`, `width` times as wide."""
    rows = proposals.rows
    factor = proposals.factors[version]
    for i in range(len(rows)):
        for j in range(i + 1):
            if i == proposals.feature or j == proposals.feature:
                factor[i, j] = 1e-20 if i == j else 0.0
            else:
                factor[i, j] = width * width * covariance[rows[i], rows[j]]
    factor[proposals.feature, proposals.feature] = 1.0
    cholesky(factor, len(rows))
    _normalise(proposals, version)


@routine
def new_proposals(geometry: Geometry, rounds: int, width: float) -> Proposals:
    """Room for `rounds` versions; the first resembles the prior, `width` times as wide."""
    size = len(geometry.centre)
    leading = geometry.leading
    proposals = Proposals(
        np.empty(size + 1, np.int64),
        leading,
        np.zeros((rounds, size + 1)),
        np.empty((rounds, size + 1, size + 1)),
        np.empty(rounds),
        new_lanes(geometry.images, size + 2),
        np.empty(geometry.images),
        new_lanes(1, size + 1)[0],
        new_lanes(1, size + 1)[0],
        np.empty(EVEN_DIMENSIONS),
    )
    proposals.rows[leading] = size
    for coordinate in range(size):
        place = coordinate if coordinate < leading else coordinate + 1
        proposals.rows[place] = coordinate
        proposals.centres[0, place] = geometry.centre[coordinate]
    set_scale(proposals, 0, geometry.covariance, width)
    return proposals


@kernel
def copy_version(proposals: Proposals, version: int, to: int) -> None:
    for i in range(len(proposals.rows)):
        proposals.centres[to, i] = proposals.centres[version, i]
        for j in range(i + 1):
            proposals.factors[to, i, j] = proposals.factors[version, i, j]
    proposals.log_normalisers[to] = proposals.log_normalisers[version]


@equation
def take_point(target: Target, proposals: Proposals, point: LaneArray) -> None:
    """Make this the point that `log_density` is about."""
    for image in range(len(proposals.preimages)):
        out = proposals.preimages[image]
        proposals.log_chances[image] = density.preimage(target, image, point, out)


@kernel
def log_density(proposals: Proposals, version: int) -> Lanes:
    rows = proposals.rows
    z = proposals.scores
    centre = proposals.centres[version]
    factor = proposals.factors[version]
    exponent = (FREEDOM + len(rows) - 1) / 2
    summed = spread(IMPOSSIBLE)
    for image in range(len(proposals.preimages)):
        square = spread(0)
        for i in range(len(rows)):
            rest = proposals.preimages[image, rows[i]] - centre[i]
            for j in range(i):
                rest -= factor[i, j] * z[j]
            z[i] = rest * (1 / factor[i, i])
            if i != proposals.feature:
                square += z[i] * z[i]
        constant = proposals.log_normalisers[version] + proposals.log_chances[image]
        summed = log_sum(summed, constant - exponent * log(1 + square * (1 / FREEDOM)))
    return summed


@kernel
def draw_point(
    target: Target, proposals: Proposals, version: int, block: int, stream: Stream, point: LaneArray
) -> None:
    """Blocks that are numbered from 0 make one even sequence, whatever their versions."""
    uniforms = proposals.uniforms
    even_uniforms(block, proposals.shifts, stream, uniforms)
    rows = proposals.rows
    factor = proposals.factors[version]
    z = proposals.scores
    product = uniforms[-1]
    for _ in range(FREEDOM // 2 - 1):
        product *= uniform_lanes(stream)
    stretch = math.sqrt((-FREEDOM / 2) / min(log(product), -1e-3))
    for i in range(len(rows)):
        expected = spread(proposals.centres[version, i])
        for j in range(i):
            expected += factor[i, j] * z[j]
        if i == proposals.feature:
            z[i] = (density.feature(target, point) - expected) * (1 / factor[i, i])
        else:
            z[i] = stretch * normal_quantile(uniforms[rows[i]])
        point[rows[i]] = expected + factor[i, i] * z[i]
    density.scatter(target, stream, point)


@kernel
def refit(
    proposals: Proposals, version: int, points: LaneArray, weights: LaneArray, inertia: float
) -> None:
    """Make a version match weighted moments, keeping the share `inertia` of the last's scale."""
    rows = proposals.rows
    centre = proposals.centres[version]
    matrix = proposals.factors[version]
    last_centre = proposals.centres[version - 1]
    last = proposals.factors[version - 1]
    widening = min(1 + _WIDENING / len(rows), _MOST_WIDENING)
    summed = spread(0)
    for block in range(len(weights)):
        summed += weights[block]
    for i in range(len(rows)):
        first = spread(0)
        for block in range(len(weights)):
            first += weights[block] * (points[block, rows[i]] - last_centre[i])
        centre[i] = last_centre[i] + total(first) / total(summed)
        for j in range(i + 1):
            second = spread(0)
            for block in range(len(weights)):
                offset = weights[block] * (points[block, rows[i]] - centre[i])
                second += offset * (points[block, rows[j]] - centre[j])
            old = 0.0
            for k in range(j + 1):
                old += last[i, k] * last[j, k]
            matrix[i, j] = inertia * old + (1 - inertia) * widening * total(second) / total(summed)
        if i == proposals.feature:  # which may be constant, or a line in the leading coordinates
            matrix[i, i] = matrix[i, i] * 1.0001 + 1e-10
    if not cholesky(matrix, len(rows)):
        for i in range(len(rows)):
            for j in range(i + 1):
                matrix[i, j] = last[i, j]
    _normalise(proposals, version)
