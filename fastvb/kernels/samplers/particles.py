"""Weighted points, in blocks of Lanes."""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.samplers.density import IMPOSSIBLE
from fastvb.kernels.simd.arrays import Integers, LaneArray, Singles, Stream
from fastvb.kernels.simd.compiling import kernel, routine
from fastvb.kernels.simd.elementary import exp_negative
from fastvb.kernels.simd.lanes import WIDTH, as_lanes, largest, spread, total
from fastvb.kernels.simd.scratch import new_floats
from fastvb.kernels.simd.streams import uniform

PARTS = 4  # each of this many equal parts of a resample is itself an even sample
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
def pick(weights: Singles, stream: Stream, picks: Integers) -> None:
    """Overwrite `picks` by systematic resampling. They go to the PARTS in turn, each shuffled."""
    summed = 0.0
    for i in range(len(weights)):
        summed += weights[i]
    stride = summed / len(picks)
    goal = uniform(stream) * stride
    source, reached = 0, 0.0
    for i in range(len(picks)):
        while source < len(weights) and not reached > goal:
            reached += weights[source]
            source += 1
        part_start, rank = i % PARTS * (len(picks) // PARTS), i // PARTS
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


@routine
def resample(particles: Particles, blocks: int, stream: Stream) -> LaneArray:
    """Equally weighted points (blocks, D + 2)."""
    picks = np.empty(blocks * WIDTH, np.int64)
    picked = new_floats(blocks, particles.values.shape[1])
    pick(particles.weights, stream, picks)
    copy_picked(particles.values, picks, picked)
    return as_lanes(picked)
