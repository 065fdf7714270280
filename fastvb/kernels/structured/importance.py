"""Adaptive importance sampling of the parameters: the quick route, for up to about twenty."""

import math

import numpy as np

from fastvb.kernels import streams
from fastvb.kernels.compiling import equation, kernel, routine
from fastvb.kernels.elementary import log_sum
from fastvb.kernels.lanes import WIDTH, Array, as_lanes, spread
from fastvb.kernels.layout import (
    EFFECTIVE_DRAWS,
    ITERATIONS,
    LOG_EVIDENCE,
    LOG_EVIDENCE_ERROR,
    Options,
    Priors,
    Sequences,
)
from fastvb.kernels.scratch import new_lanes
from fastvb.kernels.structured.group import Group, log_likelihood, open_group
from fastvb.kernels.structured.pool import (
    IMPOSSIBLE,
    Pool,
    Sample,
    align,
    new_pool,
    resample,
    weigh,
)
from fastvb.kernels.structured.proposal import Proposals, draw, log_density, new_proposals, refit
from fastvb.kernels.structured.space import Space, new_space, to_theta

_PATIENCE = 75  # draws for each effective one wanted; beyond this the chains are cheaper
_MOST_ROUNDS = 40
_SHORTEST_PREVIEW = 40  # trials
_JOINT, _MIXTURE, _WEIGHT, _PLAIN, _THETA = range(5)  # rows of scratch; all but the last are logs


@equation
def _fewest_to_refit(space: Space) -> float:
    return 2.0 * len(space.free) + 6


@kernel
def _run_rounds(
    group: Group,
    trials: int,
    space: Space,
    proposals: Proposals,
    pool: Pool,
    wanted: float,
    stream: Array,
    logs: Array,
    sizes: Array,
) -> tuple[int, float, float]:
    """Draw in rounds, refitting the proposal after each, until `wanted` draws are effective.

    Every draw is weighted against the mixture of all the rounds' proposals (Cornuet and others'
    adaptive multiple importance sampling), so none is wasted and none keeps a huge weight. While
    too few are effective to refit from, the weights are tempered. Only the first `trials` count.

    Those weights would bias the evidence low, since later proposals were fitted to the draws. It
    needs the plain weights, with each round's share settled before the round is drawn.

    Returns the blocks drawn, their effective size and the sum of those shares. The first proposal
    is overwritten with the last.
    """
    points, weights, size = as_lanes(pool.values), as_lanes(pool.weights), len(space.free)
    joint, mixture, log_weights, theta = logs[_JOINT], logs[_MIXTURE], logs[_WEIGHT], logs[_THETA]
    theta, floor = theta[: len(space.prior)], _fewest_to_refit(space)
    usual = max(int(floor * 4 / WIDTH + 0.5), 2)
    stop, blocks, effective, shares, turn = 0, usual, 0.0, 0.0, 0
    while blocks > 0:
        start, stop, sizes[turn] = stop, stop + blocks, math.log(blocks * WIDTH)
        share = min(effective, 3 * floor) ** 2 + 1e-4
        shares += share * blocks * WIDTH
        for block in range(stop):
            if block >= start:
                joint[block] = draw(space, proposals, turn, stream, points[block])
                to_theta(space, points[block], theta)
                joint[block] += log_likelihood(theta, group, trials)
                mixture[block] = spread(IMPOSSIBLE)
            for other in range(turn if block < start else 0, turn + 1):
                density = log_density(space, proposals, other, points[block])
                mixture[block] = log_sum(mixture[block], density + sizes[other])
                if block >= start:
                    logs[_PLAIN, block] = max(joint[block] - density + math.log(share), IMPOSSIBLE)
            log_weights[block] = max(joint[block] - mixture[block], IMPOSSIBLE)
        before, effective = effective, weigh(log_weights[:stop], 1.0, weights)[0]
        if effective == 0:
            break
        needed = (wanted - effective) * blocks / max(effective - before, 1.0) + 1
        blocks = int(min(needed, max(usual, stop / 6), len(weights) - stop))
        blocks *= effective < wanted and turn + 2 < len(sizes)
        usable, power, turn = effective, 1.0, turn + 1
        while blocks and usable < floor and power > 1e-7:
            power *= 0.75
            usable = weigh(log_weights[:stop], power, weights)[0]
        for _ in range(1 + (power < 1)):
            align(space, pool, stop, theta)
        refit(proposals, turn, points, weights[:stop], size / (size + 1.5 * usable))
    for i in range(len(proposals.rows) + 1):
        proposals.centres[0, i] = proposals.centres[turn, i]
        for j in range(i + 1 if i < len(proposals.rows) else 0):
            proposals.factors[0, i, j] = proposals.factors[turn, i, j]
    return stop, effective, shares


@routine
def sample_by_importance(
    index: int, data: Sequences, priors: Priors, options: Options, out: Sample
) -> None:
    """Sample one group, first fitting the proposal cheaply to ever longer previews of its data."""
    group, prior, target = open_group(index, data, priors)
    stream = streams.open_stream(data.seed, data.first + index, streams.FITTING)
    space = new_space(prior, data.extras, True)
    # A proposal with many terms flatters the draws that it was fitted to.
    wanted = options.effective_draws * max(1.0, len(space.free) / 7)
    capacity = int(_PATIENCE * max(wanted, 150.0)) // WIDTH
    pool, logs = new_pool(capacity, len(prior), target), new_lanes(5, capacity)
    proposals, sizes = new_proposals(space, _MOST_ROUNDS, 1.0), np.empty(_MOST_ROUNDS)
    trials, previews, work = group.offsets[-1] - group.offsets[0], 0, 0.0
    while trials >> (2 * previews + 2) >= _SHORTEST_PREVIEW:
        previews += 1
    for stage in range(previews, -1, -1):
        goal = 2.5 * _fewest_to_refit(space) if stage else wanted
        blocks, effective, shares = _run_rounds(
            group, trials >> 2 * stage, space, proposals, pool, goal, stream, logs, sizes
        )
        work += blocks * WIDTH / (1 << 2 * stage)
    plain_size, log_total = weigh(logs[_PLAIN][:blocks], 1.0, logs[_MIXTURE])
    out.scores[LOG_EVIDENCE, index] = log_total - math.log(shares)
    out.scores[LOG_EVIDENCE_ERROR, index] = math.sqrt(
        max(1 / plain_size - 1 / (blocks * WIDTH), 0.0)
    )
    out.scores[EFFECTIVE_DRAWS, index], out.scores[ITERATIONS, index] = effective, work
    resample(space, pool, blocks, target, stream, out.thetas[index])
