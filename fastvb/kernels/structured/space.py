"""The coordinates that parameter sets are drawn in, and the prior on them.

A coordinate is a learned parameter's unconstrained value; the slopes come first. The filter
integrates the initial state out.

Only differences between the choices' slopes matter, and likewise their intercepts. Where all are
learned, the last is anchored at its prior mean, and their common level is drawn afterwards.
"""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.direction import changes_sign, is_slope, slope_pivot
from fastvb.kernels.prior_families import (
    GAMMA,
    constrain,
    draw_from_prior,
    log_kernel,
    log_normaliser,
    unconstrain,
)
from fastvb.kernels.samplers.density import SIDE
from fastvb.kernels.simd.aliases import Floats, Integers, LaneArray, Lanes, Records, Stream
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.lanes import WIDTH, lane_numbers, spread, where
from fastvb.kernels.simd.scratch import new_lanes
from fastvb.kernels.simd.streams import normal_lanes
from fastvb.kernels.vector_layout import INITIAL, SLOPES

_WIDEST_GAMMA = 3.0  # sd of the log, for a first proposal; a vague gamma's is mostly near 0


class Mirror(NamedTuple):
    """The flip of the state's sign, as a reflection of the coordinates."""

    exists: bool  # fixed slopes can forbid it
    is_exact: bool  # whether it keeps the likelihood exactly
    pivots: Floats  # (D): what each coordinate reflects about; NaN for one that does not
    pivot_gap: float  # the learned slopes' prior mean, less their pivot


class Space(NamedTuple):
    prior: Records
    core: int
    rows: Integers  # (D): each coordinate's, in a parameter vector
    slopes: int  # how many coordinates are slopes
    levels: (
        Floats  # the prior precision of the slopes' and the intercepts' level; 0 if not anchored
    )
    log_normaliser: float
    mirror: Mirror
    vectors: LaneArray  # (2, parameters), scratch


@kernel
def _level_precision(prior: Records, first: int, core: int) -> float:
    """Of every other row from `first`; 0 if one is fixed or correlated, which pins the level."""
    precision = 0.0
    for row in range(first, core, 2):
        if prior[row].sd == 0 or prior[row | 1].correlation != 0:
            return 0.0
        precision += prior[row].precision
    return precision


@equation
def is_anchor(row: int, core: int, levels: Floats) -> bool:
    return core - 2 <= row < core and levels[row % 2] > 0


@routine
def _new_mirror(prior: Records, core: int, rows: Integers, levels: Floats) -> Mirror:
    pivot = slope_pivot(prior)
    if levels[0] and not math.isnan(pivot):
        pivot = prior[core - 2].mean
    pivots = np.empty(len(rows))
    gap = 0.0
    slopes = 0
    for i in range(len(rows)):
        pivots[i] = 0 * pivot if changes_sign(prior, rows[i]) else math.nan
        if is_slope(prior, rows[i]):
            pivots[i] = pivot
            gap += prior[rows[i]].mean - pivot
            slopes += 1
    is_exact = True
    for row in range(len(prior)):
        is_drawn = prior[row].sd > 0 and row != INITIAL
        if changes_sign(prior, row) and not is_slope(prior, row) and not is_drawn:
            is_exact &= prior[row].mean == 0
    return Mirror(not math.isnan(pivot), is_exact, pivots, gap / slopes if abs(gap) > 1e-9 else 0.0)


@routine
def new_space(prior: Records, core: int) -> Space:
    levels = np.empty(2)
    for kind in range(2):
        levels[kind] = _level_precision(prior, SLOPES + kind, core)
    rows = np.empty(len(prior), np.int64)
    size = slopes = 0
    normaliser = 0.0
    for stage in range(2):
        slopes = size
        for row in range(len(prior)):
            if prior[row].sd == 0 or row == INITIAL or is_slope(prior, row) != (stage == 0):
                continue
            if is_anchor(row, core, levels):
                normaliser -= math.log(prior[row].sd * math.sqrt(levels[row % 2]))
            else:
                normaliser += log_normaliser(prior[row])
                rows[size] = row
                size += 1
    mirror = _new_mirror(prior, core, rows[:size], levels)
    vectors = new_lanes(2, len(prior))
    return Space(prior, core, rows[:size], slopes, levels, normaliser, mirror, vectors)


@kernel
def rough_prior(space: Space, centre: Floats, covariance: Floats) -> None:
    """Overwrite with a normal distribution that resembles the coordinates' prior."""
    for i in range(len(space.rows)):
        row = space.rows[i]
        entry = space.prior[row]
        mean, sd = entry.mean, entry.sd
        if entry.family == GAMMA:
            sd = min(sd, _WIDEST_GAMMA)
            mean -= sd * min(sd, 1.0) / 3  # its log is skewed to the left
        centre[i] = mean
        for j in range(i + 1):
            other = space.rows[j]
            value = sd * sd if i == j else 0.0
            if abs(row - other) == 1:
                value += space.prior[max(row, other)].correlation * sd * space.prior[other].sd
            are_pairs = min(row, other) >= SLOPES and max(row, other) < space.core
            if are_pairs and row % 2 == other % 2 and space.levels[row % 2]:
                anchor_sd = space.prior[space.core - 2 + row % 2].sd  # which differences share
                value += anchor_sd * anchor_sd
            covariance[i, j] = covariance[j, i] = value


@equation
def reflected(mirror: Mirror, i: int, value: Lanes, side: Lanes) -> Lanes:
    """Coordinate i, reflected in the lanes where `side` is negative."""
    pivot = mirror.pivots[i]
    return value if math.isnan(pivot) else where(side < 0, 2 * pivot - value, value)


@kernel
def unfold(space: Space, point: LaneArray, side: Lanes, out: LaneArray) -> None:
    """out = the whole vector of unconstrained values that a point stands for on this side."""
    for row in range(len(space.prior)):
        out[row] = spread(space.prior[row].mean)
    for i in range(len(space.rows)):
        out[space.rows[i]] = reflected(space.mirror, i, point[i], side)


@kernel
def to_theta(space: Space, point: LaneArray, theta: LaneArray) -> None:
    """Overwrite `theta` with the parameter vector that a point stands for."""
    unfold(space, point, point[SIDE], theta)
    for row in range(len(space.prior)):
        theta[row] = constrain(space.prior[row], theta[row])[0]


@kernel
def draw_point_from_prior(space: Space, stream: Stream, values: Floats, point: LaneArray) -> None:
    """`values` (parameters) is scratch."""
    point[SIDE] = spread(1)
    for j in range(WIDTH):
        draw_from_prior(space.prior, stream, values)
        for i in range(len(space.rows)):
            row = space.rows[i]
            value = unconstrain(space.prior[row], values[row])
            if SLOPES <= row < space.core and space.levels[row % 2]:
                anchor = space.core - 2 + row % 2
                value += space.prior[anchor].mean - values[anchor]
            point[i] = where(lane_numbers() == j, value, point[i])


@kernel
def to_coordinates(space: Space, side: Lanes, on_vector: LaneArray, gradient: LaneArray) -> None:
    """gradient = the derivatives by the coordinates, from those by the unconstrained values."""
    for i in range(len(space.rows)):
        value = on_vector[space.rows[i]]
        gradient[i] = value if math.isnan(space.mirror.pivots[i]) else value * side


@kernel
def _excess_level(space: Space, vector: LaneArray, kind: int) -> Lanes:
    """How far the slopes (0) or the intercepts (1) lie above their most probable level."""
    excess = spread(0)
    precision = space.levels[kind]
    if precision:
        for row in range(SLOPES + kind, space.core, 2):
            entry = space.prior[row]
            excess += (vector[row] - entry.mean) * (entry.precision / precision)
    return excess


@kernel
def draw_levels(space: Space, stream: Stream, theta: LaneArray) -> None:
    """Move a vector's anchored slopes and intercepts to levels drawn given their differences."""
    for kind in range(2):
        if space.levels[kind]:
            shift = normal_lanes(stream) / math.sqrt(space.levels[kind])
            shift -= _excess_level(space, theta, kind)
            for row in range(SLOPES + kind, space.core, 2):
                theta[row] += shift


@kernel
def log_prior_on_side(space: Space, point: LaneArray, side: Lanes) -> Lanes:
    """With any level integrated out. Leaves its derivatives by the vector in `vectors[1]`."""
    prior = space.prior
    vector = space.vectors[0]
    on_vector = space.vectors[1]
    unfold(space, point, side, vector)
    for kind in range(2):
        excess = _excess_level(space, vector, kind)
        for row in range(SLOPES + kind, space.core, 2):
            vector[row] -= excess
    summed = spread(space.log_normaliser)
    for row in range(len(prior)):
        entry = prior[row]
        if entry.sd == 0 or row == INITIAL:
            continue
        own, on_vector[row] = log_kernel(entry, vector[row])
        summed += own
        if entry.cross_precision:
            offset = vector[row] - entry.mean
            before = vector[row - 1] - prior[row - 1].mean
            summed -= entry.cross_precision * offset * before
            on_vector[row] -= entry.cross_precision * before
            on_vector[row - 1] -= entry.cross_precision * offset
    return summed
