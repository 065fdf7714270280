"""Sequential Monte Carlo from the prior to the posterior, for a density with several modes.

The likelihood's power rises from 0 to 1. At each power the particles are reweighted, resampled and
moved, so that every mode keeps its share. They live on islands that resample apart, whose
disagreement measures the error. Runs with ever larger islands follow until it is small.
"""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.samplers import density
from fastvb.kernels.samplers.density import Estimate, Target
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
    new_mover,
    special_moves,
)
from fastvb.kernels.samplers.particles import (
    Particles,
    copy_picked,
    effective_draws_of_batches,
    new_particles,
    pick,
    weigh,
)
from fastvb.kernels.simd.aliases import Floats, Integers, LaneArray, Singles, Stream
from fastvb.kernels.simd.compiling import kernel, routine
from fastvb.kernels.simd.lanes import WIDTH, as_lanes, spread
from fastvb.kernels.simd.scratch import new_floats, new_lanes, new_zeros

ISLANDS = 8
_KEPT_SHARE = 0.6  # of the particles, that stay effective from one power to the next
_BISECTIONS = 20
_STEPS = 2  # of a trajectory
_DIMENSIONS_A_SWEEP, _MOST_SWEEPS = 6, 3  # a sweep is a trajectory, then the special moves
_MOST_POWERS = 200
_MOST_RUNS = 5  # each with twice the particles of the last
_ERROR_IN_DRAWS = 2.0  # the goal for the evidence's error, times √(the goal for effective draws)


class Islands(NamedTuple):
    values: (
        Singles  # (blocks, STATE_ROWS × (D + 2) × WIDTH): `markov_moves` states, island by island
    )
    spare: Singles  # likewise
    weights: Singles  # (blocks × WIDTH)
    picks: Integers  # (an island's particles)
    log_evidences: Floats  # (ISLANDS)


@routine
def _new_islands(island_blocks: int, size: int) -> Islands:
    blocks = ISLANDS * island_blocks
    columns = STATE_ROWS * (size + 2) * WIDTH
    return Islands(
        new_zeros(blocks, columns),
        new_floats(blocks, columns),
        new_floats(1, blocks * WIDTH)[0],
        np.empty(island_blocks * WIDTH, np.int64),
        np.zeros(ISLANDS),
    )


@kernel
def _next_rise(log_likelihoods: LaneArray, most: float, weights: LaneArray) -> float:
    """The rise in the power, up to `most`, that keeps _KEPT_SHARE of the particles effective."""
    wanted = _KEPT_SHARE * len(weights) * WIDTH
    if weigh(log_likelihoods, most, weights)[0] >= wanted:
        return most
    low, high = 1e-8, most
    for _ in range(_BISECTIONS):
        middle = math.sqrt(low * high)
        if weigh(log_likelihoods, middle, weights)[0] >= wanted:
            low = middle
        else:
            high = middle
    return low


@kernel
def _resample_islands(
    population: Islands, log_likelihoods: LaneArray, rise: float, stream: Stream
) -> None:
    blocks = len(population.values) // ISLANDS
    weights = population.weights[: blocks * WIDTH]
    for island in range(ISLANDS):
        own = slice(island * blocks, (island + 1) * blocks)
        log_sum_of_weights = weigh(log_likelihoods[own], rise, as_lanes(weights))[1]
        population.log_evidences[island] += log_sum_of_weights - math.log(len(weights))
        pick(weights, stream, population.picks)
        copy_picked(population.values[own], population.picks, population.spare[own])
    values = as_lanes(population.values)
    spare = as_lanes(population.spare)
    for block in range(len(values)):
        for row in range(values.shape[1]):
            values[block, row] = spare[block, row]


@routine
def _temper(target: Target, mover: Mover, population: Islands, stream: Stream) -> float:
    """Take fresh particles from the prior to the posterior. Returns the evaluations made."""
    size = len(target.geometry.centre)
    blocks = len(population.values)
    states = as_lanes(population.values.reshape(blocks, STATE_ROWS, (size + 2) * WIDTH))
    for block in range(blocks):
        density.draw_prior(target, stream, states[block, POINT])
        evaluate(target, states[block])
    log_likelihoods = new_lanes(1, blocks)[0]
    power = 0.0
    step_size = 0.8
    evaluations = blocks
    for number in range(_MOST_POWERS):
        for block in range(blocks):
            log_likelihoods[block] = states[block, VALUES, LOG_LIKELIHOOD]
        rise = 1 - power
        if number + 1 < _MOST_POWERS:
            rise = _next_rise(log_likelihoods, rise, as_lanes(population.weights))
        is_last = rise == 1 - power
        power += rise
        _resample_islands(population, log_likelihoods, rise, stream)
        learn_metric(mover, states[:, ON_LIKELIHOOD], power, 0.0)
        for _ in range(min(1 + size // _DIMENSIONS_A_SWEEP, _MOST_SWEEPS)):
            for block in range(blocks):
                plan = Trajectory(step_size, _STEPS, power, False)
                accepted = hamiltonian_move(target, mover, states[block], plan, stream)
                step_size *= math.exp((accepted - ACCEPTANCE) * 2 / blocks)
                evaluations += _STEPS + special_moves(target, mover, states[block], power, stream)
        if is_last:
            break
    return float(evaluations * WIDTH)


@kernel
def _combine(log_evidences: Floats, island_blocks: int, weights: LaneArray) -> tuple[float, float]:
    """Weigh each island by its evidence. Returns the log of their mean, and its error.

    The islands of later runs are larger, and count for more.
    """
    top = -math.inf
    for island in range(len(log_evidences)):
        top = max(top, log_evidences[island])
    block = 0
    mean = 0.0
    for island in range(len(log_evidences)):
        for _ in range(island_blocks << island // ISLANDS):
            weights[block] = spread(math.exp(log_evidences[island] - top))
            mean += math.exp(log_evidences[island] - top) / len(weights)
            block += 1
    variance = 0.0
    for island in range(len(log_evidences)):
        share = (island_blocks << island // ISLANDS) / len(weights)
        variance += (share * (math.exp(log_evidences[island] - top) / mean - 1)) ** 2
    return top + math.log(mean), math.sqrt(variance * len(log_evidences) / (len(log_evidences) - 1))


@routine
def sample_by_tempering(
    target: Target, effective_draws: float, stream: Stream
) -> tuple[Particles, Estimate]:
    size = len(target.geometry.centre)
    mover = new_mover(target.geometry)
    island_blocks = max(int(effective_draws / (4 * WIDTH)), 1)
    particles = new_particles(ISLANDS * island_blocks * ((1 << _MOST_RUNS) - 1), size)
    points, weights = as_lanes(particles.values), as_lanes(particles.weights)
    log_evidences = np.empty(ISLANDS * _MOST_RUNS)
    ends = np.empty(ISLANDS * _MOST_RUNS, np.int64)
    blocks = 0
    evaluations = 0.0
    # Each preview beyond the first stands for four times the data, and so two runs' cost.
    for run in range(max(_MOST_RUNS - 2 * max(target.geometry.previews - 1, 0), 1)):
        population = _new_islands(island_blocks << run, size)
        evaluations += _temper(target, mover, population, stream)
        for island in range(ISLANDS):
            log_evidences[run * ISLANDS + island] = population.log_evidences[island]
            ends[run * ISLANDS + island] = blocks + (island + 1) * (island_blocks << run)
        for state in as_lanes(population.values):
            for row in range(size + 2):
                points[blocks, row] = state[row]
            blocks += 1
        islands = (run + 1) * ISLANDS
        log_evidence, error = _combine(log_evidences[:islands], island_blocks, weights[:blocks])
        for _ in range(2):  # the first axis is too rough to fold about once
            density.fold(target, points[:blocks], weights)
        ess = effective_draws_of_batches(points[:blocks], weights, ends[:islands])
        if error * math.sqrt(effective_draws) <= _ERROR_IN_DRAWS and ess >= effective_draws:
            break

    # Few islands know their variance only roughly, and a run stops when it comes out low.
    error *= math.sqrt((islands - 1) / (islands - 3))
    drawn = Particles(particles.values[:blocks], particles.weights[: blocks * WIDTH])
    return drawn, Estimate(log_evidence, error, ess, evaluations)
