"""Anderson acceleration: extrapolate a fixed-point iteration from its last few steps."""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.simd.algebra import cholesky, solve
from fastvb.kernels.simd.aliases import Floats, LaneArray
from fastvb.kernels.simd.compiling import kernel, routine
from fastvb.kernels.simd.lanes import as_lanes, largest, spread, total
from fastvb.kernels.simd.scratch import new_zeros

MEMORY = 5  # differences between successive sweeps
_RIDGE = 1.01  # on the regression's diagonal
_ESCAPE = 0.3  # the longest move away from a saddle, weighted
# Rows of `SweepHistory.latest`: the damped result, the residual, that weighted, and the move on.
_RESULT, _RESIDUAL, _WEIGHTED, _EXTRAPOLATION = range(4)


class SweepHistory(NamedTuple):
    latest: LaneArray  # (4, blocks)
    moves: LaneArray  # (MEMORY, blocks): differences between results
    changes: LaneArray  # (MEMORY, blocks): weighted differences between residuals
    gram: Floats  # (MEMORY, MEMORY): the products of `changes`
    factor: Floats  # (MEMORY, MEMORY): the Gram matrix's
    mixture: Floats  # (MEMORY): the regression's coefficients


@routine
def new_history(size: int) -> SweepHistory:
    rows = as_lanes(new_zeros(2 * MEMORY + _EXTRAPOLATION + 1, size))
    numbers = np.zeros((2 * MEMORY + 1, MEMORY))
    return SweepHistory(
        latest=rows[2 * MEMORY :],
        moves=rows[:MEMORY],
        changes=rows[MEMORY : 2 * MEMORY],
        gram=numbers[:MEMORY],
        factor=numbers[MEMORY : 2 * MEMORY],
        mixture=numbers[2 * MEMORY],
    )


@kernel
def remember(
    history: SweepHistory,
    count: int,
    before: LaneArray,
    after: LaneArray,
    weights: LaneArray,
    damping: float,
) -> float:
    """Record a sweep, and return its largest weighted change.

    Its difference from the last one follows the `count` already kept; it is kept if counted.
    """
    slot = count % MEMORY
    latest = history.latest
    change = check = spread(0)
    for block in range(len(after)):
        residual = after[block] - before[block]
        result = after[block] - (1 - damping) * residual
        weighted = residual * weights[block]
        history.moves[slot, block] = result - latest[_RESULT, block]
        history.changes[slot, block] = (residual - latest[_RESIDUAL, block]) * weights[block]
        latest[_RESULT, block] = result
        latest[_RESIDUAL, block] = residual
        latest[_WEIGHTED, block] = weighted
        change = max(change, abs(weighted))
        check += weighted  # max would lose a NaN
    return largest(change) if math.isfinite(total(check)) else math.nan


@kernel
def _find_mixture(history: SweepHistory, count: int) -> int:
    """Regress the latest residual on the changes. Returns how many are used."""
    slot = (count - 1) % MEMORY
    size = min(count, MEMORY)
    changes = history.changes
    gram = history.gram
    factor = history.factor
    for i in range(size):
        with_newest = with_residual = spread(0)
        for block in range(changes.shape[1]):
            with_newest += changes[i, block] * changes[slot, block]
            with_residual += changes[i, block] * history.latest[_WEIGHTED, block]
        gram[i, slot] = gram[slot, i] = total(with_newest)
        history.mixture[i] = total(with_residual)
    for i in range(size):
        for j in range(i + 1):
            factor[i, j] = gram[i, j] * (_RIDGE if i == j else 1.0)
    if not cholesky(factor, size):
        return 0
    solve(factor, history.mixture, size)
    return size


@kernel
def extrapolate(
    history: SweepHistory,
    count: int,
    weights: LaneArray,
    damping: float,
    limit: float,
    point: LaneArray,
) -> bool:
    """Overwrite `point` with the mixture of sweeps whose residual is least, moving at most `limit`.

    If that would go against the latest sweep, towards a saddle such as the flat curve, move a
    little the other way instead and return False.
    """
    size = _find_mixture(history, count)
    latest = history.latest
    agreement = longest = spread(0)
    for block in range(len(point)):
        extra = spread(0)
        for i in range(size):
            extra -= history.mixture[i] * history.moves[i, block]
        point[block] = latest[_RESULT, block]
        latest[_EXTRAPOLATION, block] = extra
        residual = latest[_WEIGHTED, block]
        agreement += residual * (damping * residual + extra * weights[block])
        longest = max(longest, abs(extra * weights[block]))
    useful = total(agreement) > 0
    share = min(1.0, (limit if useful else _ESCAPE) / (largest(longest) + 1e-30))
    for block in range(len(point)):
        point[block] += (share if useful else -share) * latest[_EXTRAPOLATION, block]
    return useful
