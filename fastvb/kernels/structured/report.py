"""From equally weighted draws of parameters and paths to the outputs."""

import math

import numpy as np

from fastvb.kernels.choices import mean_slope, odds_from_parts, softmax_in_parts
from fastvb.kernels.compiling import equation, kernel, routine
from fastvb.kernels.elementary import rough_log2
from fastvb.kernels.intervals import fill_tails, report_quantity, summarise
from fastvb.kernels.lanes import WIDTH, Array, spread, total
from fastvb.kernels.layout import (
    LOWER,
    MEAN,
    PRECISION,
    UPPER,
    Options,
    choice_count,
    new_lanes,
    slope_of,
)

# In the tails an effective draw counts for less, since the proposal was fitted to the same draws.
_TAIL_WORTH = 0.45


@equation
def _independent(effective: float, blocks: int) -> float:
    """How many independent draws some blocks of resampled parameters are worth."""
    return 1 / (1 / effective + 1 / (blocks * WIDTH))


@routine
def report_parameters(thetas: Array, options: Options, out: Array) -> None:
    """Overwrite out (4, quantities) for the parameters and the logit steps."""
    blocks, parameters = thetas.shape
    draws = new_lanes(1, blocks)[0]
    for row in range(parameters + choice_count(thetas[0])):
        for block in range(blocks):
            theta = thetas[block]
            if row < parameters:
                draws[block] = theta[row]
            else:
                excess = theta[slope_of(row - parameters)] - mean_slope(theta)
                draws[block] = excess / math.sqrt(theta[PRECISION])
        report_quantity(
            draws, options, _independent(options.effective_draws * _TAIL_WORTH, blocks), out[:, row]
        )


@kernel
def _draw_odds(
    thetas: Array, paths: Array, row: int, draws: Array, terms: Array, summed: Array
) -> None:
    """For one trial, overwrite each choice's rough log-odds, the state, and summed probabilities."""
    for choice in range(len(terms)):
        summed[choice] = spread(0)
    for first in range(0, len(paths), len(thetas)):
        for i in range(len(thetas)):
            draws[len(terms), first + i] = x = paths[first + i, row]
            winners, losers = softmax_in_parts(thetas[i], x, terms)
            share = 1 / (winners + losers)
            for choice in range(len(terms)):
                summed[choice] += terms[choice] * share
                draws[choice, first + i] = rough_log2(
                    odds_from_parts(terms[choice], winners, losers)
                )


@routine
def report_trials(
    thetas: Array, paths: Array, options: Options, probability: Array, state: Array
) -> None:
    """Overwrite the per-trial summaries. Path i (of Lanes) goes with thetas[i % len(thetas)]."""
    count = probability.shape[2]
    draws, work, summary = new_lanes(count + 1, len(paths)), new_lanes(2, count), np.empty(4)
    terms, summed = work[0], work[1]
    # A probability depends mostly on the path, and the state mostly on the parameters.
    tails = np.empty((count + 1, len(options.tails), 4))
    for row in range(count + 1):
        independent = (
            2.0 * len(paths) * WIDTH
            if row < count
            else _independent(options.effective_draws, len(thetas))
        )
        fill_tails(options, independent, tails[row])
    for k in range(probability.shape[1]):
        _draw_odds(thetas, paths, k + 1, draws, terms, summed)
        summarise(draws[count], tails[count], False, summary)
        for row in range(4):
            state[row, k] = summary[row]
        mass = 0.0
        for choice in range(count):
            summarise(draws[choice], tails[choice], True, summary)
            probability[LOWER, k, choice], probability[UPPER, k, choice] = (
                summary[LOWER],
                summary[UPPER],
            )
            probability[MEAN, k, choice] = total(summed[choice])
            mass += probability[MEAN, k, choice]
        for choice in range(count):
            probability[MEAN, k, choice] /= mass


@kernel
def add_filtered(filtered: Array, sums: Array) -> None:
    """Add the lanes' filtered first and second moments to sums (2, trials)."""
    for k in range(1, len(filtered)):
        mean = total(filtered[k, 0]) / WIDTH
        offset = filtered[k, 0] - mean
        sums[0, k - 1] += mean
        sums[1, k - 1] += mean * mean + total(offset * offset + filtered[k, 1]) / WIDTH
