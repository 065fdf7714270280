"""A belief about a vector y, held as its first three cumulants, and its update along one line.

Take v = h' y + offset, standardised as e = linear z + square (z² - 1) with z standard normal, and
let q be the part of z² - 1 that is uncorrelated with e. Then the belief is read as

    y = mean + a e + b q + residual,  with cov(residual | e) = constant + D e,

where a, b and D follow from the cumulants. A likelihood of v changes only the law of e, so a
one-dimensional quadrature gives all the new cumulants. The third is kept to first order in b.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.kernels.simd.algebra import lower
from fastvb.kernels.simd.aliases import Integers, LaneArray, Lanes, Singles
from fastvb.kernels.simd.compiling import equation, routine
from fastvb.kernels.simd.lanes import spread
from fastvb.kernels.simd.scratch import new_lanes, new_matrices

Places = NDArray[np.uint32]  # unsigned, to spare the checks for negative indices

_MOST_SKEWNESS = 1.8  # beyond it the square term folds too much of z's range back
# Of v. A narrower line's curvature would be lost in float32's rounding, and this much noise moves
# no probability by more than 3e-5.
_LEAST_VARIANCE = 5e-4

# Rows of `Cumulants.vectors`.
COVARIANCE = 0  # of y with e, which is a
_COSKEW = 1  # E[(y - mean) e²] less its part along a, which is b E[q e²]
_CURVE = 2  # b
_SLOPE = 3  # of y's regression on e, after the update
_NEW_COVARIANCE = 4  # of y with e, likewise
_EXPLAINED, _OLD_SKEW, _NEW_SKEW = 5, 6, 7  # see `_update_matrices`


class Cumulants(NamedTuple):
    mean: LaneArray  # (size)
    covariance: LaneArray  # (size, size): the lower triangle
    third: LaneArray  # entries (i, j, k) with i >= j >= k, in that order
    places: Places  # (size, size, size): where `third` holds any entry
    vectors: LaneArray  # (8, size); this and the rest are scratch
    contracted: LaneArray  # (size, size): E[(y - mean)(y - mean)' e]
    removed: LaneArray  # (size, size): see `_update_matrices`
    added: LaneArray  # likewise


class Direction(NamedTuple):
    """A sparse vector h, with at least one term."""

    entries: Integers
    weights: Singles


class Line(NamedTuple):
    """v = mean + sd (linear z + square (z² - 1))."""

    mean: Lanes
    sd: Lanes
    skewness: Lanes
    linear: Lanes
    square: Lanes


class Regression(NamedTuple):
    """A function of v after the update, as mean + slope (e - E[e]) + a residual."""

    mean: Lanes
    slope: Lanes
    variance: Lanes  # the residual's
    coskew: Lanes  # E[residual (e - E[e])²]


class Tilt(NamedTuple):
    """The law of e once a likelihood has weighed it."""

    mass: Lanes  # the mean likelihood
    mean: Lanes
    variance: Lanes
    third: Lanes
    curve: Regression  # of q
    increment: Regression  # of a function of v that is added to y's last entry
    crossed: Lanes  # the covariance of those two residuals


@equation
def third_count(size: int) -> int:
    """How many entries of `Cumulants.third` belong to the first `size` of y."""
    return size * (size + 1) * (size + 2) // 6


@routine
def new_cumulants(size: int) -> Cumulants:
    places = np.empty((size, size, size), np.uint32)
    place = 0
    for i in range(size):
        for j in range(i + 1):
            for k in range(j + 1):
                places[i, j, k] = places[j, i, k] = places[k, i, j] = place
                places[i, k, j] = places[j, k, i] = places[k, j, i] = place
                place += 1
    matrices = new_matrices(4, size, size)
    return Cumulants(
        mean=new_lanes(1, size)[0],
        covariance=matrices[0],
        third=new_lanes(1, place)[0],
        places=places,
        vectors=new_lanes(_NEW_SKEW + 1, size),
        contracted=matrices[1],
        removed=matrices[2],
        added=matrices[3],
    )


@equation
def scale_third(third: LaneArray, factors: LaneArray, out: LaneArray) -> None:
    """Overwrite `out` with the third cumulant of y's first entries times `factors`."""
    place = 0
    for i in range(len(factors)):
        for j in range(i + 1):
            both = factors[i] * factors[j]
            for k in range(j + 1):
                out[place] = third[place] * both * factors[k]
                place += 1


@equation
def _term(belief: Cumulants, h: Direction, term: int) -> tuple[Lanes, Places]:
    """A term's weight, and where `third` holds its entry's slice."""
    if term < len(h.entries):
        return spread(h.weights[term]), belief.places[h.entries[term]]
    return spread(0), belief.places[0]


@equation
def _contract(belief: Cumulants, h: Direction, size: int) -> None:
    """Overwrite vectors[COVARIANCE], `contracted` and vectors[_COSKEW]: the cumulants times h."""
    for i in range(size):
        summed = spread(0)
        for term in range(len(h.entries)):
            summed += h.weights[term] * belief.covariance[lower(i, h.entries[term])]
        belief.vectors[COVARIANCE, i] = summed
    # Three terms a pass, which is all that a state for each choice has. Any beyond h's are 0.
    for term in range(0, len(h.entries), 3):
        u, u_places = _term(belief, h, term)
        v, v_places = _term(belief, h, term + 1)
        w, w_places = _term(belief, h, term + 2)
        for i in range(size):
            for j in range(i + 1):
                summed = belief.contracted[i, j] if term else spread(0)
                summed += u * belief.third[u_places[i, j]]
                summed += v * belief.third[v_places[i, j]]
                belief.contracted[i, j] = summed + w * belief.third[w_places[i, j]]
    for i in range(size):
        summed = spread(0)
        for term in range(len(h.entries)):
            summed += h.weights[term] * belief.contracted[lower(i, h.entries[term])]
        belief.vectors[_COSKEW, i] = summed


@equation
def project(belief: Cumulants, h: Direction, offset: Lanes, size: int) -> Line:
    """The law of v = h' y + offset, over the first `size` of y. It prepares for `update`."""
    _contract(belief, h, size)
    covariance = belief.vectors[COVARIANCE]
    coskew = belief.vectors[_COSKEW]
    mean = offset
    variance = third = spread(0)
    for term in range(len(h.entries)):
        entry = h.entries[term]
        weight = h.weights[term]
        mean += weight * belief.mean[entry]
        variance += weight * covariance[entry]
        third += weight * coskew[entry]
    sd = math.sqrt(max(_LEAST_VARIANCE, variance))
    unit = 1 / sd
    skewness = third * unit * unit * unit
    for i in range(size):
        covariance[i] *= unit
        coskew[i] = coskew[i] * unit * unit - covariance[i] * skewness
    # Solve skewness = 6 square - 4 square³ by its series.
    t = min(max(skewness, -_MOST_SKEWNESS), _MOST_SKEWNESS) * (1 / 6)
    square = t * (1 + t * t * (2 / 3 + t * t * (4 / 3 + t * t * 4.5)))
    return Line(mean, sd, skewness, math.sqrt(1 - 2 * square * square), square)


@equation
def _update_vectors(belief: Cumulants, line: Line, tilt: Tilt, size: int) -> None:
    vectors = belief.vectors
    linear_squared = line.linear * line.linear
    curve_unit = 0.5 / (linear_squared * linear_squared)  # 1 / E[q e²]
    half_unit = 0.5 / tilt.variance
    for i in range(size):
        a = vectors[COVARIANCE, i]
        coskew = vectors[_COSKEW, i]
        b = coskew * curve_unit
        slope = a + b * tilt.curve.slope
        skew = b * tilt.curve.coskew
        belief.mean[i] += a * tilt.mean + b * tilt.curve.mean
        if i == len(belief.mean) - 1:
            slope += tilt.increment.slope
            skew += tilt.increment.coskew
            belief.mean[i] += tilt.increment.mean
        vectors[_CURVE, i] = b
        vectors[_SLOPE, i] = slope
        vectors[_NEW_COVARIANCE, i] = slope * tilt.variance
        vectors[_EXPLAINED, i] = a * line.skewness * (1 / 2) + coskew
        vectors[_OLD_SKEW, i] = a * line.skewness * (1 / 6) + coskew * (1 / 2)
        vectors[_NEW_SKEW, i] = (slope * tilt.third * (1 / 3) + skew) * half_unit


@equation
def _update_matrices(belief: Cumulants, line: Line, tilt: Tilt, size: int) -> None:
    """Update the covariance, and fill `removed` and `added`.

    The third cumulant is the residual's plus the symmetrised product of a matrix with cov(y, e).
    That matrix is `removed` before the update, and `added` after it.
    """
    vectors = belief.vectors
    a = vectors[COVARIANCE]
    b = vectors[_CURVE]
    slope = vectors[_SLOPE]
    explained = vectors[_EXPLAINED]
    old_skew = vectors[_OLD_SKEW]
    new_skew = vectors[_NEW_SKEW]
    unit = 1 / line.sd
    curve_change = tilt.curve.variance - 2 * line.linear * line.linear
    for i in range(size):
        # Read once, since the compiler cannot tell that the writes below leave them alone.
        a_i = a[i]
        b_i = b[i] * curve_change
        slope_i = slope[i]
        explained_i = explained[i]
        old_skew_i = old_skew[i]
        new_skew_i = new_skew[i]
        new_covariance_i = vectors[_NEW_COVARIANCE, i]
        for j in range(i + 1):
            a_j = a[j]
            slope_j = slope[j]
            d = belief.contracted[i, j] * unit - a_i * explained[j] - explained_i * a_j
            belief.removed[i, j] = d + a_i * old_skew[j] + old_skew_i * a_j
            belief.added[i, j] = d + slope_i * new_skew[j] + new_skew_i * slope_j
            along = new_covariance_i * slope_j - a_i * a_j
            belief.covariance[i, j] += along + b_i * b[j] + d * tilt.mean
    if size == len(belief.mean):
        last = size - 1
        for j in range(size):
            belief.covariance[last, j] += b[j] * tilt.crossed
        belief.covariance[last, last] += b[last] * tilt.crossed + tilt.increment.variance


@equation
def update(belief: Cumulants, line: Line, tilt: Tilt, size: int) -> None:
    """After `project`, give e its new law. Only the first `size` entries of y stay meaningful."""
    _update_vectors(belief, line, tilt, size)
    _update_matrices(belief, line, tilt, size)
    old = belief.vectors[COVARIANCE]
    new = belief.vectors[_NEW_COVARIANCE]
    removed = belief.removed
    added = belief.added
    place = np.uint64(0)
    for i in range(size):
        for j in range(i + 1):
            added_ij = added[i, j]
            new_i = new[i]
            new_j = new[j]
            removed_ij = removed[i, j]
            old_i = old[i]
            old_j = old[j]
            for k in range(j + 1):
                gain = added_ij * new[k] + added[i, k] * new_j + added[j, k] * new_i
                loss = removed_ij * old[k] + removed[i, k] * old_j + removed[j, k] * old_i
                belief.third[place] += gain - loss
                place += np.uint64(1)
