"""Markov moves for a chain in each lane, on prior × likelihood^power.

The chains share a step size and a metric: the prior's curvature plus the covariance of the
likelihood's gradients. For a normal prior and likelihood that is within a quarter of the
posterior's curvature. Only directions that the data inform have to be learned, so few gradients
serve many dimensions.
"""

from typing import NamedTuple

import numpy as np

from fastvb.kernels.samplers import density
from fastvb.kernels.samplers.density import IMPOSSIBLE, Geometry, Target
from fastvb.kernels.simd.algebra import cholesky, copy_lower, divide, divide_transposed, invert
from fastvb.kernels.simd.aliases import Floats, LaneArray, Lanes, Stream
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.elementary import exp_negative, log
from fastvb.kernels.simd.lanes import WIDTH, as_lanes, spread, total, where
from fastvb.kernels.simd.scratch import new_lanes, new_zeros
from fastvb.kernels.simd.streams import normal_lanes, uniform_lanes

# A state is Lanes (4, D + 2), with these rows. VALUES holds the two logs below.
POINT, ON_LIKELIHOOD, ON_PRIOR, VALUES = range(4)
LOG_LIKELIHOOD, LOG_PRIOR = range(2)
STATE_ROWS = 4
ACCEPTANCE = 0.7  # that step sizes are tuned towards
_FEW_MOVES = 2  # with more special moves, one gradient after them all is cheaper than one each
_LEAST_CURVATURE = 0.03  # however vague the prior
_ROUNDING_MARGIN = 1.00001  # on a diagonal


class Metric(NamedTuple):
    prior_curvature: Floats  # (D, D), as are the rest; only lower triangles are kept
    gradient_covariance: Floats
    factor: Floats  # the Cholesky factor of the metric
    scratch: Floats


class Mover(NamedTuple):
    metric: Metric
    proposed: LaneArray  # a state
    momentum: LaneArray  # (D), in the metric's units
    scratch: LaneArray  # (D)


@routine
def new_mover(geometry: Geometry) -> Mover:
    size = len(geometry.centre)
    matrices = np.zeros((4, size, size))
    vectors = new_lanes(2, size)
    metric = Metric(matrices[0], matrices[1], matrices[2], matrices[3])
    copy_lower(geometry.covariance, metric.scratch)
    cholesky(metric.scratch, size)
    invert(metric.scratch, metric.prior_curvature)
    for i in range(size):
        metric.prior_curvature[i, i] = max(metric.prior_curvature[i, i], _LEAST_CURVATURE)
    return Mover(
        metric, as_lanes(new_zeros(STATE_ROWS, (size + 2) * WIDTH)), vectors[0], vectors[1]
    )


@kernel
def learn_metric(mover: Mover, gradients: LaneArray, power: float, memory: float) -> float:
    """Blend in the likelihood's gradients (blocks, D), keeping the share `memory` of the old.

    Returns roughly how many dimensions the data inform.
    """
    metric = mover.metric
    means = mover.scratch
    covariance = metric.gradient_covariance
    matrix = metric.scratch
    count = len(gradients) * WIDTH
    informed = 0.0
    for i in range(len(matrix)):
        summed = spread(0)
        for block in range(len(gradients)):
            summed += gradients[block, i]
        means[i] = spread(total(summed) / count)
        for j in range(i + 1):
            products = spread(0)
            for block in range(len(gradients)):
                products += (gradients[block, i] - means[i]) * (gradients[block, j] - means[j])
            fresh = power * power * total(products) / (count - 1)
            covariance[i, j] = memory * covariance[i, j] + (1 - memory) * fresh
            matrix[i, j] = covariance[i, j] + metric.prior_curvature[i, j]
        matrix[i, i] *= _ROUNDING_MARGIN
        informed += covariance[i, i] / matrix[i, i]
    if cholesky(matrix, len(matrix)):
        copy_lower(matrix, metric.factor)
    return informed


@equation
def log_posterior(state: LaneArray, power: float) -> Lanes:
    return max(state[VALUES, LOG_PRIOR] + power * state[VALUES, LOG_LIKELIHOOD], IMPOSSIBLE)


@kernel
def evaluate(target: Target, state: LaneArray) -> None:
    """Fill a state's other rows from its point."""
    point = state[POINT]
    found = density.log_likelihood_and_gradient(target, point, state[ON_LIKELIHOOD])
    state[VALUES, LOG_LIKELIHOOD] = max(found, IMPOSSIBLE)
    state[VALUES, LOG_PRIOR] = density.log_prior(target, point, state[ON_PRIOR])


@kernel
def replace_where(state: LaneArray, source: LaneArray, test: Lanes) -> None:
    """Copy a state in the lanes where `test` is positive."""
    for i in range(len(state)):
        for row in range(state.shape[1]):
            state[i, row] = where(test > 0, source[i, row], state[i, row])


@kernel
def _update_momentum(mover: Mover, power: float, size: Lanes) -> Lanes:
    """momentum += size factor⁻¹ gradient. Returns the kinetic energy."""
    force = mover.scratch
    state = mover.proposed
    for i in range(len(force)):
        force[i] = state[ON_PRIOR, i] + power * state[ON_LIKELIHOOD, i]
    divide(mover.metric.factor, force)
    energy = spread(0)
    for i in range(len(force)):
        mover.momentum[i] += size * force[i]
        energy += mover.momentum[i] * mover.momentum[i]
    return 0.5 * energy


@kernel
def _update_position(mover: Mover, size: Lanes) -> None:
    """point += size factor'⁻¹ momentum."""
    velocity = mover.scratch
    for i in range(len(velocity)):
        velocity[i] = mover.momentum[i]
    divide_transposed(mover.metric.factor, velocity)
    for i in range(len(velocity)):
        mover.proposed[POINT, i] += size * velocity[i]


class Trajectory(NamedTuple):
    step_size: float
    steps: int
    power: float
    greedy: bool  # accept any climb, which reaches a distant posterior sooner but is not exact


@kernel
def hamiltonian_move(
    target: Target, mover: Mover, state: LaneArray, plan: Trajectory, stream: Stream
) -> float:
    """One leapfrog trajectory. Returns the mean chance of acceptance."""
    proposed = mover.proposed
    power = plan.power
    # A step of its own for each chain, now and then a short one, frees those in narrow places.
    u = uniform_lanes(stream)
    size = plan.step_size * min(0.1 + 8 * u, 0.75 + 0.5 * u)
    replace_where(proposed, state, spread(1))
    first_energy = spread(0)
    for i in range(len(mover.momentum)):
        mover.momentum[i] = normal_lanes(stream)
        first_energy += 0.5 * mover.momentum[i] * mover.momentum[i]

    energy = _update_momentum(mover, power, 0.5 * size)
    for number in range(plan.steps):
        _update_position(mover, size)
        evaluate(target, proposed)
        energy = _update_momentum(mover, power, size if number + 1 < plan.steps else 0.5 * size)

    climb = log_posterior(proposed, power) - log_posterior(state, power)
    log_ratio = max(climb + first_energy - energy, IMPOSSIBLE)
    if plan.greedy:
        lenient = max(log_ratio, climb - len(mover.momentum))
        log_ratio = where(log_ratio > IMPOSSIBLE / 2, lenient, log_ratio)
    replace_where(state, proposed, log_ratio - log(uniform_lanes(stream)))
    return total(exp_negative(min(log_ratio, 0))) / WIDTH


@kernel
def special_moves(
    target: Target, mover: Mover, state: LaneArray, power: float, stream: Stream
) -> int:
    """Try each of the target's moves. Returns how many evaluations that took."""
    proposed = mover.proposed
    evaluations = 0
    gradients_last = target.geometry.moves > _FEW_MOVES
    for move in range(target.geometry.moves):
        replace_where(proposed, state, spread(1))
        point = proposed[POINT]
        log_jacobian, same_likelihood = density.propose(target, move, stream, state[POINT], point)
        proposed[VALUES, LOG_PRIOR] = density.log_prior(target, point, proposed[ON_PRIOR])
        u = uniform_lanes(stream)
        if same_likelihood:
            u /= 1 - u  # Barker's rule: Metropolis's would alternate between equal modes
        elif gradients_last:
            proposed[VALUES, LOG_LIKELIHOOD] = density.log_likelihood(target, point, 0)
        else:
            evaluate(target, proposed)
        evaluations += not same_likelihood
        climb = log_posterior(proposed, power) - log_posterior(state, power)
        replace_where(state, proposed, climb + log_jacobian - log(u))
    if gradients_last:
        evaluate(target, state)
    return evaluations + gradients_last
