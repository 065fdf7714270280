"""Hamiltonian Monte Carlo on the parameters, a chain in each lane, with the states filtered out.

This is the route for many parameters, and for groups on which importance sampling gave up. The
chains share a step size and a metric: the prior's curvature plus the covariance of the likelihood's
gradients. For a normal prior and likelihood that is within a quarter of the posterior's curvature.
Only directions that the data inform have to be learned, so few gradients serve many parameters.
"""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.algebra import cholesky
from fastvb.kernels.compiling import kernel, routine
from fastvb.kernels.direction import is_slope
from fastvb.kernels.elementary import exp_negative, log
from fastvb.kernels.lanes import WIDTH, Array, Lanes, lane, largest, spread, total, where
from fastvb.kernels.layout import PRECISION, PRIOR_CORRELATION, PRIOR_SD
from fastvb.kernels.scratch import new_lanes
from fastvb.kernels.streams import normal_lanes, uniform, uniform_lanes
from fastvb.kernels.structured.group import Group, log_likelihood_and_gradient
from fastvb.kernels.structured.pool import IMPOSSIBLE
from fastvb.kernels.structured.proposal import Proposals, slide
from fastvb.kernels.structured.space import Space, log_prior, reflect, to_theta

# Rows of `Chains.now` and `.trial`. The gradients are with respect to the point; their last
# entries hold the log-likelihood and the log posterior.
POINT, LIKELIHOOD, POSTERIOR = range(3)
_THETA, _MOMENTUM, _WHITENED = range(3)
_LEAST_CURVATURE = 0.03  # however vague the prior


class Chains(NamedTuple):
    now: Array  # Lanes (3, parameters + 1)
    trial: Array
    scratch: Array
    metric: Array  # (3, free, free): its Cholesky factor, the gradients' covariance, scratch


@routine
def new_chains(space: Space) -> Chains:
    size, rows = len(space.free), len(space.prior) + 1
    metric = np.zeros((3, size, size))
    return Chains(new_lanes(3, rows), new_lanes(3, rows), new_lanes(3, rows), metric)


@kernel
def _add_prior(space: Space, state: Array, scratch: Array) -> None:
    """Fill a state's POSTERIOR row from its POINT and LIKELIHOOD rows."""
    sign, natural = state[POINT, -1], scratch[_THETA][:-1]
    reflect(space, state[POINT], sign, natural)
    density = log_prior(space, natural, state[POSTERIOR]) + state[LIKELIHOOD, -1]
    state[POSTERIOR, -1] = max(density, IMPOSSIBLE)
    for row in range(len(natural)):
        if not math.isnan(space.pivots[row]):
            state[POSTERIOR, row] *= sign
        state[POSTERIOR, row] += state[LIKELIHOOD, row]


@kernel
def evaluate(group: Group, space: Space, state: Array, scratch: Array) -> None:
    """Fill a state's other rows from its POINT row."""
    theta = scratch[_THETA][:-1]
    to_theta(space, state[POINT], theta)
    state[LIKELIHOOD, -1] = log_likelihood_and_gradient(theta, group, state[LIKELIHOOD][:-1])
    for row in range(len(theta)):
        if not math.isnan(space.pivots[row]):
            state[LIKELIHOOD, row] *= state[POINT, -1]
    _add_prior(space, state, scratch)


@kernel
def _replace(target: Array, source: Array, test: Lanes) -> None:
    """Copy a state in the lanes where `test` is positive."""
    for i in range(len(target)):
        for row in range(target.shape[1]):
            target[i, row] = where(test > 0, source[i, row], target[i, row])


@kernel
def _kick(space: Space, chains: Chains, size: Lanes) -> Lanes:
    """momentum += size factor⁻¹ gradient. Returns the kinetic energy."""
    factor, whitened, momentum = (
        chains.metric[0],
        chains.scratch[_WHITENED],
        chains.scratch[_MOMENTUM],
    )
    energy = spread(0)
    for i in range(len(factor)):
        rest = chains.trial[POSTERIOR, space.free[i]]
        for j in range(i):
            rest -= factor[i, j] * whitened[j]
        whitened[i] = rest * (1 / factor[i, i])
        momentum[i] += size * whitened[i]
        energy += momentum[i] * momentum[i]
    return 0.5 * energy


@kernel
def _glide(space: Space, chains: Chains, size: Lanes) -> None:
    """point += size factor'⁻¹ momentum."""
    factor, velocity = chains.metric[0], chains.scratch[_WHITENED]
    for i in range(len(factor) - 1, -1, -1):
        rest = chains.scratch[_MOMENTUM, i]
        for j in range(i + 1, len(factor)):
            rest -= factor[j, i] * velocity[j]
        velocity[i] = rest * (1 / factor[i, i])
        chains.trial[POINT, space.free[i]] += size * velocity[i]


@kernel
def advance(
    group: Group, space: Space, chains: Chains, stream: Array, step: float, leaps: int, greedy: bool
) -> float:
    """One trajectory. Returns the mean chance of acceptance.

    If `greedy`, any climb is accepted: far from the posterior, that gets there sooner.
    """
    now, trial, before = chains.now, chains.trial, spread(0)
    # A step of its own for each chain, now and then a short one, frees those in narrow places.
    u = uniform_lanes(stream)
    size = step * min(0.1 + 8 * u, 0.75 + 0.5 * u)
    _replace(trial, now, spread(1))
    for i in range(len(space.free)):
        chains.scratch[_MOMENTUM, i] = momentum = normal_lanes(stream)
        before += 0.5 * momentum * momentum
    after = _kick(space, chains, 0.5 * size)
    for leap in range(leaps):
        _glide(space, chains, size)
        evaluate(group, space, trial, chains.scratch)
        after = _kick(space, chains, size if leap + 1 < leaps else 0.5 * size)
    climb = trial[POSTERIOR, -1] - now[POSTERIOR, -1]
    gain = max(climb + before - after, IMPOSSIBLE)
    if greedy:
        gain = where(gain > IMPOSSIBLE / 2, max(gain, climb - len(space.free)), gain)
    _replace(now, trial, gain - log(uniform_lanes(stream)))
    return total(exp_negative(min(gain, 0))) / WIDTH


@kernel
def try_mirror(group: Group, space: Space, chains: Chains, stream: Array, iteration: int) -> None:
    """Propose the mirror mode.

    Beside a fixed choice that is seldom made, the free slopes can also reflect about their own
    prior mean, to a mode that no trajectory reaches. Every other try is that one.
    """
    if not space.mirrored:
        return
    now, trial = chains.now, chains.trial
    shift = 2 * space.pivot_gap * (iteration % 2)
    _replace(trial, now, spread(1))
    trial[POINT, -1] = -now[POINT, -1]
    for row in space.free:
        if is_slope(space.prior, row):
            trial[POINT, row] -= shift * now[POINT, -1]
    if space.invariant and shift == 0:
        _add_prior(space, trial, chains.scratch)
    else:
        evaluate(group, space, trial, chains.scratch)
    u = uniform_lanes(stream)
    _replace(now, trial, trial[POSTERIOR, -1] - now[POSTERIOR, -1] - log(u / (1 - u)))


@kernel
def try_scale(
    group: Group, space: Space, proposals: Proposals, chains: Chains, stream: Array
) -> None:
    """Propose a slide along the scale ridge. Trajectories stick where it narrows to a funnel."""
    if not proposals.slide:
        return
    now, trial, log_scale = chains.now, chains.trial, proposals.slide * normal_lanes(stream)
    slide(space, now[POINT], log_scale, trial[POINT])
    trial[POINT, -1] = now[POINT, -1]
    evaluate(group, space, trial, chains.scratch)
    gain = trial[POSTERIOR, -1] - now[POSTERIOR, -1] + proposals.stretched * log_scale
    _replace(now, trial, gain - log(uniform_lanes(stream)))


@kernel
def _add_prior_curvature(space: Space, matrix: Array) -> None:
    """Add to a lower triangle. A parameter may be correlated with the one before it."""
    for i, row in enumerate(space.free):
        sd, rho = space.prior[row, PRIOR_SD], space.prior[row, PRIOR_CORRELATION]
        matrix[i, i] += max(1 / (sd * sd), _LEAST_CURVATURE)
        if rho and row != PRECISION:
            before, excess = space.prior[row - 1, PRIOR_SD], rho / (1 - rho * rho)
            matrix[i, i] += excess * rho / (sd * sd)
            matrix[i - 1, i - 1] += excess * rho / (before * before)
            matrix[i, i - 1] -= excess / (sd * before)


@kernel
def learn_metric(space: Space, chains: Chains, memory: float) -> float:
    """Blend the chains' gradients into the metric, keeping the share `memory` of the old.

    Returns roughly how many parameters the data inform.
    """
    free, gradient, centred = space.free, chains.now[LIKELIHOOD], chains.scratch[_WHITENED]
    factor, covariance, matrix = chains.metric[0], chains.metric[1], chains.metric[2]
    for i in range(len(free)):
        centred[i] = gradient[free[i]] - total(gradient[free[i]]) / WIDTH
        for j in range(i + 1):
            fresh = total(centred[i] * centred[j]) / (WIDTH - 1)
            matrix[i, j] = covariance[i, j] = memory * covariance[i, j] + (1 - memory) * fresh
        matrix[i, i] *= 1.00001
    _add_prior_curvature(space, matrix)
    informed = 0.0
    for i in range(len(free)):
        informed += covariance[i, i] / matrix[i, i]
    if cholesky(matrix, len(free)):
        for i in range(len(free)):
            for j in range(i + 1):
                factor[i, j] = matrix[i, j]
    return informed


@kernel
def recall_stragglers(space: Space, chains: Chains, stream: Array) -> None:
    """Move each chain that is far below the best to the place of one that is not."""
    now, size = chains.now, len(space.free)
    density = now[POSTERIOR, -1]
    lowest = largest(density) - (8 + 4 * math.sqrt(size))
    for j in range(WIDTH):
        if lane(density, j) < lowest:
            other = int(uniform(stream) * WIDTH)
            if lane(density, other) > lane(density, j):
                test = where(density == lane(density, j), 1, 0)
                for i in range(len(now)):
                    for row in range(now.shape[1]):
                        now[i, row] = where(test > 0, lane(now[i, row], other), now[i, row])
