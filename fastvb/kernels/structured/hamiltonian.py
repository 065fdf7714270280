"""Runs the chains: warm-up, sampling until enough draws are effective, and the evidence."""

import math

from fastvb.kernels import streams
from fastvb.kernels.algebra import solve
from fastvb.kernels.compiling import kernel, routine
from fastvb.kernels.elementary import exp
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
    new_lanes,
)
from fastvb.kernels.structured import proposal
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
)
from fastvb.kernels.structured.group import Group, log_likelihood, open_group
from fastvb.kernels.structured.pool import IMPOSSIBLE, Pool, Sample, align, new_pool, resample
from fastvb.kernels.structured.space import Space, new_space, to_theta

_ACCEPTANCE = 0.75
_MOST_LEAPS = 24
_MOST_WARM_UP = 150


@kernel
def _record(space: Space, chains: Chains, pool: Pool, block: int) -> None:
    point = as_lanes(pool.values)[block]
    for row in range(len(point)):
        point[row] = chains.now[POINT, row]
    point[INITIAL], as_lanes(pool.weights)[block] = proposal.bend(space, point), spread(1)


@kernel
def _widest(space: Space, chains: Chains) -> float:
    """The chains' greatest spread in any parameter, in units of the metric's."""
    widest, column = 1.0, chains.metric[2, 0]
    for i in range(len(space.free)):
        for j in range(len(column)):
            column[j] = i == j
        solve(chains.metric[0], column, len(column))
        row = space.free[i]
        widest = max(
            widest, mean_and_sd(chains.now[POINT][row : row + 1])[1] / math.sqrt(column[i])
        )
    return widest


@kernel
def _warm_up(
    group: Group, space: Space, chains: Chains, pool: Pool, stream: Array
) -> tuple[float, int, int]:
    """Climb until the density stops rising, then settle. Returns the step, leaps and work done."""
    size = len(space.free)
    step, reach, best, calm, work, leaps = 0.5, 1.0, -math.inf, 0, 0, 2
    settling = 6 + size // 8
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
        learn_metric(space, chains, min(iteration * 0.5, max(0.5, 1 - 1 / (calm + 1))))
        reach += 0.4 * (_widest(space, chains) - reach)
        leaps = min(int(1.1 * reach / step) + 1, _MOST_LEAPS if calm > 2 else 6)
        accepted = advance(group, space, chains, stream, step, leaps, calm == 0)
        try_mirror(group, space, chains, stream, iteration)
        step *= math.exp((accepted - _ACCEPTANCE) * (1.5 if calm < 4 else 0.8))
        density, work = total(chains.now[POSTERIOR, -1]) / WIDTH, work + leaps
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


@kernel
def _bridge(posterior: Array, proposed: Array, share_effective: float) -> tuple[float, float]:
    """Meng and Wong's bridge estimate of the log evidence, and its error, from log weights."""
    estimate = mean_and_sd(posterior)[0]
    relative = 0.0
    for _ in range(50):
        above, below, above_square, below_square = spread(0), spread(0), spread(0), spread(0)
        for block in range(len(posterior)):
            up, down = (
                1 / (1 + exp(estimate - proposed[block])),
                1 / (1 + exp(posterior[block] - estimate)),
            )
            above, above_square = above + up, above_square + up * up
            below, below_square = below + down, below_square + down * down
        up, down, count = total(above), total(below), len(posterior) * WIDTH
        relative = total(above_square) / (up * up) - 1 / count
        relative += (total(below_square) / (down * down) - 1 / count) / share_effective
        estimate += math.log(up / down) * 0.7
    return estimate, math.sqrt(max(relative, 0.0))


@routine
def sample_by_chains(
    index: int, data: Sequences, priors: Priors, options: Options, out: Sample
) -> None:
    group, prior, target = open_group(index, data, priors)
    stream = streams.open_stream(data.seed, data.first + index, streams.CHAINING)
    space, wanted = new_space(prior, data.extras), options.effective_draws
    fewest = 2 * (int(wanted / WIDTH) + len(space.free) // 8)
    pool, proposals = (
        new_pool(8 * fewest, len(prior), target),
        proposal.new_proposals(space, 2, 0.5),
    )
    chains, logs = new_chains(space), new_lanes(2, 8 * fewest)

    proposal.draw(space, proposals, 0, stream, chains.now[POINT])
    evaluate(group, space, chains.now, chains.scratch)
    step, leaps, work = _warm_up(group, space, chains, pool, stream)

    blocks, effective = 0, 0.0
    while blocks < 8 * fewest and effective < wanted:
        for _ in range(max(fewest // 2, fewest - blocks)):
            advance(group, space, chains, stream, step, leaps, False)
            try_mirror(group, space, chains, stream, blocks)
            _record(space, chains, pool, blocks)
            logs[0, blocks], blocks, work = chains.now[LIKELIHOOD, -1], blocks + 1, work + leaps
        align(space, pool, blocks, chains.scratch[0])
        effective = _effective_draws(space, pool, blocks)

    # The proposal is fitted to one half and bridged to the other, or it would flatter itself.
    half = blocks // 2
    points, weights, fitted = as_lanes(pool.values), as_lanes(pool.weights), 1
    proposal.refit(proposals, fitted, points, weights[:half], 0.0)
    point, theta = chains.trial[POINT], chains.scratch[0][:-1]
    for block in range(half, blocks):
        logs[0, block] += proposal.folded_prior(space, proposals, points[block], stream[:0])
        logs[0, block] -= proposal.log_density(space, proposals, fitted, points[block])
        ratio = proposal.draw(space, proposals, fitted, stream, point)
        ratio -= proposal.log_density(space, proposals, fitted, point)
        to_theta(space, point, theta)
        logs[1, block] = max(
            ratio + log_likelihood(theta, group, group.offsets[-1] - group.offsets[0]), IMPOSSIBLE
        )
    evidence, error = _bridge(
        logs[0][half:blocks], logs[1][half:blocks], effective / (blocks * WIDTH)
    )
    out.scores[LOG_EVIDENCE, index], out.scores[LOG_EVIDENCE_ERROR, index] = evidence, error
    out.scores[EFFECTIVE_DRAWS, index] = effective
    out.scores[ITERATIONS, index] += (work + blocks - half) * WIDTH
    resample(space, pool, blocks, target, stream, out.thetas[index])
