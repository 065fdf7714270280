"""The log evidence from the chains' draws, by Meng and Wong's bridge sampling."""

import math

from fastvb.kernels.algebra import cholesky, solve
from fastvb.kernels.compiling import kernel
from fastvb.kernels.elementary import exp
from fastvb.kernels.intervals import mean_and_sd
from fastvb.kernels.lanes import WIDTH, Array, as_lanes, spread, total, where
from fastvb.kernels.structured import proposal
from fastvb.kernels.structured.chains import POINT, Chains
from fastvb.kernels.structured.group import Group, log_likelihood
from fastvb.kernels.structured.pool import IMPOSSIBLE, Pool
from fastvb.kernels.structured.proposal import Proposals
from fastvb.kernels.structured.space import Space, to_theta

_METRIC_WORTH = 10  # effective draws for each parameter, as a guess at their covariance
_FITTED = 1  # the round of the proposal; the one before holds that guess


@kernel
def _invert_metric(space: Space, chains: Chains, rows: Array, out: Array) -> None:
    """out = the Cholesky factor of the inverse metric, with the parameters in the order of `rows`.

    A row that is not a free parameter gets next to no spread.
    """
    free, column = space.free, chains.metric[2, 0]
    for i in range(len(rows)):
        for k in range(len(free)):
            column[k] = free[k] == rows[i]
        solve(chains.metric[0], column, len(free))
        for j in range(i + 1):
            out[i, j] = 1e-20 * (i == j)
            for k in range(len(free)):
                if free[k] == rows[j]:
                    out[i, j] += column[k]
    cholesky(out, len(rows))


@kernel
def weigh_both(
    group: Group,
    space: Space,
    chains: Chains,
    pool: Pool,
    proposals: Proposals,
    effective: float,
    stream: Array,
    posterior: Array,
    proposed: Array,
) -> None:
    """Turn `posterior` from log-likelihoods to log weights, and fill `proposed` from fresh draws.

    A proposal flatters the draws that it was fitted to, so each half of the chains is weighed
    against one fitted to the other half. This overwrites the pool's weights.
    """
    points, weights = as_lanes(pool.values), as_lanes(pool.weights)[: len(posterior)]
    point, theta, worth = (
        chains.trial[POINT],
        chains.scratch[0][:-1],
        _METRIC_WORTH * len(space.free),
    )
    _invert_metric(space, chains, proposals.rows, proposals.factors[_FITTED - 1])
    for side in range(2):
        for i in range(len(weights) * WIDTH):
            pool.weights[i] = i % 2 == side
        proposal.refit(proposals, _FITTED, points, weights, worth / (worth + effective))
        for block in range(len(posterior)):
            ratio = proposal.folded_prior(space, proposals, points[block], stream[:0])
            ratio -= proposal.log_density(space, proposals, _FITTED, points[block])
            posterior[block] += where(weights[block] > 0, 0, ratio)
        for block in range(side, len(proposed), 2):
            ratio = proposal.draw(space, proposals, _FITTED, stream, point)
            ratio -= proposal.log_density(space, proposals, _FITTED, point)
            to_theta(space, point, theta)
            ratio += log_likelihood(theta, group, group.offsets[-1] - group.offsets[0])
            proposed[block] = max(ratio, IMPOSSIBLE)


@kernel
def _mean_chance(log_odds: Array, sign: float, shift: float) -> tuple[float, float]:
    """The mean of expit(sign (log_odds - shift)), and its squared relative error if independent."""
    first, second, count = spread(0), spread(0), len(log_odds) * WIDTH
    for block in range(len(log_odds)):
        chance = 1 / (1 + exp(sign * (shift - log_odds[block])))
        first, second = first + chance, second + chance * chance
    return total(first) / count, total(second) / (total(first) * total(first)) - 1 / count


@kernel
def bridge(posterior: Array, proposed: Array, share_effective: float) -> tuple[float, float]:
    """The log evidence and its error, from the log weights of both kinds of draw."""
    estimate, relative = mean_and_sd(posterior)[0], 0.0
    for _ in range(50):
        up, up_error = _mean_chance(proposed, 1.0, estimate)
        down, down_error = _mean_chance(posterior, -1.0, estimate)
        relative = up_error + down_error / share_effective
        estimate += math.log(up / down) * 0.7
    return estimate, math.sqrt(max(relative, 0.0))
