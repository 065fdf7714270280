"""The log evidence from the chains' draws, by Meng and Wong's bridge sampling."""

import math

from fastvb.kernels.samplers import density
from fastvb.kernels.samplers.density import IMPOSSIBLE, Target
from fastvb.kernels.samplers.markov_moves import POINT, Mover
from fastvb.kernels.samplers.particles import Particles
from fastvb.kernels.samplers.proposal import (
    Proposals,
    draw_point,
    log_density,
    refit,
    set_scale,
    take_point,
)
from fastvb.kernels.simd.algebra import invert
from fastvb.kernels.simd.aliases import LaneArray, Stream
from fastvb.kernels.simd.compiling import kernel
from fastvb.kernels.simd.elementary import logistic
from fastvb.kernels.simd.lanes import WIDTH, as_lanes, spread, total, where
from fastvb.kernels.simd.statistics import mean_and_sd

_METRIC_WORTH = 10  # effective draws for each dimension, as a guess at their covariance
_GUESSED, _FITTED = range(2)  # versions of the proposal
_ITERATIONS, _DAMPING = 50, 0.7


@kernel
def weigh_both(
    target: Target,
    mover: Mover,
    drawn: Particles,
    proposals: Proposals,
    ess: float,
    stream: Stream,
    of_chains: LaneArray,
    of_fresh: LaneArray,
) -> None:
    """Turn `of_chains` from log-likelihoods to log weights, and fill `of_fresh` from new draws.

    A proposal flatters the draws that it was fitted to, so each half of the chains is weighed
    against one fitted to the other half.
    """
    points, weights = as_lanes(drawn.values), as_lanes(drawn.weights)
    point = mover.proposed[POINT]
    invert(mover.metric.factor, mover.metric.scratch)
    set_scale(proposals, _GUESSED, mover.metric.scratch, 1.0)
    proposals.factors[_GUESSED, proposals.feature, proposals.feature] = 0.0
    worth = _METRIC_WORTH * len(mover.momentum)
    for half in range(2):
        for i in range(len(drawn.weights)):
            drawn.weights[i] = i % 2 == half
        refit(proposals, _FITTED, points, weights, worth / (worth + ess))
        for block in range(len(of_chains)):
            take_point(target, proposals, points[block])
            ratio = density.log_prior_over_side(target, points[block])
            ratio -= log_density(proposals, _FITTED)
            of_chains[block] += where(weights[block] > 0, 0, ratio)
        for block in range(half, len(of_fresh), 2):
            draw_point(target, proposals, _FITTED, 0, stream, point)
            take_point(target, proposals, point)
            ratio = density.log_prior_over_side(target, point) - log_density(proposals, _FITTED)
            of_fresh[block] = max(ratio + density.log_likelihood(target, point, 0), IMPOSSIBLE)
    for block in range(len(weights)):
        weights[block] = spread(1)


@kernel
def _mean_chance(log_odds: LaneArray, sign: float, shift: float) -> tuple[float, float]:
    """The mean of expit(sign (log_odds - shift)), and its squared relative error if independent."""
    first = second = spread(0)
    for block in range(len(log_odds)):
        chance = logistic(sign * (log_odds[block] - shift))
        first += chance
        second += chance * chance
    count = len(log_odds) * WIDTH
    return total(first) / count, total(second) / (total(first) * total(first)) - 1 / count


@kernel
def bridge(
    of_chains: LaneArray, of_fresh: LaneArray, share_effective: float
) -> tuple[float, float]:
    """The log evidence and its error, from the log weights of both kinds of draw."""
    estimate = mean_and_sd(of_chains)[0]
    variance = 0.0
    for _ in range(_ITERATIONS):
        up, up_variance = _mean_chance(of_fresh, 1.0, estimate)
        down, down_variance = _mean_chance(of_chains, -1.0, estimate)
        variance = up_variance + down_variance / share_effective
        estimate += _DAMPING * math.log(up / down)
    return estimate, math.sqrt(max(variance, 0.0))
