"""Moves that leave the likelihood unchanged: shifting, scaling and flipping the state.

Only the priors resist them, so sweeps creep along these ridges. Each move goes straight to the
best bound.
"""

import math

from fastvb.kernels.direction import changes_sign, slope_pivot
from fastvb.kernels.meanfield.posterior import (
    Posterior,
    covariance_of,
    prior_gradient,
    prior_precision,
    variance_of,
)
from fastvb.kernels.parameters import DRIFT, INITIAL, PRECISION, RETENTION, SLOPES
from fastvb.kernels.simd.arrays import Records
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.simd.lanes import as_lanes, where


@equation
def _can_scale(prior: Records, row: int) -> bool:
    return prior[row].sd > 0 or prior[row].mean == 0


@kernel
def _map_states(q: Posterior, scale: float, shift: float) -> None:
    means, sds = as_lanes(q.mean), as_lanes(q.sd)
    for block in range(len(means)):
        # The padding, whose sd is 0, must stay at 0.
        means[block] = scale * means[block] + where(sds[block] == 0, 0, shift)
        sds[block] *= abs(scale)


@kernel
def shift_states(q: Posterior, prior: Records) -> None:
    """x → x + t, with intercept → intercept - t slope and drift → drift - t (retention - 1)."""
    if prior[INITIAL].sd == 0:
        return
    curvature = 1 / (prior[INITIAL].sd * prior[INITIAL].sd)
    gradient = curvature * (prior[INITIAL].mean - q.mean[0])
    for row in range(RETENTION, len(prior), 2):
        lever, variance = q.centre[row] - (row == RETENTION), variance_of(q, row)
        _, p12, p22 = prior_precision(prior, row)
        if p22 == 0 and (lever != 0 or variance > 0):
            return
        gradient -= lever * prior_gradient(prior, row, q.centre[row], q.centre[row + 1])[1]
        gradient += p12 * variance + p22 * covariance_of(q, row)
        curvature += p22 * (lever * lever + variance)
    shift = gradient / curvature
    _map_states(q, 1.0, shift)
    for row in range(RETENTION, len(prior), 2):
        q.centre[row + 1] -= shift * (q.centre[row] - (row == RETENTION))
        q.lean[row + 1] -= shift * q.spread[row]


@kernel
def _prior_terms(q: Posterior, prior: Records, row: int) -> tuple[float, float]:
    """(a, b) such that scaling parameter `row` by c makes its expected log prior b c - a c² / 2."""
    if row == INITIAL:
        weight = 1 / (prior[row].sd * prior[row].sd) if prior[row].sd else 0.0
        square = float(q.mean[0]) * q.mean[0] + float(q.sd[0]) * q.sd[0]
        return weight * square, weight * q.mean[0] * prior[row].mean
    first, partner = row - row % 2, row ^ 1
    p11, p12, p22 = prior_precision(prior, first)
    own, centre = p22 if row % 2 else p11, float(q.centre[row])
    linear = own * prior[row].mean - p12 * (q.centre[partner] - prior[partner].mean)
    return own * (centre * centre + variance_of(q, row)), linear * centre - p12 * covariance_of(
        q, first
    )


@kernel
def scale_states(q: Posterior, prior: Records) -> None:
    """x → c x, with drift → c drift, slope → slope / c and precision → precision / c²."""
    if prior[PRECISION].sd == 0:
        return
    # The bound is n log c + b c - a c² / 2 + b' / c - a' / (2 c²).
    shape = prior[PRECISION].shape
    n, a, b, b_inverse = -2 * shape, 0.0, 0.0, 0.0
    a_inverse = 2 * shape * math.exp(q.centre[PRECISION] - prior[PRECISION].mean)
    for row in range(INITIAL, len(prior)):
        if changes_sign(prior, row):
            if not _can_scale(prior, row):
                return
            square, linear = _prior_terms(q, prior, row)
            if row < SLOPES:
                n, a, b = n + (square > 0), a + square, b + linear
            else:
                n, a_inverse, b_inverse = n - (square > 0), a_inverse + square, b_inverse + linear
    # One Newton step in log c, from c = 1.
    curvature = max(2 * a - b + 2 * a_inverse - b_inverse, a + a_inverse)
    log_scale = min(max((n + b - a - b_inverse + a_inverse) / curvature, -0.5), 0.5)
    scale = math.exp(log_scale)
    _map_states(q, scale, 0.0)
    q.centre[PRECISION] -= 2 * log_scale
    for row in range(DRIFT, len(prior)):
        if changes_sign(prior, row):
            factor = scale if row == DRIFT else 1 / scale
            q.centre[row] *= factor
            q.spread[row] *= factor
            q.lean[row] *= factor


@kernel
def flip_gain(q: Posterior, prior: Records) -> float:
    """How much higher the bound is in the mirror mode; -inf if fixed values rule that out."""
    pivot, gain = slope_pivot(prior), 0.0
    if math.isnan(pivot) or not (_can_scale(prior, INITIAL) and _can_scale(prior, DRIFT)):
        return -math.inf
    for row in range(INITIAL, len(prior)):
        if changes_sign(prior, row):
            gain -= 2 * _prior_terms(q, prior, row)[1]
    for row in range(SLOPES, len(prior), 2):
        # From -slope, the slopes then all move by twice the pivot.
        gradient = prior_gradient(prior, row, -q.centre[row], q.centre[row + 1])[0]
        gain += 2 * pivot * (gradient - pivot * prior_precision(prior, row)[0])
    return gain


@kernel
def flip_states(q: Posterior, prior: Records) -> None:
    """Move to the mirror mode."""
    _map_states(q, -1.0, 0.0)
    pivot = slope_pivot(prior)
    q.centre[DRIFT] = -q.centre[DRIFT]
    for row in range(RETENTION, len(prior), 2):
        q.lean[row + 1] = -q.lean[row + 1]
        if row >= SLOPES:
            q.centre[row] = 2 * pivot - q.centre[row]
