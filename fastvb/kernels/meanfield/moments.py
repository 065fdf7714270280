"""Monte Carlo softmax moments and the Taylor expansions built on them (eq. 12, 18 and 19).

A lane is a trial. `chosen` holds each row's choice as a float, negative where there is none.
"""

from typing import NamedTuple

from fastvb.kernels.choices import softmax
from fastvb.kernels.compiling import equation, kernel
from fastvb.kernels.lanes import Array, Lanes, as_lanes, spread, where
from fastvb.kernels.layout import INITIAL, intercept_of, slope_of
from fastvb.kernels.meanfield.posterior import Posterior, slope_gap

# Columns of `Moments.sums`, with r = chosen - p and w = p (1 - p).
RX, R, WXX, WX, W = range(5)
_WIDE = 2.0  # the state's sd, in logits, at which the two forms of the curvature count alike


class Moments(NamedTuple):
    gradient: Array  # float32 (rows): of the expected log-likelihood in the state
    curvature: Array  # float32 (rows): minus its second derivative
    probability: Array  # Lanes (blocks, choices): 0 where nothing was observed
    sums: Array  # Lanes (choices, 5), over trials
    terms: Array  # Lanes (choices), scratch


@equation
def _chosen_slope(theta: Array, chosen: Lanes, count: int) -> Lanes:
    slope = spread(0)
    for choice in range(count):
        slope = where(chosen == choice, theta[slope_of(choice)], slope)
    return slope


@kernel
def take_moments(q: Posterior, thetas: Array, chosen: Array, out: Moments) -> None:
    """Overwrite `out`, averaging over state and parameters together.

    With d = slope - the chosen slope, gradient = -E[Σ d p] and curvature = E[Σ d² p - (Σ d p)²].
    Measuring slopes from the chosen one avoids cancellation when that choice is nearly certain.

    Where the state's sd spans many logits, a few draws miss the narrow peak of that curvature.
    Stein's form of it, -E[gradient (x - mean)] / sd², then sets a floor; without one the sd can
    run away.
    """
    means, sds, sums, terms = as_lanes(q.mean), as_lanes(q.sd), out.sums, out.terms
    count, share = len(terms), 1 / len(thetas)
    for choice in range(count):
        for column in range(5):
            sums[choice, column] = spread(0)
    steepness = slope_gap(q) ** 2 / _WIDE**2
    for block in range(len(means)):
        secant = spread(0)
        made, probability = chosen[block], out.probability[block]
        weight, gradient, curvature = where(made >= 0, share, 0), spread(0), spread(0)
        for choice in range(count):
            probability[choice] = spread(0)
        for draw in range(len(thetas)):
            theta = thetas[draw]
            offset = sds[block] * theta[INITIAL]
            x = means[block] + offset
            scale, origin = softmax(theta, x, terms), _chosen_slope(theta, made, count)
            first, second = spread(0), spread(0)
            for choice in range(count):
                p, d = terms[choice] * scale, theta[slope_of(choice)] - origin
                first += d * p
                second += d * p * d
                weighted = weight * p
                probability[choice] += weighted
                w = weighted - weighted * p
                sums[choice, RX] -= weighted * offset
                sums[choice, WXX] += w * x * x
                sums[choice, WX] += w * x
                sums[choice, W] += w
            gradient -= first
            secant += first * offset
            curvature += second - first * first
        for choice in range(count):
            residual = where(made == choice, 1, 0) - probability[choice]
            sums[choice, R] += residual
            sums[choice, RX] += residual * means[block]
        as_lanes(out.gradient)[block] = weight * gradient
        blended = (curvature + steepness * secant) / (1 + steepness * sds[block] * sds[block])
        as_lanes(out.curvature)[block] = weight * max(max(blended, curvature), 0)


@kernel
def anticipate_pairs(q: Posterior, step: Array, chosen: Array, moments: Moments) -> None:
    """Correct the state's gradient, to first order, for a step in the slopes and intercepts.

    Otherwise state and pairs would both explain the same residual, and overshoot.
    """
    means, gradients = as_lanes(q.mean), as_lanes(moments.gradient)
    for block in range(len(means)):
        slope, moved, change = spread(0), spread(0), spread(0)
        for choice in range(len(moments.terms)):
            p, row = moments.probability[block, choice], slope_of(choice)
            logit_step = step[row] * means[block] + step[intercept_of(choice)]
            slope += p * q.centre[row]
            moved += p * logit_step
            residual = where(chosen[block] == choice, 1, 0) - p
            change += residual * step[row] - p * logit_step * q.centre[row]
        gradients[block] += change + slope * moved
