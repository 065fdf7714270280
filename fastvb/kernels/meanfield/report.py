"""From the converged posterior to the outputs."""

import math

import numpy as np

from fastvb.kernels import kalman
from fastvb.kernels.choices import odds_from_parts, softmax_in_parts
from fastvb.kernels.compiling import equation, kernel, routine
from fastvb.kernels.elementary import exp_negative, log
from fastvb.kernels.lanes import WIDTH, Array, Lanes, as_lanes, lane, spread, total, where
from fastvb.kernels.layout import (
    FILTERED_MEAN,
    FILTERED_SD,
    INITIAL,
    LOWER,
    MEAN,
    PRECISION,
    PRIOR_MEAN,
    PRIOR_SD,
    PRIOR_SHAPE,
    RETENTION,
    SD,
    UPPER,
    Options,
    choice_count,
    new_lanes,
)
from fastvb.kernels.meanfield.posterior import (
    Posterior,
    draw_parameters,
    pair_divergence,
    variance_of,
)
from fastvb.kernels.meanfield.states import StepSums, doubt_squares, mean_transition

# Rows of scratch: the probabilities, then moments of the log-odds about the first draw's.
_TERMS, _SUMMED, _ORIGIN, _FIRST, _SECOND = range(5)


@kernel
def bound_without_choices(q: Posterior, prior: Array, filtered: Array, sums: StepSums) -> float:
    """The evidence bound, less the choices' expected log-likelihood."""
    trials, (retention, drift, noise) = len(filtered) - 1, mean_transition(q)
    squares = sums.mean_squares + sums.variances + doubt_squares(q, sums, trials)
    # The states' entropy and their prior's normaliser: Σ log(conditional variance / prior's) / 2.
    bound, product = trials / 2 - squares / noise / 2, 1.0
    for k in range(trials + 1):
        rest = filtered[k, 1]
        if k < trials:
            rest = kalman.look_back(0.0, rest, retention, drift, noise)[2]
        if k > 0:
            product *= rest / noise
        elif prior[INITIAL, PRIOR_SD] > 0:
            scale, miss = prior[INITIAL, PRIOR_SD], q.mean[0] - prior[INITIAL, PRIOR_MEAN]
            product *= rest / (scale * scale)
            bound += (1 - (miss * miss + q.sd[0] * q.sd[0]) / (scale * scale)) / 2
        if k % 8 == 7 or k == trials:
            bound, product = bound + math.log(product) / 2, 1.0
    if prior[PRECISION, PRIOR_SD] > 0:
        # E[log precision] cancels, because the posterior's shape is the prior's plus trials / 2.
        old, new = prior[PRECISION, PRIOR_SHAPE], prior[PRECISION, PRIOR_SHAPE] + trials / 2
        moved = q.centre[PRECISION] - prior[PRECISION, PRIOR_MEAN]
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
    return np.float64(tail) + (tail < 0)


@kernel
def _average(thetas: Array, mean: Lanes, sd: Lanes, chosen: Lanes, work: Array) -> float:
    """Overwrite `work` with sums over the draws, and return the expected log-likelihood."""
    terms, expected = work[_TERMS], spread(0)
    for draw in range(len(thetas)):
        winners, losers = softmax_in_parts(thetas[draw], mean + sd * thetas[draw, INITIAL], terms)
        share, likelihood = 1 / (winners + losers), spread(1)
        for choice in range(len(terms)):
            log_odds = log(odds_from_parts(terms[choice], winners, losers))
            if draw == 0:
                work[_SUMMED, choice] = work[_FIRST, choice] = work[_SECOND, choice] = spread(0)
                work[_ORIGIN, choice] = log_odds
            offset, probability = log_odds - work[_ORIGIN, choice], terms[choice] * share
            work[_SUMMED, choice] += probability
            work[_FIRST, choice] += offset
            work[_SECOND, choice] += offset * offset
            likelihood = where(chosen == choice, probability, likelihood)
        expected += log(likelihood)
    return total(expected) / len(thetas)


@routine
def report_probabilities(
    q: Posterior, chosen: Array, correct: int, options: Options, out: Array, above: Array
) -> float:
    """Overwrite out (3, trials, choices) and `above`; return the expected log-likelihood.

    The means are Monte Carlo averages. The intervals take each choice's log-odds as normal.
    """
    count, draws = choice_count(q.centre), len(options.summary_noise)
    thetas, work = new_lanes(draws, len(q.centre)), new_lanes(5, count)
    draw_parameters(q, options.summary_noise, thetas)
    means, sds, log_likelihood = as_lanes(q.mean), as_lanes(q.sd), 0.0
    for block in range(len(means)):
        log_likelihood += _average(thetas, means[block], sds[block], chosen[block], work)
        base = block * WIDTH - 1  # row 0 is the initial state
        lanes = range(max(0, -base), min(WIDTH, out.shape[1] - base))
        for choice in range(count):
            shift = work[_FIRST, choice] / draws
            mean = work[_ORIGIN, choice] + shift
            sd = math.sqrt(max(work[_SECOND, choice] / draws - shift * shift, 0))
            lower, upper, narrowest = spread(0), spread(0), spread(2)
            for split in range(len(options.tails)):
                low = _tail(mean + options.tails[split, 0] * sd)
                high = _tail(mean + options.tails[split, 1] * sd)
                width = high - low + where(high * 1e20 * low < 0, 1, 0)
                better = width < narrowest
                lower, upper = where(better, low, lower), where(better, high, upper)
                narrowest = min(width, narrowest)
            average, score = (
                work[_SUMMED, choice] / draws,
                (mean - options.chance_logit) / (sd + 1e-20),
            )
            for j in lanes:
                out[MEAN, base + j, choice] = lane(average, j)
                out[LOWER, base + j, choice] = _from_tail(lane(lower, j))
                out[UPPER, base + j, choice] = _from_tail(lane(upper, j))
                if choice == correct:
                    above[base + j] = math.erfc(-lane(score, j) / math.sqrt(2)) / 2
    return log_likelihood


@kernel
def report_states(q: Posterior, filtered: Array, sign: float, options: Options, out: Array) -> None:
    """Overwrite out (7, trials), but for its last row. `sign` orients the filtered means."""
    reach = options.tails[0, 1]
    for k in range(1, len(filtered)):
        mean, sd = q.mean[k], q.sd[k]
        out[MEAN, k - 1], out[SD, k - 1] = mean, sd
        out[LOWER, k - 1], out[UPPER, k - 1] = mean - reach * sd, mean + reach * sd
        out[FILTERED_MEAN, k - 1] = sign * filtered[k, 0]
        out[FILTERED_SD, k - 1] = math.sqrt(filtered[k, 1])


@kernel
def report_parameters(q: Posterior, prior: Array, shape: float, out: Array) -> None:
    """Overwrite the means and sds in out (4, quantities); the intervals follow from these."""
    out[MEAN, PRECISION] = precision = math.exp(float(q.centre[PRECISION]))
    out[SD, PRECISION] = precision / math.sqrt(shape) if prior[PRECISION, PRIOR_SD] else 0.0
    out[MEAN, INITIAL], out[SD, INITIAL] = q.mean[0], q.sd[0]
    for row in range(RETENTION, len(prior)):
        out[MEAN, row], out[SD, row] = q.centre[row], math.sqrt(variance_of(q, row))
