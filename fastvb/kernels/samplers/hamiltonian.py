"""Hamiltonian Monte Carlo for one mode in many dimensions: warm-up, sampling and the evidence."""

import math

from fastvb.kernels.samplers import density
from fastvb.kernels.samplers.bridging import bridge, weigh_both
from fastvb.kernels.samplers.density import FEATURE, SIDE, Estimate, Target
from fastvb.kernels.samplers.markov_moves import (
    ACCEPTANCE,
    LOG_LIKELIHOOD,
    ON_LIKELIHOOD,
    POINT,
    STATE_ROWS,
    VALUES,
    Mover,
    Trajectory,
    evaluate,
    hamiltonian_move,
    learn_metric,
    log_posterior,
    new_mover,
    special_moves,
)
from fastvb.kernels.samplers.particles import Particles, new_particles
from fastvb.kernels.samplers.proposal import draw_point, new_proposals
from fastvb.kernels.simd.algebra import invert
from fastvb.kernels.simd.aliases import LaneArray, Stream
from fastvb.kernels.simd.compiling import kernel, routine
from fastvb.kernels.simd.lanes import WIDTH, as_lanes, lane, largest, spread, total, where
from fastvb.kernels.simd.scratch import new_lanes, new_zeros
from fastvb.kernels.simd.statistics import mean_and_sd
from fastvb.kernels.simd.streams import uniform

_DURATION = 1.4  # of a trajectory, in the widest coordinate's sd: nearly a quarter of an orbit
_FIRST_STEP_SIZE, _FIRST_WIDTH = 0.5, 0.5  # the width is a share of the prior's
_MOST_STEPS, _MOST_CLIMBING_STEPS = 24, 6
_MOST_WARM_UP = 150  # trajectories, as are the next two
_CLIMB_ENDS = 3  # without a rise in the density
_LEAST_SETTLING = 7  # likewise, before sampling; more where the data inform many dimensions
_STRAGGLING, _STRAGGLING_SD = 8.0, 4.0  # nats below the best chain, and more for each √D
_RISE, _RISE_SD = 0.5, 0.4  # nats in the chains' mean density, likewise


@kernel
def _record(target: Target, state: LaneArray, point: LaneArray) -> None:
    for row in range(len(point)):
        point[row] = state[POINT, row]
    point[FEATURE] = density.feature(target, point)


@kernel
def _recall_stragglers(state: LaneArray, size: int, stream: Stream) -> None:
    """Move each chain that is far below the best to the place of a higher one."""
    heights = log_posterior(state, 1.0)
    lowest = largest(heights) - (_STRAGGLING + _STRAGGLING_SD * math.sqrt(size))
    for j in range(WIDTH):
        if lane(heights, j) >= lowest:
            continue
        other = int(uniform(stream) * WIDTH)
        if lane(heights, other) > lane(heights, j):
            is_straggler = heights == lane(heights, j)
            for i in range(len(state)):
                for row in range(state.shape[1]):
                    state[i, row] = where(is_straggler, lane(state[i, row], other), state[i, row])


@kernel
def _fold_chains(target: Target, state: LaneArray, weights: LaneArray) -> bool:
    """Bring the chains to one mirror mode. Returns whether any moved, and so was evaluated."""
    sides = state[POINT, SIDE]
    density.fold(target, state[POINT : POINT + 1], weights)
    moved = total(abs(sides - state[POINT, SIDE])) > 0
    if moved:
        evaluate(target, state)
    return moved


@kernel
def _widest(mover: Mover, state: LaneArray) -> float:
    """The chains' greatest spread in any coordinate, in units of the metric's."""
    inverse = mover.metric.scratch
    invert(mover.metric.factor, inverse)
    widest = 1.0
    for i in range(len(inverse)):
        sd = mean_and_sd(state[POINT][i : i + 1])[1]
        widest = max(widest, sd / math.sqrt(inverse[i, i]))
    return widest


@kernel
def _warm_up(
    target: Target, mover: Mover, state: LaneArray, weights: LaneArray, stream: Stream
) -> tuple[Trajectory, int]:
    """Climb until the density stops rising, then settle. Returns the plan and the evaluations."""
    size = len(mover.momentum)
    plan = Trajectory(_FIRST_STEP_SIZE, 2, 1.0, False)
    step_size = _FIRST_STEP_SIZE
    width = 1.0
    best, steady_for = -math.inf, 0
    settling = _LEAST_SETTLING
    evaluations = 0
    for iteration in range(_MOST_WARM_UP):
        climbing = steady_for < _CLIMB_ENDS
        if climbing or steady_for == settling // 2:
            _recall_stragglers(state, size, stream)
            evaluations += _fold_chains(target, state, weights)
        memory = min(iteration * 0.5, max(0.5, 1 - 1 / (steady_for + 1)))
        informed = learn_metric(mover, state[ON_LIKELIHOOD : ON_LIKELIHOOD + 1], 1.0, memory)
        if climbing:
            settling = _LEAST_SETTLING + int(informed / 4)

        width += 0.4 * (_widest(mover, state) - width)
        most_steps = _MOST_CLIMBING_STEPS if climbing else _MOST_STEPS
        steps = min(int(_DURATION * width / step_size) + 1, most_steps)
        plan = Trajectory(step_size, steps, 1.0, steady_for == 0)
        accepted = hamiltonian_move(target, mover, state, plan, stream)
        evaluations += steps + special_moves(target, mover, state, 1.0, stream)
        gain = 1.5 if steady_for <= _CLIMB_ENDS else 0.8
        step_size *= math.exp(gain * (accepted - ACCEPTANCE))

        height = total(log_posterior(state, 1.0)) / WIDTH
        steady_for += 1
        if height > best + _RISE + _RISE_SD * math.sqrt(size):
            best, steady_for = height, 0
        if steady_for >= settling:
            break
    return Trajectory(step_size, plan.steps, 1.0, False), evaluations


@kernel
def _effective_draws(points: LaneArray) -> float:
    """For the worst coordinate: each chain is worth its variance over that of the chains' means."""
    blocks = len(points)
    worth = float(blocks)
    for row in range(points.shape[1] - 2):
        origin = total(points[0, row]) / WIDTH
        first = second = spread(0)
        for block in range(blocks):
            offset = points[block, row] - origin
            first += offset * (1 / blocks)
            second += offset * offset * (1 / blocks)
        mean = total(first) / WIDTH
        between = (total(first * first) - WIDTH * mean * mean) / (WIDTH - 1)
        worth = min(worth, (total(second) / WIDTH - mean * mean) / (between + 1e-300))
    return WIDTH * worth


@routine
def sample_by_chains(
    target: Target, effective_draws: float, stream: Stream
) -> tuple[Particles, Estimate]:
    size = len(target.geometry.centre)
    fewest = 2 * int(effective_draws / WIDTH)
    most = 8 * fewest + 2 * size
    particles = new_particles(most, size)
    logs = new_lanes(2, most)
    particles.weights.fill(1)
    points, weights = as_lanes(particles.values), as_lanes(particles.weights)
    proposals = new_proposals(target.geometry, 2, _FIRST_WIDTH)
    mover = new_mover(target.geometry)
    state = as_lanes(new_zeros(STATE_ROWS, (size + 2) * WIDTH))
    draw_point(target, proposals, 0, 0, stream, state[POINT])
    evaluate(target, state)
    plan, evaluations = _warm_up(target, mover, state, weights, stream)

    blocks = 0
    ess = 0.0
    while blocks < most and ess < effective_draws:
        for _ in range(min(max(blocks // 8, fewest - blocks, 1), most - blocks)):
            hamiltonian_move(target, mover, state, plan, stream)
            evaluations += plan.steps + special_moves(target, mover, state, 1.0, stream)
            _record(target, state, points[blocks])
            logs[0, blocks] = state[VALUES, LOG_LIKELIHOOD]
            blocks += 1
        density.fold(target, points[:blocks], weights)
        ess = _effective_draws(points[:blocks])

    drawn = Particles(particles.values[:blocks], particles.weights[: blocks * WIDTH])
    of_chains, of_fresh = logs[0][:blocks], logs[1][: 2 * max(blocks // 4, 2)]
    weigh_both(target, mover, drawn, proposals, ess, stream, of_chains, of_fresh)
    log_evidence, error = bridge(of_chains, of_fresh, ess / (blocks * WIDTH))
    return drawn, Estimate(log_evidence, error, ess, float((evaluations + len(of_fresh)) * WIDTH))
