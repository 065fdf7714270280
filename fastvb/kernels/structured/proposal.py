"""A Student-t proposal for the parameters, mirrored over the sign flip.

The data fix the product of the slopes and the step size, so the posterior is bent. The proposal
follows it by regressing the transition's parameters on one more term, the log size of the slopes.
Towards small slopes the ridge narrows to a funnel, so some draws are slid down it.
"""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.algebra import cholesky
from fastvb.kernels.choices import mean_slope
from fastvb.kernels.compiling import kernel, routine
from fastvb.kernels.direction import is_slope
from fastvb.kernels.elementary import exp, log, log_sum
from fastvb.kernels.lanes import Array, Lanes, spread, total, where
from fastvb.kernels.layout import DRIFT, INITIAL, PRECISION, PRIOR_MEAN, PRIOR_SD, SLOPES
from fastvb.kernels.scratch import new_lanes
from fastvb.kernels.streams import normal_lanes, uniform_lanes
from fastvb.kernels.structured.pool import IMPOSSIBLE
from fastvb.kernels.structured.space import Space, log_prior, reflect

FREEDOM = 8  # even, so that a chi-squared draw is the log of a product of uniforms
_SLID = 0.15  # the share of draws that slide towards small slopes
_BEND = INITIAL  # a point's unused row holds the extra term
_Z, _MIRROR, _SPARE = range(3)


class Proposals(NamedTuple):
    """One proposal for each round."""

    rows: Array  # in the order of drawing: the free slopes, _BEND, the other free parameters
    centres: Array  # (rounds, rows + 1), each followed by its log normaliser
    factors: Array  # (rounds, rows, rows): Cholesky factors of the scale matrices
    scratch: Array  # Lanes (3, parameters + 1)
    slide: float  # minus the log of the scale that slid draws get; 0 if the model has no such ridge
    stretched: float  # how many parameters that scales, less how many it scales inversely


@kernel
def _normalise(proposals: Proposals, turn: int) -> None:
    size = len(proposals.rows) - 1
    constant = math.lgamma((FREEDOM + size) / 2) - math.lgamma(FREEDOM / 2)
    for i in range(size + 1):
        if proposals.rows[i] != _BEND:
            constant -= math.log(proposals.factors[turn, i, i] * math.sqrt(FREEDOM * math.pi))
    proposals.centres[turn, -1] = constant


@routine
def new_proposals(space: Space, rounds: int, width: float) -> Proposals:
    """Room for `rounds` proposals; the first resembles the prior, `width` times as wide."""
    size, filled, slopes = len(space.free) + 1, 0, 0
    rows, centres = np.empty(size, np.int64), np.zeros((rounds, size + 1))
    factors = np.zeros((rounds, size, size))
    for stage in range(3):
        for row in space.free:
            if stage == (0 if is_slope(space.prior, row) else 2):
                mean, sd = space.prior[row, PRIOR_MEAN], space.prior[row, PRIOR_SD]
                if row == PRECISION:
                    sd = min(sd, 3.0)
                    mean -= sd * min(sd, 1.0) / 3
                rows[filled], centres[0, filled] = row, mean
                factors[0, filled, filled] = width * sd * width * sd
                filled += 1
        if stage == 1:
            slopes = filled
            rows[filled], factors[0, filled, filled] = _BEND, 1.0
            filled += 1
    for i in range(size):  # differences from an anchor share its variance
        if SLOPES <= rows[i] < space.core and space.levels[rows[i] % 2]:
            sd = width * space.prior[space.core - 2 + rows[i] % 2, PRIOR_SD]
            for j in range(i + 1):
                alike = SLOPES <= rows[j] < space.core and rows[j] % 2 == rows[i] % 2
                factors[0, i, j] += alike * sd * sd
    cholesky(factors[0], size)
    ridge = space.mirrored and slopes > 0 and space.prior[PRECISION, PRIOR_SD] > 0
    proposals = Proposals(
        rows,
        centres,
        factors,
        new_lanes(3, len(space.prior) + 1),
        1.5 / math.sqrt(slopes + 1) if ridge else 0.0,
        slopes - 1.0 * (space.prior[DRIFT, PRIOR_SD] > 0),
    )
    _normalise(proposals, 0)
    return proposals


@kernel
def bend(space: Space, point: Array) -> Lanes:
    """The log size of the slopes' differences, kept finite at 0."""
    slopes = point[: space.core]
    level, square = mean_slope(slopes), spread(1e-12)
    for row in range(SLOPES, len(slopes), 2):
        sd = min(space.prior[row, PRIOR_SD], 1.0)
        square += (point[row] - level) * (point[row] - level) + 0.01 * sd * sd
    return log(square)


@kernel
def slide(space: Space, point: Array, log_scale: Lanes, out: Array) -> None:
    """Scale the slopes, and the step and drift against them: the likelihood barely changes."""
    scale = exp(log_scale)
    for row in range(len(space.prior)):
        pivot, out[row] = space.pivots[row], point[row]
        if not math.isnan(pivot) and is_slope(space.prior, row):
            out[row] = pivot + scale * (point[row] - pivot)
        elif not math.isnan(pivot) and row == DRIFT:
            out[row] = point[row] / scale
    out[PRECISION] += 2 * log_scale
    out[_BEND] = bend(space, out)


@kernel
def log_density(space: Space, proposals: Proposals, turn: int, point: Array) -> Lanes:
    """Of a round's proposal, at the point and at its reflection together."""
    rows, centre, factor = proposals.rows, proposals.centres[turn], proposals.factors[turn]
    z, density = proposals.scratch[_Z], spread(IMPOSSIBLE)
    for slid in range(2 if proposals.slide else 1):
        moved = proposals.scratch[_SPARE] if slid else point
        if slid:
            slide(space, point, spread(proposals.slide), moved)
        constant = centre[-1]
        if proposals.slide:
            constant += (
                math.log(_SLID) + proposals.slide * proposals.stretched
                if slid
                else math.log(1 - _SLID)
            )
        for side in range(1 + space.mirrored):
            square = spread(0)
            for i in range(len(rows)):
                value, pivot = moved[rows[i]], space.pivots[rows[i]]
                rest = (2 * pivot - value if side and not math.isnan(pivot) else value) - centre[i]
                for j in range(i):
                    rest -= factor[i, j] * z[j]
                z[i] = rest * (1 / factor[i, i])
                if rows[i] != _BEND:
                    square += z[i] * z[i]
            exponent = (FREEDOM + len(rows) - 1) / 2
            density = log_sum(density, constant - exponent * log(1 + square * (1 / FREEDOM)))
    return density


@kernel
def folded_prior(space: Space, proposals: Proposals, point: Array, stream: Array) -> Lanes:
    """A draw's log prior, less the log chance of its sign. Given a stream, this draws the sign.

    Where reflecting keeps the likelihood, signs go by the prior's odds and leave weights alike.
    """
    mirror, unused = proposals.scratch[_MIRROR], proposals.scratch[_SPARE]
    reflect(space, point, spread(-1), mirror)
    own, other = log_prior(space, point, unused), log_prior(space, mirror, unused)
    log_odds = other - own if space.invariant else spread(0)
    if len(stream):
        reflected = where(uniform_lanes(stream) * (1 + exp(log_odds)) <= 1, 1, -1)
        point[-1] = reflected if space.mirrored else spread(1)
    if not space.mirrored:
        return own
    return where(point[-1] < 0, other - log_odds, own) + log_sum(spread(0), log_odds)


@kernel
def draw(space: Space, proposals: Proposals, turn: int, stream: Array, point: Array) -> Lanes:
    """Overwrite `point` with a draw, followed by its sign, and return its `folded_prior`."""
    rows, factor, z = proposals.rows, proposals.factors[turn], proposals.scratch[_Z]
    product = spread(1)
    for _ in range(FREEDOM // 2):
        product *= uniform_lanes(stream)
    stretch = math.sqrt((-FREEDOM / 2) / min(log(product), -1e-3))
    for row in range(len(space.prior)):
        point[row] = spread(space.prior[row, PRIOR_MEAN])
    for i in range(len(rows)):
        expected = spread(proposals.centres[turn, i])
        for j in range(i):
            expected += factor[i, j] * z[j]
        if rows[i] == _BEND:
            z[i] = (bend(space, point) - expected) * (1 / factor[i, i])
        else:
            z[i] = stretch * normal_lanes(stream)
        point[rows[i]] = expected + factor[i, i] * z[i]
    slide(space, point, where(uniform_lanes(stream) < _SLID, -proposals.slide, 0), point)
    return folded_prior(space, proposals, point, stream)


@kernel
def refit(proposals: Proposals, turn: int, points: Array, weights: Array, inertia: float) -> None:
    """Make a round's proposal match weighted moments, keeping a share of the last one's scale."""
    rows, centre, matrix = proposals.rows, proposals.centres[turn], proposals.factors[turn]
    last_centre, last, summed = proposals.centres[turn - 1], proposals.factors[turn - 1], spread(0)
    scale = min(1 + 2.2 / len(rows), 1.35)  # width finds the tails, at a cost in each dimension
    for block in range(len(weights)):
        summed += weights[block]
    for i in range(len(rows)):
        first = spread(0)
        for block in range(len(weights)):
            first += weights[block] * (points[block, rows[i]] - last_centre[i])
        centre[i] = last_centre[i] + total(first) / total(summed)
        for j in range(i + 1):
            second, old = spread(0), 0.0
            for block in range(len(weights)):
                offset = weights[block] * (points[block, rows[i]] - centre[i])
                second += offset * (points[block, rows[j]] - centre[j])
            for k in range(j + 1):
                old += last[i, k] * last[j, k]
            matrix[i, j] = inertia * old + (1 - inertia) * scale * total(second) / total(summed)
        if rows[i] == _BEND:  # which may be constant, or a line in the slopes
            matrix[i, i] = matrix[i, i] * 1.0001 + 1e-10
    if not cholesky(matrix, len(rows)):
        for i in range(len(rows)):
            for j in range(i + 1):
                matrix[i, j] = last[i, j]
    _normalise(proposals, turn)
