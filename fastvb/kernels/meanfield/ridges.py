"""Moves that leave the likelihood unchanged: shifting, scaling and flipping the state.

Only the priors resist them, so sweeps creep along these ridges. Each move goes straight to the
best bound.
"""

import math

from fastvb.kernels.direction import changes_sign, slope_pivot
from fastvb.kernels.meanfield.posterior import (
    MeanField,
    covariance_of,
    prior_gradient,
    prior_precision,
    variance_of,
)
from fastvb.kernels.simd.aliases import Records
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.simd.lanes import as_lanes, where
from fastvb.kernels.vector_layout import DRIFT, INITIAL, PRECISION, RETENTION, SLOPES

_LONGEST_LOG_SCALE = 0.5  # Newton's step is trusted this far


@equation
def _can_scale(prior: Records, row: int) -> bool:
    return prior[row].sd > 0 or prior[row].mean == 0


@kernel
def _map_states(q: MeanField, scale: float, shift: float) -> None:
    means, sds = as_lanes(q.state_mean), as_lanes(q.state_sd)
    for block in range(len(means)):
        # The padding, whose sd is 0, must stay at 0.
        means[block] = scale * means[block] + where(sds[block] == 0, 0, shift)
        sds[block] *= abs(scale)


@equation
def _shift_rate(q: MeanField, row: int) -> float:
    """How fast the second of a pair must fall as the state is shifted."""
    return q.mean[row] - 1.0 if row == RETENTION else q.mean[row]


@kernel
def shift_states(q: MeanField, prior: Records) -> None:
    """x → x + t, with intercept → intercept - t slope and drift → drift - t (retention - 1)."""
    if prior[INITIAL].sd == 0:
        return
    curvature = 1 / (prior[INITIAL].sd * prior[INITIAL].sd)
    gradient = curvature * (prior[INITIAL].mean - q.state_mean[0])
    for row in range(RETENTION, len(prior), 2):
        rate = _shift_rate(q, row)
        variance = variance_of(q, row)
        _, p12, p22 = prior_precision(prior, row)
        if p22 == 0 and (rate != 0 or variance > 0):
            return
        gradient -= rate * prior_gradient(prior, row, q.mean[row], q.mean[row + 1])[1]
        gradient += p12 * variance + p22 * covariance_of(q, row)
        curvature += p22 * (rate * rate + variance)
    shift = gradient / curvature
    _map_states(q, 1.0, shift)
    for row in range(RETENTION, len(prior), 2):
        q.mean[row + 1] -= shift * _shift_rate(q, row)
        q.subdiagonal[row + 1] -= shift * q.diagonal[row]


@kernel
def _prior_terms(q: MeanField, prior: Records, row: int) -> tuple[float, float]:
    """(a, b) such that scaling parameter `row` by c makes its expected log prior b c - a c² / 2."""
    if row == INITIAL:
        weight = 1 / (prior[row].sd * prior[row].sd) if prior[row].sd else 0.0
        square = float(q.state_mean[0]) * q.state_mean[0] + float(q.state_sd[0]) * q.state_sd[0]
        return weight * square, weight * q.state_mean[0] * prior[row].mean
    is_second = row % 2 == 1
    first = row - 1 if is_second else row
    partner = first if is_second else row + 1
    p11, p12, p22 = prior_precision(prior, first)
    own = p22 if is_second else p11
    mean = float(q.mean[row])
    pull = own * prior[row].mean - p12 * (q.mean[partner] - prior[partner].mean)
    square = own * (mean * mean + variance_of(q, row))
    return square, pull * mean - p12 * covariance_of(q, first)


@equation
def _best_log_scale(q: MeanField, prior: Records) -> float:
    """One Newton step in log c, from c = 1; or 0 if a fixed value forbids scaling.

    The bound is n log c + b c - a c² / 2 + b' / c - a' / (2 c²).
    """
    shape = prior[PRECISION].shape
    n = -2 * shape
    a = b = b_inverse = 0.0
    a_inverse = 2 * shape * math.exp(q.mean[PRECISION] - prior[PRECISION].mean)
    for row in range(INITIAL, len(prior)):
        if not changes_sign(prior, row):
            continue
        if not _can_scale(prior, row):
            return 0.0
        square, linear = _prior_terms(q, prior, row)
        entropy_power = 1 if square > 0 else 0
        if row < SLOPES:
            n += entropy_power
            a += square
            b += linear
        else:
            n -= entropy_power
            a_inverse += square
            b_inverse += linear
    gradient = n + b - a - b_inverse + a_inverse
    curvature = max(2 * a - b + 2 * a_inverse - b_inverse, a + a_inverse)
    return min(max(gradient / curvature, -_LONGEST_LOG_SCALE), _LONGEST_LOG_SCALE)


@kernel
def scale_states(q: MeanField, prior: Records) -> None:
    """x → c x, with drift → c drift, slope → slope / c and precision → precision / c²."""
    if prior[PRECISION].sd == 0:
        return
    log_scale = _best_log_scale(q, prior)
    if log_scale == 0:
        return
    scale = math.exp(log_scale)
    _map_states(q, scale, 0.0)
    q.mean[PRECISION] -= 2 * log_scale
    for row in range(DRIFT, len(prior)):
        if changes_sign(prior, row):
            factor = scale if row == DRIFT else 1 / scale
            q.mean[row] *= factor
            q.diagonal[row] *= factor
            q.subdiagonal[row] *= factor


@kernel
def flip_gain(q: MeanField, prior: Records) -> float:
    """How much higher the bound is in the mirror mode; -inf if fixed values rule that out."""
    pivot = slope_pivot(prior)
    if math.isnan(pivot) or not (_can_scale(prior, INITIAL) and _can_scale(prior, DRIFT)):
        return -math.inf
    gain = 0.0
    for row in range(INITIAL, len(prior)):
        if changes_sign(prior, row):
            gain -= 2 * _prior_terms(q, prior, row)[1]
    for row in range(SLOPES, len(prior), 2):
        # From -slope, the slopes then all move by twice the pivot.
        gradient = prior_gradient(prior, row, -q.mean[row], q.mean[row + 1])[0]
        gain += 2 * pivot * (gradient - pivot * prior_precision(prior, row)[0])
    return gain


@kernel
def flip_states(q: MeanField, prior: Records) -> None:
    """Move to the mirror mode."""
    _map_states(q, -1.0, 0.0)
    pivot = slope_pivot(prior)
    q.mean[DRIFT] = -q.mean[DRIFT]
    for row in range(RETENTION, len(prior), 2):
        q.subdiagonal[row + 1] = -q.subdiagonal[row + 1]
        if row >= SLOPES:
            q.mean[row] = 2 * pivot - q.mean[row]
