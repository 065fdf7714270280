"""The update of every (slope, intercept) pair (eq. 18)."""

from fastvb.kernels.meanfield.moments import RX, WX, WXX, Moments, R, W
from fastvb.kernels.meanfield.posterior import (
    Posterior,
    prior_gradient,
    prior_precision,
    set_covariance,
)
from fastvb.kernels.parameters import SLOPES, slope_of
from fastvb.kernels.simd.algebra import cholesky, solve
from fastvb.kernels.simd.arrays import Floats, LaneArray, Records
from fastvb.kernels.simd.compiling import kernel
from fastvb.kernels.simd.lanes import as_lanes, spread, total


@kernel
def _fill_information(q: Posterior, probability: LaneArray, count: int, matrix: Floats) -> None:
    """Overwrite `count` pairs' lower triangle with Σ (diag p - p p') ⊗ E[(x, 1)(x, 1)']."""
    means, sds = as_lanes(q.mean), as_lanes(q.sd)
    for i in range(count):
        for j in range(i + 1):
            wxx, wx, w = spread(0), spread(0), spread(0)
            for block in range(len(means)):
                p, mean = probability[block, i], means[block]
                weight = p * max(1 - p, 0) if i == j else -p * probability[block, j]
                w += weight
                wx += weight * mean
                wxx += weight * (mean * mean + sds[block] * sds[block])
            matrix[2 * i, 2 * j], matrix[2 * i + 1, 2 * j + 1] = total(wxx), total(w)
            matrix[2 * i + 1, 2 * j] = matrix[2 * i, 2 * j + 1] = total(wx)


@kernel
def update_pairs(
    q: Posterior, prior: Records, moments: Moments, matrix: Floats, step: Floats
) -> None:
    """One Newton step on all the means, left in `step`, and each pair's own covariance.

    The terms across choices only steer the step: the posterior keeps its separate pairs.
    """
    size = len(prior) - SLOPES
    while size and prior[SLOPES + size - 2].sd == prior[SLOPES + size - 1].sd == 0:
        size -= 2  # a fixed pair at the end, such as the reference's
    _fill_information(q, moments.probability, size // 2, matrix)
    for choice in range(size // 2):
        row, sums, i = slope_of(choice), moments.sums[choice], 2 * choice
        set_covariance(q, prior, row, total(sums[WXX]), total(sums[WX]), total(sums[W]))
        g1, g2 = prior_gradient(prior, row, q.centre[row], q.centre[row + 1])
        step[row], step[row + 1] = g1 + total(sums[RX]), g2 + total(sums[R])
        p11, p12, p22 = prior_precision(prior, row)
        # The slight inflation outweighs float32's rounding of the information.
        matrix[i, i] = matrix[i, i] * 1.00001 + p11
        matrix[i + 1, i] += p12
        matrix[i + 1, i + 1] = matrix[i + 1, i + 1] * 1.00001 + p22
    for i in range(size):
        if prior[SLOPES + i].sd == 0:
            for j in range(size):
                matrix[i, j] = matrix[j, i] = 0
            matrix[i, i], step[SLOPES + i] = 1, 0
    longest = 1.0
    if cholesky(matrix, size):
        solve(matrix, step[SLOPES:], size)
    for row in range(SLOPES, len(prior)):
        longest = max(longest, abs(step[row]) / (min(prior[row].sd, 2.0) + 1e-30))
    for row in range(SLOPES, len(prior)):
        step[row] /= longest
        q.centre[row] += step[row]
