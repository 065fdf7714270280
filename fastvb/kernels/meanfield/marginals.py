"""From the converged posterior to the outputs."""

import math

import numpy as np

from fastvb.kernels import kalman
from fastvb.kernels.buffers import LOWER, MEAN, SD, UPPER, Options, Outputs
from fastvb.kernels.meanfield.moments import TERMS, draw_terms
from fastvb.kernels.meanfield.posterior import (
    Posterior,
    draw_parameters,
    pair_divergence,
    variance_of,
)
from fastvb.kernels.meanfield.states import (
    CHAIN_MEAN,
    CHAIN_VARIANCE,
    Chain,
    StepSums,
    doubt_squares,
    mean_transition,
    trials_of,
)
from fastvb.kernels.observations.choices import odds_from_parts
from fastvb.kernels.parameters import INITIAL, PRECISION, RETENTION, choice_count
from fastvb.kernels.simd.arrays import LaneArray, Lanes, Records
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.elementary import exp_negative, log
from fastvb.kernels.simd.lanes import WIDTH, as_lanes, spread, total, where
from fastvb.kernels.simd.scratch import new_zeros

_SCORE = 3  # the row of scratch after MEAN, LOWER and UPPER
_WINNERS, _LOSERS, _SHARE = range(3)  # rows of `parts`; see `softmax_in_parts`


@kernel
def bound_without_choices(q: Posterior, prior: Records, chain: Chain, sums: StepSums) -> float:
    """The evidence bound, less the choices' expected log-likelihood."""
    trials, (retention, drift, noise) = trials_of(chain), mean_transition(q)
    squares = sums.mean_squares + sums.variances + doubt_squares(q, sums, trials)
    # The states' entropy and their prior's normaliser: Σ log(conditional variance / prior's) / 2.
    bound, product = trials / 2 - squares / noise / 2, 1.0
    for k in range(trials + 1):
        rest = np.float64(chain.rows[CHAIN_VARIANCE, k])
        if k < trials:
            rest = kalman.look_back(0.0, rest, retention, drift, noise)[2]
        if k > 0:
            product *= rest / noise
        elif prior[INITIAL].sd > 0:
            scale, miss = prior[INITIAL].sd, q.mean[0] - prior[INITIAL].mean
            product *= rest / (scale * scale)
            bound += (1 - (miss * miss + q.sd[0] * q.sd[0]) / (scale * scale)) / 2
        if k % 8 == 7 or k == trials:
            bound, product = bound + math.log(product) / 2, 1.0
    if prior[PRECISION].sd > 0:
        # E[log precision] cancels, because the posterior's shape is the prior's plus trials / 2.
        old, new = prior[PRECISION].shape, prior[PRECISION].shape + trials / 2
        moved = q.centre[PRECISION] - prior[PRECISION].mean
        bound += math.lgamma(new) - math.lgamma(old) - new * math.log(new) + old * math.log(old)
        bound += new + old * (moved - math.exp(moved))
    for row in range(RETENTION, len(prior), 2):
        bound -= pair_divergence(q, prior, row)
    return bound


@equation
def _tail(log_odds: Lanes) -> Lanes:
    """The smaller of p and 1 - p, negated if it is 1 - p: float32 cannot hold p near 1."""
    odds = exp_negative(-abs(log_odds))
    return where(log_odds > 0, -odds, odds) / (1 + odds)


@equation
def _from_tail(tail: float) -> float:
    return np.float64(tail) - np.floor(tail)


@equation
def _sum_terms(table: LaneArray, chosen: Lanes, parts: LaneArray) -> float:
    """Overwrite each draw's `parts`, and return the expected log-likelihood."""
    for draw in range(table.shape[1]):
        winners = losers = spread(0)
        for row in range(TERMS, len(table)):
            wins = where(table[row, draw] < 1, 0, table[row, draw])
            winners, losers = winners + wins, losers + (table[row, draw] - wins)
        parts[_WINNERS, draw], parts[_LOSERS, draw] = winners, losers
        parts[_SHARE, draw] = 1 / (winners + losers)
    expected = spread(0)
    for draw in range(table.shape[1]):
        term = spread(1)
        for choice in range(len(table) - TERMS):
            term = where(chosen == choice, table[TERMS + choice, draw], term)
        expected += log(term * parts[_SHARE, draw])
    return total(where(chosen >= 0, expected, 0)) / table.shape[1]


@equation
def _average(terms: LaneArray, parts: LaneArray) -> tuple[Lanes, Lanes, Lanes]:
    """A choice's mean probability, and the mean and sd of its log-odds. Overwrites its terms."""
    summed = first = second = spread(0)
    for draw in range(len(terms)):
        summed += terms[draw] * parts[_SHARE, draw]
        terms[draw] = odds_from_parts(terms[draw], parts[_WINNERS, draw], parts[_LOSERS, draw])
    origin = log(terms[0])
    for draw in range(1, len(terms)):
        offset = log(terms[draw]) - origin
        first, second = first + offset, second + offset * offset
    shift = first / len(terms)
    sd = math.sqrt(max(second / len(terms) - shift * shift, 0))
    return summed / len(terms), origin + shift, sd


@equation
def _narrowest(mean: Lanes, sd: Lanes, tails: Records) -> tuple[Lanes, Lanes]:
    """The ends of a probability's interval, as `_tail` gives them, from normal log-odds."""
    lower, upper, narrowest = spread(0), spread(0), spread(2)
    for split in range(len(tails)):
        low, high = (
            _tail(mean + tails[split, 0].score * sd),
            _tail(mean + tails[split, 1].score * sd),
        )
        width = high - low + where(high * 1e20 * low < 0, 1, 0)
        better = width < narrowest
        lower, upper = where(better, low, lower), where(better, high, upper)
        narrowest = min(width, narrowest)
    return lower, upper


@routine
def report_probabilities(
    q: Posterior,
    chosen: LaneArray,
    correct: int,
    options: Options,
    out: LaneArray,
    above: LaneArray,
) -> float:
    """Overwrite out (3, trials, choices) and `above`; return the expected log-likelihood.

    The means are Monte Carlo averages. The intervals take each choice's log-odds as normal.
    """
    count, draws = choice_count(q.centre), 2 * len(options.summary_noise)
    thetas = as_lanes(new_zeros(draws, len(q.centre) * WIDTH))
    table = as_lanes(new_zeros(TERMS + count, draws * WIDTH))
    parts, found = as_lanes(new_zeros(_SHARE + 1, draws * WIDTH)), new_zeros(_SCORE + 1, WIDTH)
    draw_parameters(q, options.summary_noise, thetas)
    means, sds, rows, log_likelihood = as_lanes(q.mean), as_lanes(q.sd), as_lanes(found), 0.0
    for block in range(len(means)):
        draw_terms(thetas, means[block], sds[block], table)
        log_likelihood += _sum_terms(table, chosen[block], parts)
        base = block * WIDTH - 1  # row 0 is the initial state
        trials = range(max(base, 0), min(base + WIDTH, out.shape[1]))
        for choice in range(count):
            rows[MEAN, 0], mean, sd = _average(table[TERMS + choice], parts)
            rows[LOWER, 0], rows[UPPER, 0] = _narrowest(mean, sd, options.tails)
            for k in trials:
                out[MEAN, k, choice] = found[MEAN, k - base]
                out[LOWER, k, choice] = _from_tail(found[LOWER, k - base])
                out[UPPER, k, choice] = _from_tail(found[UPPER, k - base])
            if choice == correct:
                rows[_SCORE, 0] = (mean - options.chance_logit) / (sd + 1e-20)
                for k in trials:
                    above[k] = math.erfc(-found[_SCORE, k - base] / math.sqrt(2)) / 2
    return log_likelihood


@kernel
def report_states(
    q: Posterior, chain: Chain, sign: float, options: Options, start: int, out: Outputs
) -> None:
    """Overwrite the states' summaries from trial `start` on. `sign` orients the filtered means."""
    reach, trials = options.tails[0, 1].score, range(trials_of(chain))
    # A loop a row, each of which vectorises.
    for row, sds in ((MEAN, 0.0), (LOWER, -reach), (UPPER, reach)):
        ends = out.state[row][start:]
        for k in trials:
            ends[k] = q.mean[k + 1] + sds * q.sd[k + 1]
    sd, filtered_mean = out.state[SD][start:], out.filtered_mean[start:]
    filtered_sd = out.filtered_sd[start:]
    for k in trials:
        sd[k], filtered_mean[k] = q.sd[k + 1], sign * chain.rows[CHAIN_MEAN, k + 1]
        filtered_sd[k] = math.sqrt(chain.rows[CHAIN_VARIANCE, k + 1])


@kernel
def report_parameters(q: Posterior, prior: Records, shape: float, out: LaneArray) -> None:
    """Overwrite the means and sds in out (4, quantities); the intervals follow from these."""
    out[MEAN, PRECISION] = precision = math.exp(float(q.centre[PRECISION]))
    out[SD, PRECISION] = precision / math.sqrt(shape) if prior[PRECISION].sd else 0.0
    out[MEAN, INITIAL], out[SD, INITIAL] = q.mean[0], q.sd[0]
    for row in range(RETENTION, len(prior)):
        out[MEAN, row], out[SD, row] = q.centre[row], math.sqrt(variance_of(q, row))
