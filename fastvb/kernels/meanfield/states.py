"""The state's update by Kalman filter and smoother, and the transition's (eq. 14 to 17)."""

import math
from typing import NamedTuple

from fastvb.kernels import kalman
from fastvb.kernels.compiling import equation, kernel
from fastvb.kernels.lanes import Array
from fastvb.kernels.layout import (
    DRIFT,
    INITIAL,
    PRECISION,
    PRIOR_MEAN,
    PRIOR_SD,
    PRIOR_SHAPE,
    RETENTION,
)
from fastvb.kernels.meanfield.posterior import (
    Posterior,
    covariance_of,
    prior_gradient,
    set_covariance,
    variance_of,
)


class StepSums(NamedTuple):
    """Sums over trials of the earlier state x and the residual r = x' - retention x - drift."""

    x: float  # E[x]
    xx: float  # E[x²]
    r: float  # E[r]
    rx: float  # E[r x]
    mean_squares: float  # E[r]²
    variances: float  # var(r)


@equation
def mean_transition(q: Posterior) -> tuple[float, float, float]:
    return float(q.centre[RETENTION]), float(q.centre[DRIFT]), math.exp(-float(q.centre[PRECISION]))


@kernel
def filter_states(
    q: Posterior, prior: Array, gradients: Array, curvatures: Array, filtered: Array
) -> None:
    """Overwrite `filtered` (trials + 1, 2) with means and variances.

    Each trial is one site, expanded about the smoothed mean. Doubt about retention and drift adds
    another, -E[precision] (var(retention) x² + 2 cov(retention, drift) x) / 2, before each step.
    """
    retention, drift, noise = mean_transition(q)
    doubt_pull, doubt = -covariance_of(q, RETENTION) / noise, variance_of(q, RETENTION) / noise
    mean, variance = prior[INITIAL, PRIOR_MEAN], prior[INITIAL, PRIOR_SD] * prior[INITIAL, PRIOR_SD]
    for k in range(len(filtered)):
        curvature = float(curvatures[k])
        pull = gradients[k] + curvature * q.mean[k]
        if k + 1 < len(filtered):
            pull, curvature = pull + doubt_pull, curvature + doubt
        mean, variance = kalman.update(mean, variance, pull, curvature)
        filtered[k, 0], filtered[k, 1] = mean, variance
        mean, variance = kalman.predict(mean, variance, retention, drift, noise)


@kernel
def smooth_states(q: Posterior, filtered: Array, means: Array) -> StepSums:
    """Overwrite `means` and q.sd with the smoothed moments."""
    retention, drift, noise = mean_transition(q)
    last = len(filtered) - 1
    mean, variance = filtered[last, 0], filtered[last, 1]
    means[last], q.sd[last] = mean, variance
    x = xx = r = rx = mean_squares = variances = 0.0
    for k in range(last - 1, -1, -1):
        offset, gain, rest = kalman.look_back(
            filtered[k, 0], filtered[k, 1], retention, drift, noise
        )
        earlier, lag_one = offset + gain * mean, gain * variance
        residual, kept = mean - retention * earlier - drift, 1 - retention * gain
        variances += kept * kept * variance + retention * retention * rest
        rx += residual * earlier + kept * lag_one - retention * rest
        mean, variance = earlier, gain * lag_one + rest
        means[k], q.sd[k] = mean, variance
        x, xx = x + mean, xx + mean * mean + variance
        r, mean_squares = r + residual, mean_squares + residual * residual
    for k in range(len(filtered)):
        q.sd[k] = math.sqrt(q.sd[k])
    return StepSums(x, xx, r, rx, mean_squares, variances)


@equation
def doubt_squares(q: Posterior, sums: StepSums, trials: int) -> float:
    """What doubt about retention and drift adds to the expected squared residuals."""
    crossed = 2 * covariance_of(q, RETENTION) * sums.x
    return variance_of(q, RETENTION) * sums.xx + crossed + variance_of(q, DRIFT) * trials


@kernel
def update_transition(
    q: Posterior, prior: Array, sums: StepSums, trials: int, damping: float
) -> None:
    """Bayesian regression for (retention, drift) (eq. 16), then the precision (eq. 17)."""
    precision = math.exp(float(q.centre[PRECISION]))
    set_covariance(q, prior, RETENTION, precision * sums.xx, precision * sums.x, precision * trials)
    g1, g2 = prior_gradient(prior, RETENTION, q.centre[RETENTION], q.centre[DRIFT])
    g1, g2, cross = g1 + precision * sums.rx, g2 + precision * sums.r, covariance_of(q, RETENTION)
    q.centre[RETENTION] += damping * (variance_of(q, RETENTION) * g1 + cross * g2)
    q.centre[DRIFT] += damping * (cross * g1 + variance_of(q, DRIFT) * g2)
    if prior[PRECISION, PRIOR_SD] > 0:
        # Eq. 17 with the variances moved to the numerator (MacKay's form): the same fixed
        # point, in far fewer sweeps.
        shape = prior[PRECISION, PRIOR_SHAPE]
        rate = shape * math.exp(-prior[PRECISION, PRIOR_MEAN])
        free = trials - precision * (sums.variances + doubt_squares(q, sums, trials))
        ratio = (2 * shape + free) / (2 * rate + sums.mean_squares) / precision
        q.centre[PRECISION] += damping * math.log(min(max(ratio, 0.3), 3.0))
