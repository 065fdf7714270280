"""Anderson acceleration: extrapolate a fixed-point iteration from its last few steps."""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.algebra import cholesky, solve
from fastvb.kernels.compiling import kernel, routine
from fastvb.kernels.lanes import Array, largest, spread, total
from fastvb.kernels.layout import new_lanes

MEMORY = 6  # sweeps remembered, the latest included


class History(NamedTuple):
    results: Array  # Lanes (MEMORY, blocks): what each sweep returned
    residuals: Array  # Lanes (MEMORY, blocks): what it changed
    scaled: Array  # Lanes (MEMORY, blocks), scratch
    gram: Array
    mixture: Array


@routine
def new_history(blocks: int) -> History:
    return History(
        new_lanes(MEMORY, blocks),
        new_lanes(MEMORY, blocks),
        new_lanes(MEMORY, blocks),
        np.empty((MEMORY, MEMORY)),
        np.empty(MEMORY),
    )


@kernel
def _dot(first: Array, second: Array) -> float:
    summed = spread(0)
    for block in range(len(first)):
        summed += first[block] * second[block]
    return total(summed)


@kernel
def remember(history: History, count: int, before: Array, after: Array, weights: Array) -> float:
    """Record sweep number `count`, and return its largest weighted change."""
    slot, change, check = count % MEMORY, spread(0), spread(0)
    for block in range(len(after)):
        history.results[slot, block] = after[block]
        history.residuals[slot, block] = residual = after[block] - before[block]
        history.scaled[MEMORY - 1, block] = scaled = residual * weights[block]
        change, check = max(change, abs(scaled)), check + scaled
    return largest(change) if math.isfinite(total(check)) else math.nan


@kernel
def extrapolate(
    history: History, count: int, weights: Array, damping: float, limit: float, point: Array
) -> bool:
    """Overwrite `point` with the mixture of sweeps whose residual is least, moving at most `limit`.

    If that would go against the latest sweep, towards a saddle such as the flat curve, take the
    sweep alone and return False.
    """
    slot, size, scaled = count % MEMORY, min(count, MEMORY - 1), history.scaled
    for i in range(size):
        older = history.residuals[(count - 1 - i) % MEMORY]
        for block in range(len(point)):
            scaled[i, block] = scaled[MEMORY - 1, block] - older[block] * weights[block]
        for j in range(i + 1):
            history.gram[i, j] = _dot(scaled[i], scaled[j])
        history.gram[i, i] *= 1.0001
        history.mixture[i] = _dot(scaled[i], scaled[MEMORY - 1])
    if cholesky(history.gram, size):
        solve(history.gram, history.mixture, size)
    else:
        size = 0
    agreement, longest, undone = spread(0), spread(0), 1 - damping
    for block in range(len(point)):
        point[block] = plain = (
            history.results[slot, block] - undone * history.residuals[slot, block]
        )
        extra = spread(0)
        for i in range(size):
            older = (count - 1 - i) % MEMORY
            other = history.results[older, block] - undone * history.residuals[older, block]
            extra += history.mixture[i] * (other - plain)
        scaled[0, block], residual = extra, scaled[MEMORY - 1, block]
        agreement += residual * (damping * residual + extra * weights[block])
        longest = max(longest, abs(extra * weights[block]))
    if not total(agreement) > 0:
        return False
    share = min(1.0, limit / (largest(longest) + 1e-30))
    for block in range(len(point)):
        point[block] += share * scaled[0, block]
    return True
