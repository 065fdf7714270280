"""From the converged posterior to the outputs."""

import math

from fastvb.kernels.buffers import LOWER, MEAN, SD, UPPER, Options, Outputs
from fastvb.kernels.intervals import from_signed_tail, logit_normal_interval
from fastvb.kernels.meanfield.moments import SoftmaxDraws, draw_parameters, draw_terms, new_draws
from fastvb.kernels.meanfield.posterior import MeanField, variance_of
from fastvb.kernels.meanfield.states import (
    FILTERED_MEAN,
    FILTERED_VARIANCE,
    StateRecursion,
    trials_of,
)
from fastvb.kernels.observations.normal_tail import normal_cdf
from fastvb.kernels.observations.softmax import add_to_parts, odds_from_parts
from fastvb.kernels.simd.aliases import Floats, LaneArray, Lanes, Records, Singles
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.elementary import log
from fastvb.kernels.simd.lanes import WIDTH, as_lanes, spread, total, where
from fastvb.kernels.simd.scratch import new_lanes, new_zeros
from fastvb.kernels.vector_layout import INITIAL, PRECISION, RETENTION, choice_count

_SCORE = UPPER + 1  # the row of a block's results that holds its distance above chance, in sd


@equation
def _sum_terms(draws: SoftmaxDraws, winners: LaneArray, losers: LaneArray) -> None:
    """Overwrite each draw's share, and its sums as `add_to_parts` keeps them."""
    for draw in range(len(winners)):
        parts = spread(0), spread(0)
        for choice in range(len(draws.terms)):
            parts = add_to_parts(draws.terms[choice, draw], *parts)
        winners[draw], losers[draw] = parts
        draws.shares[draw] = 1 / (parts[0] + parts[1])


@equation
def _expected_log_likelihood(draws: SoftmaxDraws, chosen: Lanes) -> float:
    summed = spread(0)
    for draw in range(len(draws.shares)):
        term = spread(1)
        for choice in range(len(draws.terms)):
            term = where(chosen == choice, draws.terms[choice, draw], term)
        summed += log(term * draws.shares[draw])
    return total(where(chosen >= 0, summed, 0)) / len(draws.shares)


@equation
def _log_moments(values: LaneArray) -> tuple[Lanes, Lanes]:
    """The mean and sd of the logs, measured from the first so that float32 is enough."""
    origin = log(values[0])
    first = second = spread(0)
    for draw in range(1, len(values)):
        offset = log(values[draw]) - origin
        first += offset
        second += offset * offset
    shift = first / len(values)
    return origin + shift, math.sqrt(max(second / len(values) - shift * shift, 0))


@routine
def report_probabilities(
    q: MeanField,
    chosen: LaneArray,
    correct: int,
    options: Options,
    out: Floats,
    above: Singles,
) -> float:
    """Overwrite out (3, trials, choices) and `above`; return the expected log-likelihood.

    The means are Monte Carlo averages. The intervals take each choice's log-odds as normal.
    """
    count = 2 * len(options.summary_noise)
    draws = new_draws(count, len(q.mean), choice_count(q.mean))
    draw_parameters(q, options.summary_noise, draws)
    rows = new_lanes(3, count)
    winners = rows[0]
    losers = rows[1]
    odds = rows[2]
    by_trial = new_zeros(_SCORE + 1, WIDTH)
    in_lanes = as_lanes(by_trial)
    means, sds = as_lanes(q.state_mean), as_lanes(q.state_sd)
    log_likelihood = 0.0
    for block in range(len(means)):
        draw_terms(means[block], sds[block], count, draws)
        _sum_terms(draws, winners, losers)
        log_likelihood += _expected_log_likelihood(draws, chosen[block])
        first = block * WIDTH - 1  # row 0 is the initial state
        trials = range(max(first, 0), min(first + WIDTH, out.shape[1]))
        for choice in range(len(draws.terms)):
            summed = spread(0)
            for draw in range(count):
                summed += draws.terms[choice, draw] * draws.shares[draw]
                odds[draw] = odds_from_parts(draws.terms[choice, draw], winners[draw], losers[draw])
            mean, sd = _log_moments(odds)
            in_lanes[MEAN, 0] = summed / count
            in_lanes[LOWER, 0], in_lanes[UPPER, 0] = logit_normal_interval(mean, sd, options.tails)
            for k in trials:
                out[MEAN, k, choice] = by_trial[MEAN, k - first]
                out[LOWER, k, choice] = from_signed_tail(by_trial[LOWER, k - first])
                out[UPPER, k, choice] = from_signed_tail(by_trial[UPPER, k - first])
            if choice == correct:
                in_lanes[_SCORE, 0] = (mean - options.chance_logit) / (sd + 1e-20)
                for k in trials:
                    above[k] = normal_cdf(by_trial[_SCORE, k - first])
    return log_likelihood


@kernel
def report_states(
    q: MeanField, recursion: StateRecursion, sign: float, options: Options, start: int, out: Outputs
) -> None:
    """Overwrite the states' summaries from trial `start` on. `sign` orients the filtered means."""
    trials = range(trials_of(recursion))
    score = options.tails[0, 1].score
    # A loop a row, each of which vectorises.
    for row, sds in ((MEAN, 0.0), (LOWER, -score), (UPPER, score)):
        ends = out.state[row][start:]
        for k in trials:
            ends[k] = q.state_mean[k + 1] + sds * q.state_sd[k + 1]
    sd = out.state[SD][start:]
    filtered_mean = out.filtered_mean[start:]
    filtered_sd = out.filtered_sd[start:]
    for k in trials:
        sd[k] = q.state_sd[k + 1]
        filtered_mean[k] = sign * recursion.rows[FILTERED_MEAN, k + 1]
        filtered_sd[k] = math.sqrt(recursion.rows[FILTERED_VARIANCE, k + 1])


@kernel
def report_parameters(q: MeanField, prior: Records, shape: float, out: Floats) -> None:
    """Overwrite the means and sds in out (4, quantities); the intervals follow from these."""
    out[MEAN, PRECISION] = precision = math.exp(float(q.mean[PRECISION]))
    out[SD, PRECISION] = precision / math.sqrt(shape) if prior[PRECISION].sd else 0.0
    out[MEAN, INITIAL], out[SD, INITIAL] = q.state_mean[0], q.state_sd[0]
    for row in range(RETENTION, len(prior)):
        out[MEAN, row], out[SD, row] = q.mean[row], math.sqrt(variance_of(q, row))
