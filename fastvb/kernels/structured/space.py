"""The space that parameter sets are drawn in, and the prior on it.

A point is a parameter vector with the log of the precision. The posterior has two mirror modes, so
a draw is a point near one of them, followed by a sign that says whether to reflect it.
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
)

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


@routine
def new_space(prior: Array, extras: int) -> Space:
    free, pivots, pivot = np.empty(len(prior), np.int64), np.empty(len(prior)), slope_pivot(prior)
    count, log_normaliser, gap, slopes, invariant = 0, 0.0, 0.0, 0, True
    for row in range(len(prior)):
        sd, rho = prior[row, PRIOR_SD], prior[row, PRIOR_CORRELATION]
        pivots[row] = math.nan
        if sd > 0 and row != INITIAL:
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
    return Space(
        prior,
        len(prior) - extras,
        free[:count],
        pivots,
        gap,
        not math.isnan(pivot),
        invariant,
        log_normaliser,
    )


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
    """The log density at a point. Overwrites `gradient` with its gradient."""
    prior, density, previous = space.prior, spread(space.log_normaliser), spread(0)
    for row in range(len(prior)):
        gradient[row] = spread(0)
    if prior[PRECISION, PRIOR_SD] > 0:
        shape, t = prior[PRECISION, PRIOR_SHAPE], point[PRECISION] - prior[PRECISION, PRIOR_MEAN]
        excess = _exp_less_one(t)
        density += shape * (t - excess)
        gradient[PRECISION] = -shape * excess
    for row in range(RETENTION, len(prior)):
        sd, rho = prior[row, PRIOR_SD], prior[row, PRIOR_CORRELATION]
        if sd > 0:
            z = (point[row] - prior[row, PRIOR_MEAN]) * (1 / sd)
            surprise = z - rho * previous
            pull = surprise * (1 / (1 - rho * rho))
            density -= 0.5 * pull * surprise
            gradient[row] = pull * (-1 / sd)
            if rho:
                gradient[row - 1] += pull * (rho / prior[row - 1, PRIOR_SD])
            previous = z
    return density
