"""The space that parameter sets are drawn in, and the prior on it.

A point is a parameter vector with the log of the precision. The posterior has two mirror modes, so
a draw is a point near one of them, followed by a sign that says whether to reflect it.

Only differences between the choices' slopes matter, and likewise their intercepts. Where all are
learned, the last can be anchored at its prior mean, and their common level drawn afterwards.
"""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.compiling import equation, kernel, routine
from fastvb.kernels.direction import changes_sign, is_slope, slope_pivot
from fastvb.kernels.elementary import LOG_2PI, exp
from fastvb.kernels.lanes import Array, Lanes, spread, where
from fastvb.kernels.layout import (
    INITIAL,
    PRECISION,
    PRIOR_CORRELATION,
    PRIOR_MEAN,
    PRIOR_SD,
    PRIOR_SHAPE,
    RETENTION,
    SLOPES,
)
from fastvb.kernels.streams import normal_lanes

_LOG_PRECISION_LIMIT = 32.0


class Space(NamedTuple):
    prior: Array
    core: int  # how many of its rows are the core
    free: Array  # rows of the learned parameters; the filter integrates the initial state out
    pivots: Array  # what each row reflects about; NaN for one that does not
    pivot_gap: float  # the free slopes' prior mean, less their pivot
    mirrored: bool
    invariant: bool  # whether reflecting keeps the likelihood exactly
    log_normaliser: float
    levels: Array  # the prior precision of the slopes' and the intercepts' level; 0 unless anchored


@kernel
def _level_precision(prior: Array, first: int, core: int) -> float:
    """Of every other row from `first`; 0 if one is fixed or correlated, which pins the level."""
    precision = 0.0
    for row in range(first, core, 2):
        if prior[row, PRIOR_SD] == 0 or prior[row | 1, PRIOR_CORRELATION] != 0:
            return 0.0
        precision += 1 / (prior[row, PRIOR_SD] * prior[row, PRIOR_SD])
    return precision


@routine
def new_space(prior: Array, extras: int, anchored: bool) -> Space:
    free, pivots, pivot = np.empty(len(prior), np.int64), np.empty(len(prior)), slope_pivot(prior)
    count, log_normaliser, gap, slopes, invariant = 0, 0.0, 0.0, 0, True
    core, levels = len(prior) - extras, np.zeros(2)
    for kind in range(2 * anchored):
        levels[kind] = _level_precision(prior, SLOPES + kind, core)
    if levels[0] and not math.isnan(pivot):
        pivot = prior[core - 2, PRIOR_MEAN]
    for row in range(len(prior)):
        sd, rho = prior[row, PRIOR_SD], prior[row, PRIOR_CORRELATION]
        pivots[row] = math.nan
        if core - 2 <= row < core and levels[row % 2]:
            log_normaliser -= math.log(sd * math.sqrt(levels[row % 2]))
        elif sd > 0 and row != INITIAL:
            free[count], count = row, count + 1
            if row == PRECISION:
                shape = prior[row, PRIOR_SHAPE]
                log_normaliser += shape * (math.log(shape) - 1) - math.lgamma(shape)
            else:
                log_normaliser -= math.log(sd * math.sqrt(1 - rho * rho)) + LOG_2PI / 2
            if is_slope(prior, row):
                pivots[row], gap, slopes = pivot, gap + prior[row, PRIOR_MEAN] - pivot, slopes + 1
            elif changes_sign(prior, row):
                pivots[row] = 0 * pivot
        elif changes_sign(prior, row) and not is_slope(prior, row):
            invariant &= prior[row, PRIOR_MEAN] == 0
    gap = gap / slopes if abs(gap) > 1e-9 else 0.0
    mirrored = not math.isnan(pivot)
    return Space(
        prior, core, free[:count], pivots, gap, mirrored, invariant, log_normaliser, levels
    )


@kernel
def _excess_level(space: Space, point: Array, kind: int) -> Lanes:
    """How far the slopes (0) or the intercepts (1) lie above their most probable level."""
    excess, precision = spread(0), space.levels[kind]
    for row in range(SLOPES + kind, space.core if precision else 0, 2):
        sd = space.prior[row, PRIOR_SD]
        excess += (point[row] - space.prior[row, PRIOR_MEAN]) * (1 / (sd * sd * precision))
    return excess


@kernel
def draw_levels(space: Space, stream: Array, theta: Array) -> None:
    """Move a vector's anchored slopes and intercepts to levels drawn given their differences."""
    for kind in range(2):
        if space.levels[kind]:
            shift = normal_lanes(stream) / math.sqrt(space.levels[kind])
            shift -= _excess_level(space, theta, kind)
            for row in range(SLOPES + kind, space.core, 2):
                theta[row] += shift


@kernel
def reflect(space: Space, point: Array, sign: Lanes, out: Array) -> None:
    """Overwrite `out` with the point, reflected in the lanes where `sign` is negative."""
    for row in range(len(space.pivots)):
        pivot = space.pivots[row]
        out[row] = (
            point[row] if math.isnan(pivot) else where(sign < 0, 2 * pivot - point[row], point[row])
        )


@kernel
def to_theta(space: Space, point: Array, theta: Array) -> None:
    """Overwrite `theta` with the parameter vector that a draw stands for."""
    reflect(space, point, point[-1], theta)
    theta[PRECISION] = exp(min(max(point[PRECISION], -_LOG_PRECISION_LIMIT), _LOG_PRECISION_LIMIT))


@equation
def _exp_less_one(t: Lanes) -> Lanes:
    return where(abs(t) < 0.1, t * (1 + t * (1 / 2 + t * (1 / 6 + t / 24))), exp(t) - 1)


@kernel
def log_prior(space: Space, point: Array, gradient: Array) -> Lanes:
    """The log density at a point, with any level integrated out. Overwrites `gradient`."""
    prior, density, previous = space.prior, spread(space.log_normaliser), spread(0)
    for row in range(len(prior)):
        gradient[row] = spread(0)
    if prior[PRECISION, PRIOR_SD] > 0:
        shape, t = prior[PRECISION, PRIOR_SHAPE], point[PRECISION] - prior[PRECISION, PRIOR_MEAN]
        growth = _exp_less_one(t)
        density += shape * (t - growth)
        gradient[PRECISION] = -shape * growth
    excess = _excess_level(space, point, 0), _excess_level(space, point, 1)
    for row in range(RETENTION, len(prior)):
        sd, rho = prior[row, PRIOR_SD], prior[row, PRIOR_CORRELATION]
        if sd > 0:
            value = point[row] - excess[row % 2] if SLOPES <= row < space.core else point[row]
            z = (value - prior[row, PRIOR_MEAN]) * (1 / sd)
            surprise = z - rho * previous
            pull = surprise * (1 / (1 - rho * rho))
            density -= 0.5 * pull * surprise
            gradient[row] = pull * (-1 / sd)
            if rho:
                gradient[row - 1] += pull * (rho / prior[row - 1, PRIOR_SD])
            previous = z
    return density
