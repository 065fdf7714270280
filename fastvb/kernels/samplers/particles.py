"""Weighted points, in blocks of Lanes."""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.samplers.density import IMPOSSIBLE
from fastvb.kernels.simd.aliases import Integers, LaneArray, Singles, Stream
from fastvb.kernels.simd.compiling import kernel, routine
from fastvb.kernels.simd.elementary import exp_negative, logistic
from fastvb.kernels.simd.lanes import WIDTH, as_lanes, largest, spread, total, where
from fastvb.kernels.simd.scratch import new_floats
from fastvb.kernels.simd.streams import uniform

PARTS = 4  # each of this many equal parts of a resample is itself an even sample
STRATA, CELLS = 8, 256  # see `number_cells`
_LEAST_LOG_WEIGHT = -40.0  # whose square is still a normal float32


class Particles(NamedTuple):
    values: Singles  # (blocks, (D + 2) × WIDTH): points
    weights: Singles  # (blocks × WIDTH), not normalised


@routine
def new_particles(blocks: int, dimensions: int) -> Particles:
    return Particles(new_floats(blocks, (dimensions + 2) * WIDTH), new_floats(1, blocks * WIDTH)[0])


@kernel
def weigh(log_weights: LaneArray, power: float, weights: LaneArray) -> tuple[float, float]:
    """Overwrite `weights`, tempered by `power`. Returns their effective size and log sum."""
    top = spread(IMPOSSIBLE)
    for block in range(len(log_weights)):
        top = max(top, log_weights[block])
    scale = largest(top)
    first = second = spread(0)
    for block in range(len(log_weights)):
        weight = exp_negative(max(power * (log_weights[block] - scale), _LEAST_LOG_WEIGHT))
        weights[block] = weight
        first += weight
        second += weight * weight
    size = total(first) * total(first) / total(second) if scale > IMPOSSIBLE / 2 else 0.0
    return size, power * scale + math.log(total(first))


@kernel
def effective_draws_of_batches(points: LaneArray, weights: LaneArray, ends: Integers) -> float:
    """How many independent draws a typical coordinate's mean is worth.

    `ends` cuts the blocks into independent batches, whose disagreement gives a mean's variance.
    """
    size = points.shape[1] - 2
    mass = spread(0)
    for block in range(len(points)):
        mass += weights[block]
    inverse = 0.0
    for i in range(size):
        first = second = spread(0)
        for block in range(len(points)):
            first += weights[block] * points[block, i]
        mean = total(first) / total(mass)
        between = 0.0
        start = 0
        for end in ends:
            pull = spread(0)
            for block in range(start, end):
                offset = points[block, i] - mean
                pull += weights[block] * offset
                second += weights[block] * offset * offset
            between += total(pull) ** 2
            start = end
        inverse += between / (total(mass) * total(second) + 1e-300)
    return size * (len(ends) - 1) / (len(ends) * inverse)


@kernel
def pick(weights: Singles, stream: Stream, picks: Integers) -> None:
    """Overwrite `picks` by systematic resampling. They go to the PARTS in turn, each shuffled."""
    summed = 0.0
    for i in range(len(weights)):
        summed += weights[i]
    stride = summed / len(picks)
    goal = uniform(stream) * stride
    source = 0
    reached = 0.0
    for i in range(len(picks)):
        while source < len(weights) and not reached > goal:
            reached += weights[source]
            source += 1
        part_start = i % PARTS * (len(picks) // PARTS)
        rank = i // PARTS
        other = part_start + int(uniform(stream) * (rank + 1))
        picks[part_start + rank] = picks[other]
        picks[other] = source - 1
        goal += stride


@kernel
def copy_picked(values: Singles, picks: Integers, out: Singles) -> None:
    """out's lanes, counted through its blocks, = those lanes of `values`."""
    for i in range(len(picks)):
        source = values[picks[i] // WIDTH][picks[i] % WIDTH :]
        copy = out[i // WIDTH][i % WIDTH :]
        for place in range(0, values.shape[1], WIDTH):
            copy[place] = source[place]


@kernel
def _to_shares(keys: LaneArray, weights: LaneArray) -> None:
    """Replace each key by roughly the share of the weight that lies below it."""
    mass = first = second = spread(0)
    for block in range(len(keys)):
        key = keys[block] = where(abs(keys[block]) < 1e6, keys[block], 0)
        mass += weights[block]
        first += weights[block] * key
        second += weights[block] * key * key
    mean = total(first) / total(mass)
    sd = math.sqrt(max(total(second) / total(mass) - mean * mean, 1e-12))
    for block in range(len(keys)):
        share = logistic((keys[block] - mean) * (1.7 / sd))
        keys[block] = where(share < 0.999, share, 0.999)


@kernel
def number_cells(first: LaneArray, second: LaneArray, weights: LaneArray) -> None:
    """Overwrite `first` with cell numbers, such that neighbouring cells are alike in both keys.

    They wind through STRATA of the first key, up the second key in one and down it in the next.
    """
    _to_shares(first, weights)
    _to_shares(second, weights)
    for block in range(len(first)):
        stratum = spread(0)
        within = second[block]
        for bound in range(1, STRATA):
            is_past = first[block] * STRATA >= bound
            stratum += where(is_past, 1, 0)
            within = where(is_past, 0.999 - within, within)
        first[block] = (stratum + max(within, 0)) * (CELLS // STRATA)


@routine
def resample(particles: Particles, cells: Singles, blocks: int, stream: Stream) -> LaneArray:
    """Equally weighted points (blocks, D + 2), spread evenly over the particles' `cells`."""
    starts = np.zeros(CELLS + 1, np.int64)
    for cell in cells:
        starts[int(cell) + 1] += 1
    for cell in range(CELLS):
        starts[cell + 1] += starts[cell]
    order = np.empty(len(cells), np.int64)
    weights = np.empty(len(cells), np.float32)
    for i in range(len(cells)):
        place = starts[int(cells[i])]
        starts[int(cells[i])] += 1
        order[place], weights[place] = i, particles.weights[i]
    picks = np.empty(blocks * WIDTH, np.int64)
    picked = new_floats(blocks, particles.values.shape[1])
    pick(weights, stream, picks)
    for i in range(len(picks)):
        picks[i] = order[picks[i]]
    copy_picked(particles.values, picks, picked)
    return as_lanes(picked)


@routine
def shuffled(values: Singles, stream: Stream) -> Singles:
    """A copy with the lanes of all its blocks in a random order."""
    order = np.empty(len(values) * WIDTH, np.int64)
    copy = new_floats(len(values), values.shape[1])
    for i in range(len(order)):
        other = int(uniform(stream) * (i + 1))
        order[i] = order[other]
        order[other] = i
    copy_picked(values, order, copy)
    return copy
