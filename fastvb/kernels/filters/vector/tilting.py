"""What a choice says about normal logits: Z, its probability, and the derivatives of log Z.

With logits = mean + F u and u standard normal, the derivatives by u's mean have two forms. Stein's
averages the softmax's own derivatives, and needs few points where the logits are narrow. Where they
are wide those derivatives are spikes between the points, and the moments of u given the choice do
better. Each direction gets the blend that suits its width.
"""

import math

from fastvb.kernels.filters.vector.matrices import multiply
from fastvb.kernels.simd.algebra import cholesky_of_lanes, divide, divide_transposed
from fastvb.kernels.simd.arrays import LaneArray, Lanes
from fastvb.kernels.simd.compiling import kernel
from fastvb.kernels.simd.elementary import exp
from fastvb.kernels.simd.lanes import WIDTH, spread, total

# Rows of the work array, each a matrix with a vector as one more row. The logits are the other
# choices', less the chosen one's.
BELIEF, FACTOR, CURVATURE, _MOMENTS, _SPARE, _WHITENED, ROWS = range(7)
_EVEN = 6.0  # the variance at which the two forms count equally
_SD_A_SET, _MOST_SETS = 1.25, 8  # wider logits take more sets of points
_MOST_SHRINKAGE = 0.97  # of the variance, in any direction


@kernel
def _add_points(points: LaneArray, work: LaneArray) -> Lanes:
    """Add up p, p p' (in CURVATURE), u and u u' (in _MOMENTS), weighted by P(chosen | u)."""
    rivals, mass = work.shape[2], spread(0)
    factor, stein, moments, odds = work[FACTOR], work[CURVATURE], work[_MOMENTS], work[_SPARE, 0]
    for i in range(len(points)):
        summed = spread(1)
        for r in range(rivals):
            value = work[BELIEF, rivals, r]
            for s in range(r + 1):
                value += factor[r, s] * points[i, s]
            odds[r] = value = exp(value)
            summed += value
        share = 1 / summed
        weight = share * points[i, rivals]
        mass += weight
        for r in range(rivals):
            odds[r] = p = odds[r] * share
            by_p, by_u = weight * p, weight * points[i, r]
            stein[rivals, r] += by_p
            moments[rivals, r] += by_u
            for s in range(r + 1):
                stein[r, s] += by_p * odds[s]
                moments[r, s] += by_u * points[i, s]
    return mass


@kernel
def _blend(work: LaneArray, share: Lanes) -> None:
    """From the sums, which `share` normalises, to the derivatives by u's mean in _WHITENED."""
    rivals, stein, moments, out = work.shape[2], work[CURVATURE], work[_MOMENTS], work[_WHITENED]
    transposed, widths = work[_SPARE][:rivals], work[_SPARE, rivals]
    for r in range(rivals):
        stein[rivals, r] *= share
        moments[rivals, r] *= share
        for s in range(r + 1):
            value = stein[rivals, r] * (stein[rivals, s] + (r == s)) - 2 * share * stein[r, s]
            stein[r, s] = stein[s, r] = value
            transposed[s, r], transposed[r, s] = work[FACTOR, r, s], work[FACTOR, s, r]
    product = work[BELIEF][:rivals]
    multiply(transposed, stein, product)
    multiply(product, transposed, out[:rivals])
    for r in range(rivals):
        width, pull = spread(1e-12), spread(0)
        for s in range(r, rivals):
            width += transposed[r, s] * transposed[r, s]
            pull += transposed[r, s] * stein[rivals, s]
        widths[r] = width
        for s in range(r + 1):
            both = width * widths[s]
            weight = both / (both + _EVEN * _EVEN)
            direct = moments[rivals, r] * moments[rivals, s] + (r == s) - share * moments[r, s]
            out[r, s] = out[s, r] = out[r, s] + weight * (direct - out[r, s])
        out[rivals, r] = pull - weight * (moments[rivals, r] + pull)


@kernel
def _unwhiten(work: LaneArray) -> None:
    """From the derivatives by u's mean to those by the logits'."""
    rivals, half, out = work.shape[2], work[_SPARE], work[CURVATURE]
    factor = work[FACTOR][:rivals]
    for r in range(rivals + 1):
        for s in range(rivals):
            half[r, s] = work[_WHITENED, r, s]
        divide_transposed(factor, half[r])
    for r in range(rivals):
        out[rivals, r] = half[rivals, r]
        for s in range(rivals):
            out[r, s] = half[s, r]
        divide_transposed(factor, out[r])


@kernel
def tilt(points: LaneArray, k: int, work: LaneArray) -> Lanes:
    """Z on trial k, given BELIEF and its FACTOR. Leaves minus log Z's derivatives in CURVATURE."""
    rivals, variance, mass = work.shape[2], spread(0), spread(1e-30)
    for r in range(rivals):
        variance += work[BELIEF, r, r]
    sd = total(min(math.sqrt(variance * (1 / rivals)), _SD_A_SET * _MOST_SETS)) / WIDTH
    sets = max(min(int(sd / _SD_A_SET), len(points)), 1)
    for r in range(rivals + 1):
        for s in range(rivals):
            work[CURVATURE, r, s] = work[_MOMENTS, r, s] = spread(0)
    for i in range(sets):
        mass += _add_points(points[(k * sets + i) % len(points)], work)
    _blend(work, 1 / mass)

    # The fourth powers bound the largest eigenvalue, which must stay below 1.
    whitened, squared, powers = work[_WHITENED], work[_SPARE][:rivals], spread(1e-20)
    multiply(whitened, whitened, squared)
    for r in range(rivals):
        for s in range(rivals):
            powers += squared[r, s] * squared[r, s]
    limit = min(_MOST_SHRINKAGE / math.sqrt(math.sqrt(powers)), 1)
    for r in range(rivals):
        for s in range(rivals):
            whitened[r, s] *= limit
    _unwhiten(work)
    return mass * (1 / sets)


@kernel
def as_site(work: LaneArray) -> None:
    """After `tilt`, make CURVATURE that of the Gaussian likelihood which has the same effect."""
    rivals, whitened = work.shape[2], work[_WHITENED]
    left = work[_SPARE][:rivals]
    for r in range(rivals):
        for s in range(r + 1):
            left[r, s] = (r == s) - whitened[r, s]
    cholesky_of_lanes(left, left)
    for r in range(rivals + 1):
        divide(left, whitened[r])
        divide_transposed(left, whitened[r])
    cholesky_of_lanes(whitened, left)  # the points' errors may have left it a little negative
    multiply(left, left, whitened[:rivals])
    _unwhiten(work)
