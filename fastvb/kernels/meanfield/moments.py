"""Monte Carlo softmax moments and the Taylor expansions built on them (eq. 12, 18 and 19).

A lane is a trial. `chosen` holds each row's choice as a float, negative where there is none.
The work is cut into short loops over the draws, whose passes the processor can overlap.
"""

from typing import NamedTuple

from fastvb.kernels.meanfield.posterior import Posterior, slope_gap
from fastvb.kernels.observations.choices import logit
from fastvb.kernels.parameters import INITIAL, intercept_of, slope_of
from fastvb.kernels.simd.arrays import LaneArray, Lanes
from fastvb.kernels.simd.compiling import equation, kernel
from fastvb.kernels.simd.elementary import exp_negative
from fastvb.kernels.simd.lanes import as_lanes, spread, where

# Columns of `Moments.sums`, with r = chosen - p and w = p (1 - p).
RX, R, WXX, WX, W = range(5)
# Rows of a table with a column a draw: the state, the softmax's normaliser, then a term a choice.
STATE, SCALE, TERMS = range(3)
_WIDE = 2.0  # the state's sd, in logits, at which the two forms of the curvature count alike


class Moments(NamedTuple):
    gradient: LaneArray  # float32 (rows): of the expected log-likelihood in the state
    curvature: LaneArray  # float32 (rows): minus its second derivative
    probability: LaneArray  # Lanes (blocks, choices): 0 where nothing was observed
    sums: LaneArray  # Lanes (choices, 5), over trials
    table: LaneArray  # Lanes (TERMS + choices, draws), scratch


@equation
def _chosen_slope(theta: LaneArray, chosen: Lanes, count: int) -> Lanes:
    slope = spread(0)
    for choice in range(count):
        slope = where(chosen == choice, theta[slope_of(choice)], slope)
    return slope


@kernel
def draw_terms(thetas: LaneArray, mean: Lanes, sd: Lanes, table: LaneArray) -> None:
    """Overwrite the table's states and terms: the probabilities, over the largest of them.

    This is `choices.softmax` for all the draws at once, short of normalising. SCALE is scratch.
    """
    for draw in range(len(thetas)):
        table[STATE, draw] = x = mean + sd * thetas[draw, INITIAL]
        top = logit(thetas[draw], 0, x)
        for choice in range(1, len(table) - TERMS):
            top = max(top, logit(thetas[draw], choice, x))
        table[SCALE, draw] = top
    for choice in range(len(table) - TERMS):
        for draw in range(len(thetas)):
            below = logit(thetas[draw], choice, table[STATE, draw]) - table[SCALE, draw]
            table[TERMS + choice, draw] = exp_negative(below)


@equation
def _state_moments(
    thetas: LaneArray, chosen: Lanes, table: LaneArray
) -> tuple[Lanes, Lanes, Lanes]:
    """Sums over the draws of gradient, curvature and -gradient (x - mean) / sd. Sets SCALE.

    With d = slope - the chosen slope, gradient = -Σ d p and curvature = Σ d² p - (Σ d p)².
    Measuring slopes from the chosen one avoids cancellation when that choice is nearly certain.
    """
    for draw in range(len(thetas)):
        summed = table[TERMS, draw]
        for row in range(TERMS + 1, len(table)):
            summed += table[row, draw]
        table[SCALE, draw] = 1 / summed
    gradient = curvature = secant = spread(0)
    for draw in range(len(thetas)):
        origin = _chosen_slope(thetas[draw], chosen, len(table) - TERMS)
        first = second = spread(0)
        for choice in range(len(table) - TERMS):
            term, d = table[TERMS + choice, draw], thetas[draw, slope_of(choice)] - origin
            first, second = first + d * term, second + d * term * d
        first *= table[SCALE, draw]
        gradient, secant = gradient - first, secant + first * thetas[draw, INITIAL]
        curvature += second * table[SCALE, draw] - first * first
    return gradient, curvature, secant


@equation
def _pair_moments(thetas: LaneArray, table: LaneArray, choice: int) -> tuple[Lanes, ...]:
    """Sums over the draws of p, p (x - mean) / sd, w x², w x and w."""
    summed = moved = wxx = wx = w = spread(0)
    for draw in range(len(thetas)):
        p, x = table[TERMS + choice, draw] * table[SCALE, draw], table[STATE, draw]
        weight = p - p * p
        summed, moved = summed + p, moved + p * thetas[draw, INITIAL]
        wxx, wx, w = wxx + weight * x * x, wx + weight * x, w + weight
    return summed, moved, wxx, wx, w


@kernel
def take_moments(q: Posterior, thetas: LaneArray, chosen: LaneArray, out: Moments) -> None:
    """Overwrite `out`, averaging over state and parameters together.

    Where the state's sd spans many logits, a few draws miss the narrow peak of the curvature.
    Stein's form of it, -E[gradient (x - mean)] / sd², then sets a floor; without one the sd can
    run away.
    """
    means, sds, sums, table = as_lanes(q.mean), as_lanes(q.sd), out.sums, out.table
    count, share = len(sums), 1 / len(thetas)
    for choice in range(count):
        for column in range(5):
            sums[choice, column] = spread(0)
    steepness = slope_gap(q) ** 2 / _WIDE**2
    for block in range(len(means)):
        made, mean, sd = chosen[block], means[block], sds[block]
        draw_terms(thetas, mean, sd, table)
        gradient, curvature, secant = _state_moments(thetas, made, table)
        weight = where(made >= 0, share, 0)
        for choice in range(count):
            summed, moved, wxx, wx, w = _pair_moments(thetas, table, choice)
            out.probability[block, choice] = weight * summed
            residual = where(made == choice, 1, 0) - weight * summed
            sums[choice, R] += residual
            sums[choice, RX] += residual * mean - weight * sd * moved
            sums[choice, WXX] += weight * wxx
            sums[choice, WX] += weight * wx
            sums[choice, W] += weight * w
        as_lanes(out.gradient)[block] = weight * gradient
        blended = (curvature + steepness * sd * secant) / (1 + steepness * sd * sd)
        as_lanes(out.curvature)[block] = weight * max(max(blended, curvature), 0)


@kernel
def anticipate_pairs(q: Posterior, step: LaneArray, chosen: LaneArray, moments: Moments) -> None:
    """Correct the state's gradient, to first order, for a step in the slopes and intercepts.

    Otherwise state and pairs would both explain the same residual, and overshoot.
    """
    means, gradients = as_lanes(q.mean), as_lanes(moments.gradient)
    for block in range(len(means)):
        slope, moved, change = spread(0), spread(0), spread(0)
        for choice in range(len(moments.sums)):
            p, row = moments.probability[block, choice], slope_of(choice)
            logit_step = step[row] * means[block] + step[intercept_of(choice)]
            slope += p * q.centre[row]
            moved += p * logit_step
            residual = where(chosen[block] == choice, 1, 0) - p
            change += residual * step[row] - p * logit_step * q.centre[row]
        gradients[block] += change + slope * moved
