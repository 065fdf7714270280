"""Runs the chains: warm-up, sampling until enough draws are effective, and the evidence."""

import math

from fastvb.kernels import streams
from fastvb.kernels.compiling import kernel, routine
from fastvb.kernels.intervals import mean_and_sd
from fastvb.kernels.lanes import WIDTH, Array, as_lanes, spread, total
from fastvb.kernels.layout import (
    EFFECTIVE_DRAWS,
    INITIAL,
    ITERATIONS,
    LOG_EVIDENCE,
    LOG_EVIDENCE_ERROR,
    Options,
    Priors,
    Sequences,
)
from fastvb.kernels.scratch import new_lanes
from fastvb.kernels.structured import proposal
from fastvb.kernels.structured.bridging import bridge, weigh_both
from fastvb.kernels.structured.chains import (
    LIKELIHOOD,
    POINT,
    POSTERIOR,
    Chains,
    advance,
    evaluate,
    learn_metric,
    new_chains,
    recall_stragglers,
    try_mirror,
    try_scale,
)
from fastvb.kernels.structured.group import Group, open_group
from fastvb.kernels.structured.pool import Pool, Sample, align, new_pool, resample
from fastvb.kernels.structured.proposal import Proposals
from fastvb.kernels.structured.space import Space, new_space

_ACCEPTANCE = 0.7
_MOST_LEAPS = 24
_LEAST_SETTLING, _MOST_WARM_UP = 7, 150  # trajectories
_DURATION = 1.4  # of a trajectory, in the widest parameter's sd: nearly a quarter of an orbit


@kernel
def _record(space: Space, chains: Chains, pool: Pool, block: int) -> None:
    point = as_lanes(pool.values)[block]
    for row in range(len(point)):
        point[row] = chains.now[POINT, row]
    point[INITIAL], as_lanes(pool.weights)[block] = proposal.bend(space, point), spread(1)


@kernel
def _widest(space: Space, chains: Chains) -> float:
    """The chains' greatest spread in any parameter, in units of the metric's."""
    widest, factor, column = 1.0, chains.metric[0], chains.metric[2, 0]
    for i, row in enumerate(space.free):
        variance = 0.0  # the inverse metric's diagonal: the squares of a column of factor⁻¹
        for j in range(i, len(factor)):
            rest = 1.0 * (i == j)
            for k in range(i, j):
                rest -= factor[j, k] * column[k]
            column[j] = rest / factor[j, j]
            variance += column[j] * column[j]
        sd = mean_and_sd(chains.now[POINT][row : row + 1])[1]
        widest = max(widest, sd / math.sqrt(variance))
    return widest


@kernel
def _warm_up(
    group: Group, space: Space, proposals: Proposals, chains: Chains, pool: Pool, stream: Array
) -> tuple[float, int, int]:
    """Climb until the density stops rising, then settle. Returns the step, leaps and work done."""
    size = len(space.free)
    step, reach, best, calm, work, leaps = 0.5, 1.0, -math.inf, 0, 0, 2
    settling = _LEAST_SETTLING
    for iteration in range(_MOST_WARM_UP):
        if calm < 3 or calm == settling // 2:
            recall_stragglers(space, chains, stream)
            _record(space, chains, pool, 0)
            align(space, pool, 1, chains.scratch[0])
            point = as_lanes(pool.values)[0]
            if total(abs(point[-1] - chains.now[POINT, -1])) > 0:
                for row in range(len(point)):
                    chains.now[POINT, row] = point[row]
                evaluate(group, space, chains.now, chains.scratch)
                work += 1
        memory = min(iteration * 0.5, max(0.5, 1 - 1 / (calm + 1)))
        informed = learn_metric(space, chains, memory)
        settling = _LEAST_SETTLING + int(informed / 4) if calm < 3 else settling
        reach += 0.4 * (_widest(space, chains) - reach)
        leaps = min(int(_DURATION * reach / step) + 1, _MOST_LEAPS if calm > 2 else 6)
        accepted = advance(group, space, chains, stream, step, leaps, calm == 0)
        try_mirror(group, space, chains, stream, iteration)
        try_scale(group, space, proposals, chains, stream)
        step *= math.exp((accepted - _ACCEPTANCE) * (1.5 if calm < 4 else 0.8))
        density, work = (
            total(chains.now[POSTERIOR, -1]) / WIDTH,
            work + leaps + (proposals.slide > 0),
        )
        calm = 0 if density > best + 0.5 + 0.4 * math.sqrt(size) else calm + 1
        best = density if calm == 0 else best
        if calm >= settling:
            break
    return step, leaps, work


@kernel
def _effective_draws(space: Space, pool: Pool, blocks: int) -> float:
    """For the worst parameter: each chain is worth its variance over that of the chains' means."""
    points, ratio = as_lanes(pool.values), float(blocks)
    for row in space.free:
        origin, first, second = total(points[0, row]) / WIDTH, spread(0), spread(0)
        for block in range(blocks):
            offset = points[block, row] - origin
            first += offset * (1 / blocks)
            second += offset * offset * (1 / blocks)
        mean = total(first) / WIDTH
        between = (total(first * first) - WIDTH * mean * mean) / (WIDTH - 1)
        ratio = min(ratio, (total(second) / WIDTH - mean * mean) / (between + 1e-300))
    return WIDTH * ratio


@routine
def sample_by_chains(
    index: int, data: Sequences, priors: Priors, options: Options, out: Sample
) -> None:
    group, prior, target = open_group(index, data, priors)
    stream = streams.open_stream(data.seed, data.first + index, streams.CHAINING)
    space, wanted = new_space(prior, data.extras, False), options.effective_draws
    fewest = 2 * int(wanted / WIDTH)
    most = 8 * fewest + 2 * len(space.free)
    pool, proposals = new_pool(most, len(prior), target), proposal.new_proposals(space, 2, 0.5)
    chains, logs = new_chains(space), new_lanes(2, most)

    proposal.draw(space, proposals, 0, stream, chains.now[POINT])
    evaluate(group, space, chains.now, chains.scratch)
    step, leaps, work = _warm_up(group, space, proposals, chains, pool, stream)

    blocks, effective = 0, 0.0
    while blocks < most and effective < wanted:
        for _ in range(min(max(blocks // 8, fewest - blocks, 1), most - blocks)):
            advance(group, space, chains, stream, step, leaps, False)
            try_mirror(group, space, chains, stream, blocks)
            try_scale(group, space, proposals, chains, stream)
            _record(space, chains, pool, blocks)
            logs[0, blocks], blocks = chains.now[LIKELIHOOD, -1], blocks + 1
            work += leaps + (proposals.slide > 0)
        align(space, pool, blocks, chains.scratch[0])
        effective = _effective_draws(space, pool, blocks)
    resample(space, pool, blocks, target, stream, out.thetas[index])

    fresh = 2 * max(blocks // 4, 2)
    posterior, proposed = logs[0][:blocks], logs[1][:fresh]
    weigh_both(group, space, chains, pool, proposals, effective, stream, posterior, proposed)
    evidence, error = bridge(posterior, proposed, effective / (blocks * WIDTH))
    out.scores[LOG_EVIDENCE, index], out.scores[LOG_EVIDENCE_ERROR, index] = evidence, error
    out.scores[EFFECTIVE_DRAWS, index] = effective
    out.scores[ITERATIONS, index] += (work + fresh) * WIDTH
