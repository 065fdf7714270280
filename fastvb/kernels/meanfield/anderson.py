"""Anderson acceleration: extrapolate a fixed-point iteration from its last few steps."""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.simd.algebra import cholesky, solve
from fastvb.kernels.simd.arrays import LaneArray
from fastvb.kernels.simd.compiling import kernel, routine
from fastvb.kernels.simd.lanes import as_lanes, largest, spread, total
from fastvb.kernels.simd.scratch import new_zeros

MEMORY = 5  # differences between successive sweeps
_RIDGE = 1.01  # on the regression's diagonal
_ESCAPE = 0.3  # the longest move away from a saddle, weighted
# Rows of `History.latest`: the damped result, the residual, and that weighted; then scratch.
_RESULT, _RESIDUAL, _WEIGHTED, _EXTRA = range(4)


class History(NamedTuple):
    latest: LaneArray  # Lanes (4, blocks)
    moves: LaneArray  # Lanes (MEMORY, blocks): differences between results
    changes: LaneArray  # Lanes (MEMORY, blocks): weighted differences between residuals
    gram: LaneArray  # (MEMORY, MEMORY): the products of `changes`
    system: LaneArray  # (MEMORY + 1, MEMORY), scratch: the Gram matrix's factor, then the mixture


@routine
def new_history(size: int) -> History:
    rows, numbers = as_lanes(new_zeros(2 * MEMORY + 4, size)), np.zeros((2 * MEMORY + 1, MEMORY))
    moves, changes = rows[:MEMORY], rows[MEMORY : 2 * MEMORY]
    return History(rows[2 * MEMORY :], moves, changes, numbers[:MEMORY], numbers[MEMORY:])


@kernel
def remember(
    history: History,
    count: int,
    before: LaneArray,
    after: LaneArray,
    weights: LaneArray,
    damping: float,
) -> float:
    """Record a sweep, and return its largest weighted change.

    Its difference from the last one follows the `count` already kept; it is kept if counted.
    """
    slot, latest = count % MEMORY, history.latest
    change = check = spread(0)
    for block in range(len(after)):
        residual = after[block] - before[block]
        result, weighted = after[block] - (1 - damping) * residual, residual * weights[block]
        history.moves[slot, block] = result - latest[_RESULT, block]
        history.changes[slot, block] = (residual - latest[_RESIDUAL, block]) * weights[block]
        latest[_RESULT, block], latest[_RESIDUAL, block] = result, residual
        latest[_WEIGHTED, block] = weighted
        change, check = max(change, abs(weighted)), check + weighted
    return largest(change) if math.isfinite(total(check)) else math.nan


@kernel
def _find_mixture(history: History, count: int) -> int:
    """Regress the latest residual on the changes. Returns how many are used."""
    slot, size = (count - 1) % MEMORY, min(count, MEMORY)
    changes, gram, system = history.changes, history.gram, history.system
    for i in range(size):
        with_newest = with_residual = spread(0)
        for block in range(changes.shape[1]):
            with_newest += changes[i, block] * changes[slot, block]
            with_residual += changes[i, block] * history.latest[_WEIGHTED, block]
        gram[i, slot] = gram[slot, i] = total(with_newest)
        system[MEMORY, i] = total(with_residual)
    for i in range(size):
        for j in range(i + 1):
            system[i, j] = gram[i, j] * (_RIDGE if i == j else 1.0)
    if not cholesky(system, size):
        return 0
    solve(system, system[MEMORY], size)
    return size


@kernel
def extrapolate(
    history: History, count: int, weights: LaneArray, damping: float, limit: float, point: LaneArray
) -> bool:
    """Overwrite `point` with the mixture of sweeps whose residual is least, moving at most `limit`.

    If that would go against the latest sweep, towards a saddle such as the flat curve, move a
    little the other way instead and return False.
    """
    size, latest = _find_mixture(history, count), history.latest
    agreement = longest = spread(0)
    for block in range(len(point)):
        extra, residual = spread(0), latest[_WEIGHTED, block]
        for i in range(size):
            extra -= history.system[MEMORY, i] * history.moves[i, block]
        point[block], latest[_EXTRA, block] = latest[_RESULT, block], extra
        agreement += residual * (damping * residual + extra * weights[block])
        longest = max(longest, abs(extra * weights[block]))
    useful = total(agreement) > 0
    share = min(1.0, (limit if useful else _ESCAPE) / (largest(longest) + 1e-30))
    for block in range(len(point)):
        point[block] += (share if useful else -share) * latest[_EXTRA, block]
    return useful
