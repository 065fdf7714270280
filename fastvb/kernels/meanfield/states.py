"""The state's update by Kalman filter and smoother, and the transition's (eq. 14 to 17)."""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels import kalman
from fastvb.kernels.meanfield.posterior import (
    Posterior,
    covariance_of,
    prior_gradient,
    set_covariance,
    variance_of,
)
from fastvb.kernels.parameters import DRIFT, INITIAL, PRECISION, RETENTION
from fastvb.kernels.simd.arrays import LaneArray, Records
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.lanes import as_lanes, spread, total
from fastvb.kernels.simd.scratch import new_zeros, padded

# Rows of `Chain.rows`: the filtered moments, 1 where a step follows, and scratch.
CHAIN_MEAN, CHAIN_VARIANCE, _STEPS, _SURPRISE, _LATER, _GAIN, _REST = range(7)
_PULL, _CURVATURE = _GAIN, _REST
_TOP, _SIZE, _UNDER = range(3)  # rows of `Chain.fractions`
_STRETCH = 16  # trials between the filter's rescalings, too few to overflow float64


class Chain(NamedTuple):
    """A column for each state. Only the bare recursions are scalar; the rest is on Lanes."""

    rows: LaneArray  # float32 (7, padded)
    fractions: LaneArray  # (3, trials + 1), scratch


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
    noise = math.exp(-np.float64(q.centre[PRECISION]))
    return np.float64(q.centre[RETENTION]), np.float64(q.centre[DRIFT]), noise


@routine
def new_chain(trials: int) -> Chain:
    rows = new_zeros(_REST + 1, padded(trials + 1))
    for k in range(trials):
        rows[_STEPS, k] = 1
    return Chain(rows, np.empty((_UNDER + 1, trials + 1)))


@equation
def trials_of(chain: Chain) -> int:
    return chain.fractions.shape[1] - 1


@equation
def _run_filter(q: Posterior, prior: Records, sites: LaneArray, out: LaneArray) -> None:
    """`kalman.update` and `predict`, on mean = top / under and variance = noise size / under.

    These three are linear in their last values, so no trial waits for another's division. The
    sites come multiplied by the noise, which leaves each one multiply-add behind its last value.
    """
    (retention, drift, noise), states = mean_transition(q), out.shape[1]
    top, size, under = prior[INITIAL].mean, prior[INITIAL].sd ** 2 / noise, 1.0
    for start in range(0, states, _STRETCH):
        for k in range(start, min(start + _STRETCH, states)):
            pull, curvature = sites[_PULL, k], sites[_CURVATURE, k]
            updated = under + curvature * size
            out[_TOP, k], out[_SIZE, k], out[_UNDER, k] = top + pull * size, size, updated
            top = retention * top + (retention * pull * size + drift * updated)
            size, under = (retention * retention + curvature) * size + under, updated
        top, size, under = top * (1 / under), size * (1 / under), 1.0


@kernel
def filter_states(
    q: Posterior, prior: Records, gradients: LaneArray, curvatures: LaneArray, chain: Chain
) -> None:
    """Overwrite the chain's filtered moments.

    Each trial is one site, expanded about the smoothed mean. Doubt about retention and drift adds
    another, -E[precision] (var(retention) x² + 2 cov(retention, drift) x) / 2, before each step.
    """
    noise, rows, means = mean_transition(q)[2], as_lanes(chain.rows), as_lanes(q.mean)
    doubt_pull, doubt = -covariance_of(q, RETENTION), variance_of(q, RETENTION)
    for block in range(len(means)):
        curvature, steps = as_lanes(curvatures)[block], rows[_STEPS, block]
        pull = as_lanes(gradients)[block] + curvature * means[block]
        rows[_PULL, block] = noise * pull + steps * doubt_pull
        rows[_CURVATURE, block] = noise * curvature + steps * doubt
    filtered, fractions = chain
    _run_filter(q, prior, filtered, fractions)
    for k in range(fractions.shape[1]):
        share = 1 / fractions[_UNDER, k]
        mean, variance = fractions[_TOP, k] * share, noise * fractions[_SIZE, k] * share
        filtered[CHAIN_MEAN, k], filtered[CHAIN_VARIANCE, k] = mean, variance


@equation
def _run_smoother(rows: LaneArray, retention: float, drift: float, trials: int) -> None:
    """Give each state the next one's smoothed variance, and smoothed less predicted mean.

    That surprise is small beside the mean, which makes float32 safe.
    """
    surprise = variance = np.float32(0)
    for k in range(trials, 0, -1):
        gain, jump = rows[_GAIN, k], rows[CHAIN_MEAN, k] - retention * rows[CHAIN_MEAN, k - 1]
        rows[_SURPRISE, k - 1] = surprise = gain * surprise + (jump - drift)
        rows[_LATER, k - 1] = variance = gain * gain * variance + rows[_REST, k]


@kernel
def smooth_states(q: Posterior, chain: Chain, out: Posterior) -> StepSums:
    """Overwrite out.mean and out.sd with the smoothed moments."""
    retention, drift, noise = mean_transition(q)
    rows, sds, trials = as_lanes(chain.rows), as_lanes(out.sd), trials_of(chain)
    for block in range(len(sds)):
        _, rows[_GAIN, block], rows[_REST, block] = kalman.look_back(
            0.0, rows[CHAIN_VARIANCE, block], retention * rows[_STEPS, block], drift, noise
        )
    _run_smoother(chain.rows, np.float32(retention), np.float32(drift), trials)
    x = xx = r = rx = mean_squares = explained = spread(0)
    for block in range(len(sds)):
        steps, gain = rows[_STEPS, block], rows[_GAIN, block]
        surprise, later = rows[_SURPRISE, block], rows[_LATER, block]
        mean = rows[CHAIN_MEAN, block] + gain * surprise
        variance = gain * gain * later + rows[_REST, block]
        as_lanes(out.mean)[block], sds[block] = mean, math.sqrt(variance)
        weight = steps / (retention * retention * rows[CHAIN_VARIANCE, block] + noise)
        residual, narrowed = noise * weight * surprise, 1 - weight * later
        x, xx = x + steps * mean, xx + steps * (mean * mean + variance)
        r, rx = r + residual, rx + (residual * mean - noise * gain * narrowed)
        mean_squares += residual * residual
        explained += noise * weight * narrowed  # 1 - var(r) / noise
    variances = noise * (trials - total(explained))
    return StepSums(total(x), total(xx), total(r), total(rx), total(mean_squares), variances)


@equation
def doubt_squares(q: Posterior, sums: StepSums, trials: int) -> float:
    """What doubt about retention and drift adds to the expected squared residuals."""
    crossed = 2 * covariance_of(q, RETENTION) * sums.x
    return variance_of(q, RETENTION) * sums.xx + crossed + variance_of(q, DRIFT) * trials


@kernel
def update_transition(
    q: Posterior, prior: Records, sums: StepSums, trials: int, damping: float
) -> None:
    """Bayesian regression for (retention, drift) (eq. 16), then the precision (eq. 17)."""
    precision = 1 / mean_transition(q)[2]
    set_covariance(q, prior, RETENTION, precision * sums.xx, precision * sums.x, precision * trials)
    g1, g2 = prior_gradient(prior, RETENTION, q.centre[RETENTION], q.centre[DRIFT])
    g1, g2, cross = g1 + precision * sums.rx, g2 + precision * sums.r, covariance_of(q, RETENTION)
    q.centre[RETENTION] += damping * (variance_of(q, RETENTION) * g1 + cross * g2)
    q.centre[DRIFT] += damping * (cross * g1 + variance_of(q, DRIFT) * g2)
    if prior[PRECISION].sd > 0:
        # Eq. 17 with the variances moved to the numerator (MacKay's form): the same fixed
        # point, in far fewer sweeps.
        shape = prior[PRECISION].shape
        rate = shape * math.exp(-prior[PRECISION].mean)
        free = trials - precision * (sums.variances + doubt_squares(q, sums, trials))
        ratio = (2 * shape + free) / (2 * rate + sums.mean_squares) / precision
        q.centre[PRECISION] += damping * math.log(min(max(ratio, 0.3), 3.0))
