"""The update of every (slope, intercept) pair (eq. 18)."""

from fastvb.kernels.meanfield.moments import RX, WX, WXX, R, SoftmaxMoments, W
from fastvb.kernels.meanfield.posterior import (
    MeanField,
    prior_gradient,
    prior_precision,
    set_covariance,
)
from fastvb.kernels.simd.algebra import cholesky, solve
from fastvb.kernels.simd.aliases import Floats, LaneArray, Records
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.simd.lanes import as_lanes, spread, total
from fastvb.kernels.vector_layout import SLOPES, choice_count, intercept_of, slope_of

_INFLATION = 1.00001  # of the information's diagonal, which outweighs float32's rounding
_LONGEST_STEP = 2.0  # or the prior's sd, if that is less


@kernel
def _fill_information(q: MeanField, probability: LaneArray, count: int, matrix: Floats) -> None:
    """Overwrite `count` pairs' lower triangle with Σ (diag p - p p') ⊗ E[(x, 1)(x, 1)']."""
    means, sds = as_lanes(q.state_mean), as_lanes(q.state_sd)
    for i in range(count):
        for j in range(i + 1):
            wxx = wx = w = spread(0)
            for block in range(len(means)):
                mean, sd = means[block], sds[block]
                p = probability[block, i]
                weight = p * max(1 - p, 0) if i == j else -p * probability[block, j]
                w += weight
                wx += weight * mean
                wxx += weight * (mean * mean + sd * sd)
            matrix[2 * i, 2 * j] = total(wxx)
            matrix[2 * i + 1, 2 * j] = matrix[2 * i, 2 * j + 1] = total(wx)
            matrix[2 * i + 1, 2 * j + 1] = total(w)


@equation
def _learned_pairs(prior: Records) -> int:
    """How many pairs come before any fixed ones at the end, such as the reference's."""
    count = choice_count(prior)
    while count and prior[slope_of(count - 1)].sd == prior[intercept_of(count - 1)].sd == 0:
        count -= 1
    return count


@equation
def _hold_fixed(prior: Records, size: int, matrix: Floats, step: Floats) -> None:
    """Make the system's solution 0 for each fixed parameter."""
    for i in range(size):
        if prior[SLOPES + i].sd == 0:
            for j in range(size):
                matrix[i, j] = matrix[j, i] = 0
            matrix[i, i] = 1
            step[SLOPES + i] = 0


@equation
def _shorten(prior: Records, step: Floats) -> None:
    excess = 1.0
    for row in range(SLOPES, len(prior)):
        excess = max(excess, abs(step[row]) / (min(prior[row].sd, _LONGEST_STEP) + 1e-30))
    for row in range(SLOPES, len(prior)):
        step[row] /= excess


@kernel
def update_pairs(
    q: MeanField, prior: Records, moments: SoftmaxMoments, matrix: Floats, step: Floats
) -> None:
    """One Newton step on all the means, left in `step`, and each pair's own covariance.

    The terms across choices only steer the step: the posterior keeps its separate pairs.
    """
    count = _learned_pairs(prior)
    _fill_information(q, moments.probability, count, matrix)
    for choice in range(count):
        row = slope_of(choice)
        sums = moments.sums[choice]
        set_covariance(q, prior, row, total(sums[WXX]), total(sums[WX]), total(sums[W]))
        g1, g2 = prior_gradient(prior, row, q.mean[row], q.mean[row + 1])
        step[row], step[row + 1] = g1 + total(sums[RX]), g2 + total(sums[R])
        p11, p12, p22 = prior_precision(prior, row)
        i = 2 * choice
        matrix[i, i] = matrix[i, i] * _INFLATION + p11
        matrix[i + 1, i] += p12
        matrix[i + 1, i + 1] = matrix[i + 1, i + 1] * _INFLATION + p22
    _hold_fixed(prior, 2 * count, matrix, step)
    if cholesky(matrix, 2 * count):
        solve(matrix, step[SLOPES:], 2 * count)
    _shorten(prior, step)
    for row in range(SLOPES, len(prior)):
        q.mean[row] += step[row]
