"""Monte Carlo softmax moments and the Taylor expansions built on them (eq. 12, 18 and 19).

A lane is a trial. `chosen` holds each row's choice as a float, negative where there is none.
The work is cut into short loops over the draws, whose passes the processor can overlap.
"""

from typing import NamedTuple

from fastvb.kernels.meanfield.noise import PAIR_NOISE, STATE_NOISE
from fastvb.kernels.meanfield.posterior import MeanField
from fastvb.kernels.observations.softmax import slope_range, softmax_of_draws
from fastvb.kernels.simd.aliases import Floats, LaneArray, Lanes, Singles
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.lanes import WIDTH, as_lanes, spread, where
from fastvb.kernels.simd.scratch import new_lanes, new_zeros
from fastvb.kernels.vector_layout import SLOPES, intercept_of, slope_of

# Columns of `SoftmaxMoments.sums`, with r = chosen - p and w = p (1 - p).
RX, R, WXX, WX, W = range(5)
_WIDE = 2.0  # the state's sd, in logits, at which the two forms of the curvature count alike


class SoftmaxDraws(NamedTuple):
    """Draws from q, and the softmax at each of them for one block of trials."""

    thetas: LaneArray  # (draws, parameters); only slopes and intercepts are drawn
    state_noise: LaneArray  # (draws): z, such that the state is its mean + sd z
    states: LaneArray  # (draws)
    top_logits: LaneArray  # (draws)
    shares: LaneArray  # (draws): 1 / the sum of the terms
    terms: LaneArray  # (choices, draws)


class SoftmaxMoments(NamedTuple):
    gradient: Singles  # (states): of the expected log-likelihood in the state
    curvature: Singles  # (states): minus its second derivative
    probability: LaneArray  # (blocks, choices): 0 where nothing was observed
    sums: LaneArray  # (choices, 5), over trials


@routine
def new_draws(count: int, parameters: int, choices: int) -> SoftmaxDraws:
    thetas = new_lanes(count, parameters)
    rows = new_lanes(4 + choices, count)
    return SoftmaxDraws(thetas, rows[0], rows[1], rows[2], rows[3], rows[4:])


@routine
def new_moments(blocks: int, choices: int) -> SoftmaxMoments:
    expansion = new_zeros(2, blocks * WIDTH)
    return SoftmaxMoments(
        expansion[0], expansion[1], new_lanes(blocks, choices), new_lanes(choices, W + 1)
    )


@kernel
def draw_parameters(q: MeanField, noise: Singles, draws: SoftmaxDraws) -> None:
    """Overwrite the first `thetas` and `state_noise`: each row of `noise` gives a mirrored two."""
    normals = as_lanes(noise)
    for i in range(len(normals)):
        z = normals[i, STATE_NOISE, 0]
        draws.state_noise[2 * i], draws.state_noise[2 * i + 1] = z, -z
    for row in range(SLOPES, len(q.mean)):
        mean = q.mean[row]
        diagonal = q.diagonal[row]
        subdiagonal = q.subdiagonal[row]
        own = PAIR_NOISE + row - SLOPES
        for i in range(len(normals)):
            offset = diagonal * normals[i, own, 0] + subdiagonal * normals[i, own - 1, 0]
            draws.thetas[2 * i, row] = mean + offset
            draws.thetas[2 * i + 1, row] = mean - offset


@equation
def draw_terms(mean: Lanes, sd: Lanes, count: int, draws: SoftmaxDraws) -> None:
    """Overwrite the first `count` draws' states and terms."""
    for draw in range(count):
        draws.states[draw] = mean + sd * draws.state_noise[draw]
    softmax_of_draws(draws.thetas[:count], draws.states, draws.top_logits, draws.terms)


@equation
def _set_shares(draws: SoftmaxDraws, count: int) -> None:
    for draw in range(count):
        summed = draws.terms[0, draw]
        for choice in range(1, len(draws.terms)):
            summed += draws.terms[choice, draw]
        draws.shares[draw] = 1 / summed


@equation
def _chosen_slope(theta: LaneArray, chosen: Lanes, choices: int) -> Lanes:
    slope = spread(0)
    for choice in range(choices):
        slope = where(chosen == choice, theta[slope_of(choice)], slope)
    return slope


@equation
def _state_moments(draws: SoftmaxDraws, count: int, chosen: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Sums over the draws of gradient, curvature and -gradient (x - mean) / sd.

    With d = slope - the chosen slope, gradient = -Σ d p and curvature = Σ d² p - (Σ d p)².
    Measuring slopes from the chosen one avoids cancellation when that choice is nearly certain.
    """
    gradient = curvature = secant = spread(0)
    for draw in range(count):
        origin = _chosen_slope(draws.thetas[draw], chosen, len(draws.terms))
        first = second = spread(0)
        for choice in range(len(draws.terms)):
            d = draws.thetas[draw, slope_of(choice)] - origin
            first += d * draws.terms[choice, draw]
            second += d * draws.terms[choice, draw] * d
        first *= draws.shares[draw]
        gradient -= first
        secant += first * draws.state_noise[draw]
        curvature += second * draws.shares[draw] - first * first
    return gradient, curvature, secant


@equation
def _pair_moments(draws: SoftmaxDraws, count: int, choice: int) -> tuple[Lanes, ...]:
    """Sums over the draws of p, p (x - mean) / sd, w x², w x and w."""
    summed = pz = wxx = wx = w = spread(0)
    for draw in range(count):
        p = draws.terms[choice, draw] * draws.shares[draw]
        x = draws.states[draw]
        weight = p - p * p
        summed += p
        pz += p * draws.state_noise[draw]
        wxx += weight * x * x
        wx += weight * x
        w += weight
    return summed, pz, wxx, wx, w


@kernel
def take_moments(
    q: MeanField, draws: SoftmaxDraws, count: int, chosen: LaneArray, out: SoftmaxMoments
) -> None:
    """Overwrite `out`, averaging over the first `count` draws of state and parameters together.

    Where the state's sd spans many logits, a few draws miss the narrow peak of the curvature.
    Stein's form of it, -E[gradient (x - mean)] / sd², then sets a floor; without one the sd can
    run away.
    """
    means, sds = as_lanes(q.state_mean), as_lanes(q.state_sd)
    sums = out.sums
    for choice in range(len(sums)):
        for column in range(W + 1):
            sums[choice, column] = spread(0)
    steepness = slope_range(q.mean) ** 2 / _WIDE**2
    share = 1 / count
    for block in range(len(means)):
        made = chosen[block]
        mean, sd = means[block], sds[block]
        draw_terms(mean, sd, count, draws)
        _set_shares(draws, count)
        gradient, curvature, secant = _state_moments(draws, count, made)
        weight = where(made >= 0, share, 0)
        for choice in range(len(sums)):
            summed, pz, wxx, wx, w = _pair_moments(draws, count, choice)
            out.probability[block, choice] = weight * summed
            residual = where(made == choice, 1, 0) - weight * summed
            sums[choice, R] += residual
            sums[choice, RX] += residual * mean - weight * sd * pz
            sums[choice, WXX] += weight * wxx
            sums[choice, WX] += weight * wx
            sums[choice, W] += weight * w
        as_lanes(out.gradient)[block] = weight * gradient
        blended = (curvature + steepness * sd * secant) / (1 + steepness * sd * sd)
        as_lanes(out.curvature)[block] = weight * max(max(blended, curvature), 0)


@kernel
def anticipate_pairs(
    q: MeanField, step: Floats, chosen: LaneArray, moments: SoftmaxMoments
) -> None:
    """Correct the state's gradient, to first order, for a step in the slopes and intercepts.

    Otherwise state and pairs would both explain the same residual, and overshoot.
    """
    means = as_lanes(q.state_mean)
    gradients = as_lanes(moments.gradient)
    for block in range(len(means)):
        expected_slope = expected_step = change = spread(0)
        for choice in range(len(moments.sums)):
            p = moments.probability[block, choice]
            row = slope_of(choice)
            logit_step = step[row] * means[block] + step[intercept_of(choice)]
            expected_slope += p * q.mean[row]
            expected_step += p * logit_step
            residual = where(chosen[block] == choice, 1, 0) - p
            change += residual * step[row] - p * logit_step * q.mean[row]
        gradients[block] += change + expected_slope * expected_step
