"""Weighted draws of the parameters, in blocks of Lanes, and what the samplers hand on."""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.choices import mean_slope
from fastvb.kernels.compiling import kernel, routine
from fastvb.kernels.direction import changes_sign, is_slope, is_symmetric
from fastvb.kernels.elementary import exp_negative
from fastvb.kernels.lanes import WIDTH, Array, as_lanes, largest, spread, total, where
from fastvb.kernels.layout import PRIOR_SD, UNKNOWN, slope_of
from fastvb.kernels.scratch import new_floats
from fastvb.kernels.streams import uniform
from fastvb.kernels.structured.space import Space, draw_levels, reflect, to_theta

IMPOSSIBLE = -1e30  # the log weight of a draw that does not count
QUARTERS = 4  # the first quarter of `Sample.thetas` is itself an even sample; it gets the paths


class Sample(NamedTuple):
    """Equally weighted, oriented parameter vectors for each of G groups."""

    thetas: Array  # float32 (G, blocks, parameters × WIDTH)
    scores: Array  # (4, G), with the rows of `Outputs.scores`


class Pool(NamedTuple):
    values: Array  # float32 (blocks, (parameters + 1) × WIDTH): a point, then its sign
    weights: Array  # float32 (blocks × WIDTH), not normalised
    axis: Array  # the direction of the mode that points are kept near


@routine
def new_pool(blocks: int, parameters: int, target: int) -> Pool:
    axis = np.zeros(parameters)
    axis[slope_of(max(target, 0))] = 1
    values = new_floats(blocks, (parameters + 1) * WIDTH)
    return Pool(values, new_floats(1, blocks * WIDTH)[0], axis)


@kernel
def weigh(log_weights: Array, power: float, weights: Array) -> tuple[float, float]:
    """Overwrite `weights`, tempered by `power`. Returns their effective size and log sum."""
    top, first, second = spread(IMPOSSIBLE), spread(0), spread(0)
    for block in range(len(log_weights)):
        top = max(top, log_weights[block])
    scale = largest(top)
    for block in range(len(log_weights)):
        weights[block] = weight = exp_negative(max(power * (log_weights[block] - scale), -40))
        first += weight
        second += weight * weight
    size = total(first) * total(first) / total(second) if scale > IMPOSSIBLE / 2 else 0.0
    return size, scale + math.log(total(first))


@kernel
def align(space: Space, pool: Pool, blocks: int, sums: Array) -> None:
    """Reflect points, and their signs, so that all lie on the side of the axis.

    The axis then moves to their weighted mean, as in two-means clustering.
    """
    axis, weights = pool.axis, as_lanes(pool.weights)
    for row in range(len(axis)):
        sums[row] = spread(0)
    for block in range(blocks if space.mirrored else 0):
        point, side = as_lanes(pool.values)[block], spread(0)
        for row in range(len(axis)):
            if not math.isnan(space.pivots[row]):
                side += axis[row] * (point[row] - space.pivots[row])
        reflect(space, point, side, point)
        point[len(axis)] *= where(side < 0, -1, 1)
        level = mean_slope(point[: space.core])  # only slopes' differences tell the modes apart
        for row in range(len(axis)):
            sums[row] += weights[block] * (point[row] - level * is_slope(space.prior, row))
    for row in range(len(axis)):
        sd = space.prior[row, PRIOR_SD]
        axis[row] = total(sums[row]) / (sd * sd) if sd else 0.0


@routine
def resample(space: Space, pool: Pool, blocks: int, target: int, stream: Array, out: Array) -> None:
    """Overwrite one group's `Sample.thetas` by systematic resampling from the first `blocks`."""
    parameters, count, summed = len(pool.axis), len(out) * WIDTH, 0.0
    for i in range(blocks * WIDTH):
        summed += pool.weights[i]
    picks, source, reached, goal = (
        np.empty(count, np.int64),
        0,
        0.0,
        uniform(stream) * summed / count,
    )
    for i in range(count):
        while source < blocks * WIDTH and not reached > goal:
            reached, source = reached + pool.weights[source], source + 1
        # Deal the picks to the quarters in turn, shuffling each as it grows.
        base, rank = i % QUARTERS * (count // QUARTERS), i // QUARTERS
        other = base + int(uniform(stream) * (rank + 1))
        picks[base + rank] = picks[other]
        picks[other], goal = source - 1, goal + summed / count
    picked, flips = np.empty((parameters + 1) * WIDTH, np.float32), is_symmetric(space.prior)
    for block in range(len(out)):
        for j in range(WIDTH):
            pick = picks[block * WIDTH + j]
            for row in range(parameters + 1):
                picked[row * WIDTH + j] = pool.values[pick // WIDTH, row * WIDTH + pick % WIDTH]
        theta = as_lanes(out)[block]
        to_theta(space, as_lanes(picked), theta)
        draw_levels(space, stream, theta)
        if flips and target != UNKNOWN:
            sign = where(theta[slope_of(target)] < mean_slope(theta[: space.core]), -1, 1)
            for row in range(parameters):
                if changes_sign(space.prior, row):
                    theta[row] *= sign
