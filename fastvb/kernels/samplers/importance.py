"""Adaptive multiple importance sampling (Cornuet and others): quick for up to about 20 dimensions.

Draws come in rounds, and the proposal is refitted after each. Every draw is weighted against the
mixture of all the rounds' proposals, so none is wasted and none keeps a huge weight.

Those weights would bias the evidence low, since later proposals were fitted to the draws. It uses
each draw's weight against its own proposal, with each round's share settled before it is drawn.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastvb.kernels.samplers import density
from fastvb.kernels.samplers.density import IMPOSSIBLE, Estimate, Target
from fastvb.kernels.samplers.particles import Particles, new_particles, weigh
from fastvb.kernels.samplers.proposal import (
    Proposals,
    copy_version,
    draw_point,
    log_density,
    new_proposals,
    refit,
    take_point,
)
from fastvb.kernels.simd.aliases import Floats, LaneArray, Stream
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.elementary import log_sum
from fastvb.kernels.simd.lanes import WIDTH, as_lanes, spread, total
from fastvb.kernels.simd.scratch import new_lanes

_PATIENCE = 75  # draws for each effective one wanted; beyond this, chains are cheaper
_LEAST_PATIENT_GOAL = 150.0  # effective draws; a lower goal does not make a hard target easier
_MOST_ROUNDS = 40
_DIMENSIONS_A_GOAL = 7  # a proposal with more terms flatters the draws that it was fitted to
_PREVIEW_GOAL = 2.5  # times the fewest effective draws to refit from
_COOLING, _LEAST_POWER = 0.75, 1e-7  # of weights that are too uneven to refit from
_DRAWS_A_DIMENSION = 1.5  # effective ones, at which old and new scales count alike


class Rounds(NamedTuple):
    particles: Particles
    proposals: Proposals
    log_sizes: Floats  # (rounds): of the draws in each
    log_joint: LaneArray  # (blocks), as are the rest
    log_mixture: LaneArray  # of the proposals, each times its draws
    log_weights: LaneArray  # against the mixture
    log_own_weights: LaneArray  # against a draw's own proposal, times its round's share
    shares: Floats  # each block's


@equation
def _fewest_to_refit(target: Target) -> float:
    return 2.0 * len(target.geometry.centre) + 6


@kernel
def _draw_round(
    target: Target,
    rounds: Rounds,
    number: int,
    blocks: Any,
    preview: int,
    share: float,
    stream: Stream,
) -> None:
    """Draw the range of `blocks` from proposal `number`, and reweigh all the earlier ones."""
    points = as_lanes(rounds.particles.values)
    proposals = rounds.proposals
    start, stop = blocks
    rounds.log_sizes[number] = math.log((stop - start) * WIDTH)
    for block in range(stop):
        point = points[block]
        is_new = block >= start
        if is_new:
            draw_point(target, proposals, number, block, stream, point)
            log_prior = density.log_prior_over_side(target, point)
            rounds.log_joint[block] = log_prior + density.log_likelihood(target, point, preview)
            rounds.log_mixture[block] = spread(IMPOSSIBLE)
            rounds.shares[block] = share
        take_point(target, proposals, point)
        joint = rounds.log_joint[block]
        mixture = rounds.log_mixture[block]
        for version in range(0 if is_new else number, number + 1):
            own = log_density(proposals, version)
            mixture = log_sum(mixture, own + rounds.log_sizes[version])
            if is_new:
                rounds.log_own_weights[block] = max(joint - own + math.log(share), IMPOSSIBLE)
        rounds.log_mixture[block] = mixture
        rounds.log_weights[block] = max(joint - mixture, IMPOSSIBLE)


@kernel
def _adapt(target: Target, rounds: Rounds, number: int, blocks: int, ess: float) -> None:
    """Fit proposal `number`. While too few draws are effective, their weights are tempered."""
    points = as_lanes(rounds.particles.values)[:blocks]
    weights = as_lanes(rounds.particles.weights)[:blocks]
    power = 1.0
    while ess < _fewest_to_refit(target) and power > _LEAST_POWER:
        power *= _COOLING
        ess = weigh(rounds.log_weights[:blocks], power, weights)[0]
    for _ in range(2 if power < 1 else 1):  # an early axis is too rough to fold about once
        density.fold(target, points, weights)
    size = len(target.geometry.centre)
    refit(rounds.proposals, number, points, weights, size / (size + _DRAWS_A_DIMENSION * ess))


@kernel
def _run_rounds(
    target: Target, rounds: Rounds, preview: int, target_ess: float, stream: Stream
) -> tuple[int, float]:
    """Returns the blocks drawn, and their effective sample size.

    The first proposal is overwritten with the last.
    """
    weights = as_lanes(rounds.particles.weights)
    fewest = _fewest_to_refit(target)
    usual_blocks = max(int(4 * fewest / WIDTH + 0.5), 2)
    next_blocks = usual_blocks
    drawn = 0
    ess = 0.0
    for number in range(_MOST_ROUNDS - 1):
        share = min(ess, 3 * fewest) ** 2 + 1e-4  # a proposal is as good as the draws behind it
        _draw_round(target, rounds, number, (drawn, drawn + next_blocks), preview, share, stream)
        drawn += next_blocks
        last_ess = ess
        ess = weigh(rounds.log_weights[:drawn], 1.0, weights)[0]
        if ess == 0:
            break
        finished = ess >= target_ess or drawn == len(weights) or number + 2 == _MOST_ROUNDS
        if finished and not preview:
            break
        _adapt(target, rounds, number + 1, drawn, ess)
        if finished:
            copy_version(rounds.proposals, number + 1, 0)
            break
        needed = (target_ess - ess) * next_blocks / max(ess - last_ess, 1.0) + 1
        next_blocks = int(min(needed, max(usual_blocks, drawn / 6), len(weights) - drawn))
    return drawn, ess


@kernel
def _evidence(rounds: Rounds, blocks: int, weights: LaneArray) -> tuple[float, float]:
    """Its log, and the error of that from the blocks' disagreement, since their draws are even."""
    log_total = weigh(rounds.log_own_weights[:blocks], 1.0, weights)[1]
    summed = shares = squared_shares = 0.0
    for block in range(blocks):
        summed += total(weights[block])
        shares += rounds.shares[block]
        squared_shares += rounds.shares[block] * rounds.shares[block]
    variance = 0.0
    for block in range(blocks):
        variance += (total(weights[block]) / summed - rounds.shares[block] / shares) ** 2
    variance /= 1 - squared_shares / (shares * shares)
    return log_total - math.log(shares * WIDTH), math.sqrt(variance)


@routine
def sample_by_importance(
    target: Target, effective_draws: float, stream: Stream
) -> tuple[Particles, Estimate]:
    """The proposal is first fitted, cheaply, to ever longer previews of the data."""
    size = len(target.geometry.centre)
    flattery = max(1.0, size / _DIMENSIONS_A_GOAL)
    target_ess = effective_draws * flattery
    capacity = int(_PATIENCE * max(target_ess, _LEAST_PATIENT_GOAL)) // WIDTH
    particles = new_particles(capacity, size)
    logs = new_lanes(4, capacity)
    proposals = new_proposals(target.geometry, _MOST_ROUNDS, 1.0)
    rounds = Rounds(
        particles,
        proposals,
        np.empty(_MOST_ROUNDS),
        logs[0],
        logs[1],
        logs[2],
        logs[3],
        np.empty(capacity),
    )
    evaluations = 0.0
    for preview in range(target.geometry.previews, -1, -1):
        goal = _PREVIEW_GOAL * _fewest_to_refit(target) if preview else target_ess
        blocks, ess = _run_rounds(target, rounds, preview, goal, stream)
        evaluations += blocks * WIDTH / (1 << 2 * preview)

    log_evidence, error = _evidence(rounds, blocks, new_lanes(1, blocks)[0])
    drawn = Particles(particles.values[:blocks], particles.weights[: blocks * WIDTH])
    return drawn, Estimate(log_evidence, error, ess / flattery, evaluations)
