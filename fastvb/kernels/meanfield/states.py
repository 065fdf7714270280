"""The state's update by Kalman filter and smoother, and the transition's (eq. 14 to 17)."""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels import kalman
from fastvb.kernels.meanfield.posterior import (
    MeanField,
    covariance_of,
    prior_gradient,
    set_covariance,
    variance_of,
)
from fastvb.kernels.simd.aliases import Floats, Records, Singles
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.lanes import as_lanes, spread, total
from fastvb.kernels.simd.scratch import new_zeros, padded
from fastvb.kernels.vector_layout import DRIFT, INITIAL, PRECISION, RETENTION

# Rows of `StateRecursion.rows`, which has a column for each state.
FILTERED_MEAN, FILTERED_VARIANCE = range(2)
_HAS_STEP = 2  # 1 where a step follows, else 0
_PULL, _CURVATURE = 3, 4  # of its site, times the noise
_GAIN, _CONDITIONAL_VARIANCE = 5, 6  # given the next state; see `kalman.look_back`
_NEXT_CORRECTION, _NEXT_VARIANCE = 7, 8  # the next one's smoothed less predicted mean, and variance
_RESCALING_INTERVAL = 16  # trials, too few to overflow float64
_LEAST_RATIO, _MOST_RATIO = 0.3, 3.0  # of the precision to its last value, whose sums it rests on


class StateRecursion(NamedTuple):
    """The filter's and smoother's room. Only the bare recursions are scalar; the rest is Lanes."""

    rows: Singles  # (9, padded)
    fractions: Floats  # (3, trials + 1): filtered `kalman.Fractions`


class StepSums(NamedTuple):
    """Sums over trials of the earlier state x and the residual r = x' - retention x - drift."""

    x: float  # E[x]
    xx: float  # E[x²]
    r: float  # E[r]
    rx: float  # E[r x]
    mean_squares: float  # E[r]²
    variances: float  # var(r)


@equation
def mean_transition(q: MeanField) -> tuple[float, float, float]:
    """(retention, drift, noise)."""
    noise = math.exp(-np.float64(q.mean[PRECISION]))
    return np.float64(q.mean[RETENTION]), np.float64(q.mean[DRIFT]), noise


@routine
def new_recursion(trials: int) -> StateRecursion:
    rows = new_zeros(_NEXT_VARIANCE + 1, padded(trials + 1))
    for k in range(trials):
        rows[_HAS_STEP, k] = 1
    return StateRecursion(rows, np.empty((3, trials + 1)))


@equation
def trials_of(recursion: StateRecursion) -> int:
    return recursion.fractions.shape[1] - 1


@equation
def _run_filter(q: MeanField, prior: Records, rows: Singles, fractions: Floats) -> None:
    retention, drift, noise = mean_transition(q)
    states = fractions.shape[1]
    ahead = prior[INITIAL].mean, prior[INITIAL].sd ** 2 / noise, 1.0
    for start in range(0, states, _RESCALING_INTERVAL):
        for k in range(start, min(start + _RESCALING_INTERVAL, states)):
            pull = rows[_PULL, k]
            curvature = rows[_CURVATURE, k]
            filtered, ahead = kalman.step_in_fractions(ahead, pull, curvature, retention, drift)
            fractions[0, k], fractions[1, k], fractions[2, k] = filtered
        share = 1 / ahead[2]
        ahead = ahead[0] * share, ahead[1] * share, 1.0
    for k in range(states):
        share = 1 / fractions[2, k]
        rows[FILTERED_MEAN, k] = fractions[0, k] * share
        rows[FILTERED_VARIANCE, k] = noise * fractions[1, k] * share


@kernel
def filter_states(
    q: MeanField, prior: Records, gradients: Singles, curvatures: Singles, recursion: StateRecursion
) -> None:
    """Overwrite the filtered moments.

    Each trial is one site, expanded about the smoothed mean. Uncertainty in retention and drift
    adds another before each step:
    -E[precision] (var(retention) x² + 2 cov(retention, drift) x) / 2.
    """
    noise = mean_transition(q)[2]
    step_pull = -covariance_of(q, RETENTION)
    step_curvature = variance_of(q, RETENTION)
    rows = as_lanes(recursion.rows)
    means = as_lanes(q.state_mean)
    for block in range(len(means)):
        curvature = as_lanes(curvatures)[block]
        pull = as_lanes(gradients)[block] + curvature * means[block]
        rows[_PULL, block] = noise * pull + rows[_HAS_STEP, block] * step_pull
        rows[_CURVATURE, block] = noise * curvature + rows[_HAS_STEP, block] * step_curvature
    _run_filter(q, prior, recursion.rows, recursion.fractions)


@equation
def _run_smoother(rows: Singles, retention: float, drift: float, trials: int) -> None:
    """It carries the correction, which is small beside the mean, and so float32 is safe."""
    correction = variance = np.float32(0)
    for k in range(trials, 0, -1):
        gain = rows[_GAIN, k]
        innovation = rows[FILTERED_MEAN, k] - retention * rows[FILTERED_MEAN, k - 1] - drift
        correction = gain * correction + innovation
        variance = gain * gain * variance + rows[_CONDITIONAL_VARIANCE, k]
        rows[_NEXT_CORRECTION, k - 1], rows[_NEXT_VARIANCE, k - 1] = correction, variance


@kernel
def smooth_states(q: MeanField, recursion: StateRecursion, out: MeanField) -> StepSums:
    """Overwrite the states of `out` with the smoothed moments."""
    retention, drift, noise = mean_transition(q)
    trials = trials_of(recursion)
    rows = as_lanes(recursion.rows)
    means, sds = as_lanes(out.state_mean), as_lanes(out.state_sd)
    for block in range(len(sds)):
        _, rows[_GAIN, block], rows[_CONDITIONAL_VARIANCE, block] = kalman.look_back(
            0.0, rows[FILTERED_VARIANCE, block], retention * rows[_HAS_STEP, block], drift, noise
        )
    _run_smoother(recursion.rows, np.float32(retention), np.float32(drift), trials)
    x = xx = r = rx = mean_squares = explained = spread(0)
    for block in range(len(sds)):
        gain = rows[_GAIN, block]
        correction = rows[_NEXT_CORRECTION, block]
        next_variance = rows[_NEXT_VARIANCE, block]
        mean = rows[FILTERED_MEAN, block] + gain * correction
        variance = gain * gain * next_variance + rows[_CONDITIONAL_VARIANCE, block]
        means[block], sds[block] = mean, math.sqrt(variance)

        has_step = rows[_HAS_STEP, block]
        weight = has_step / (retention * retention * rows[FILTERED_VARIANCE, block] + noise)
        residual = noise * weight * correction
        shrinkage = 1 - weight * next_variance  # of the next state's predicted variance
        x += has_step * mean
        xx += has_step * (mean * mean + variance)
        r += residual
        rx += residual * mean - noise * gain * shrinkage
        mean_squares += residual * residual
        explained += noise * weight * shrinkage  # 1 - var(r) / noise
    variances = noise * (trials - total(explained))
    return StepSums(total(x), total(xx), total(r), total(rx), total(mean_squares), variances)


@equation
def residual_variances(q: MeanField, sums: StepSums, trials: int) -> float:
    """`sums.variances`, plus what uncertainty in retention and drift adds."""
    crossed = 2 * covariance_of(q, RETENTION) * sums.x
    added = variance_of(q, RETENTION) * sums.xx + crossed + variance_of(q, DRIFT) * trials
    return sums.variances + added


@kernel
def update_transition(
    q: MeanField, prior: Records, sums: StepSums, trials: int, damping: float
) -> None:
    """Bayesian regression for (retention, drift) (eq. 16), then the precision (eq. 17)."""
    precision = 1 / mean_transition(q)[2]
    set_covariance(q, prior, RETENTION, precision * sums.xx, precision * sums.x, precision * trials)
    g1, g2 = prior_gradient(prior, RETENTION, q.mean[RETENTION], q.mean[DRIFT])
    g1 += precision * sums.rx
    g2 += precision * sums.r
    covariance = covariance_of(q, RETENTION)
    q.mean[RETENTION] += damping * (variance_of(q, RETENTION) * g1 + covariance * g2)
    q.mean[DRIFT] += damping * (covariance * g1 + variance_of(q, DRIFT) * g2)
    if prior[PRECISION].sd > 0:
        # Eq. 17 with the variances moved to the numerator (MacKay's form): the same fixed
        # point, in far fewer sweeps.
        shape = prior[PRECISION].shape
        rate = shape * math.exp(-prior[PRECISION].mean)
        degrees_of_freedom = trials - precision * residual_variances(q, sums, trials)
        ratio = (2 * shape + degrees_of_freedom) / (2 * rate + sums.mean_squares) / precision
        q.mean[PRECISION] += damping * math.log(min(max(ratio, _LEAST_RATIO), _MOST_RATIO))
