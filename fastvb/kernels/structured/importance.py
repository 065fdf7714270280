"""Adaptive importance sampling of the parameters: the quick route, for up to a dozen or so."""

import math

import numpy as np

from fastvb.kernels import streams
from fastvb.kernels.compiling import routine
from fastvb.kernels.lanes import WIDTH, as_lanes, spread
from fastvb.kernels.layout import (
    EFFECTIVE_DRAWS,
    ITERATIONS,
    LOG_EVIDENCE,
    LOG_EVIDENCE_ERROR,
    Options,
    Priors,
    Sequences,
    new_lanes,
)
from fastvb.kernels.structured.group import open_group
from fastvb.kernels.structured.pool import Sample, align, new_pool, resample, weigh
from fastvb.kernels.structured.proposal import new_proposal, refit, weighted_draw
from fastvb.kernels.structured.space import new_space

_PATIENCE = 30  # draws for each effective one wanted; beyond this the chains are cheaper


@routine
def sample_by_importance(
    index: int, data: Sequences, priors: Priors, options: Options, out: Sample
) -> None:
    """Draw in rounds, refitting the proposal after each, until enough draws are effective.

    While too few are effective to refit from, the weights are tempered. Earlier rounds are dropped
    whenever the latest is better alone.
    """
    group, prior, target = open_group(index, data, priors)
    stream = streams.open_stream(data.seed, data.first + index, streams.FITTING)
    space, wanted = new_space(prior), options.effective_draws
    floor, capacity = 2.5 * len(space.free) + 6, int(_PATIENCE * max(wanted, 150.0)) // WIDTH
    pool, proposal = new_pool(capacity, len(prior), target), new_proposal(space)
    log_weights, weights = new_lanes(1, capacity)[0], as_lanes(pool.weights)
    usual = max(int(floor * 5 / WIDTH + 0.5), 2)
    start, stop, blocks, effective, log_sum = np.int64(0), np.int64(0), usual, 0.0, 0.0
    while stop + blocks <= capacity:
        latest, stop = stop, stop + blocks
        for block in range(latest, stop):
            point = as_lanes(pool.values)[block]
            log_weights[block] = weighted_draw(group, space, proposal, stream, point)
        alone = weigh(log_weights[latest:stop], 1.0, weights[latest:stop])[0]
        if effective < floor or weigh(log_weights[start:stop], 1.0, weights[start:stop])[0] < alone:
            start = latest
        effective, log_sum = weigh(log_weights[start:stop], 1.0, weights[start:stop])
        if effective >= wanted or effective == 0:
            break
        size, power = effective, 1.0
        while size < floor and power > 1e-7:
            power *= 0.75
            size = weigh(log_weights[start:stop], power, weights[start:stop])[0]
        for _ in range(1 + (power < 1)):
            align(space, pool, start, stop, proposal.scratch[0])
        refit(space, proposal, pool, start, stop, len(space.free) / (len(space.free) + 2 * size))
        needed = (wanted - effective) * blocks / alone + 1
        blocks = usual if power < 1 else int(min(needed, max(usual, (stop - start) // 2)))
    count = (stop - start) * WIDTH
    out.scores[LOG_EVIDENCE, index] = log_sum - math.log(count)
    out.scores[LOG_EVIDENCE_ERROR, index] = math.sqrt(max(1 / effective - 1 / count, 0.0))
    out.scores[EFFECTIVE_DRAWS, index], out.scores[ITERATIONS, index] = effective, stop * WIDTH
    for block in range(start):
        weights[block] = spread(0)
    resample(space, pool, stop, target, stream, out.thetas[index])
