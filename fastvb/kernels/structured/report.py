"""From equally weighted draws of parameters and paths to the outputs."""

import math

import numpy as np

from fastvb.kernels.choices import mean_slope, softmax_with_odds
from fastvb.kernels.compiling import kernel, routine
from fastvb.kernels.intervals import interval, mean_and_sd, summarise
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
        summarise(draws, options, out[:, row])


@routine
def report_trials(
    thetas: Array, paths: Array, options: Options, probability: Array, state: Array
) -> None:
    """Overwrite the per-trial summaries. Path i (of Lanes) goes with thetas[i % len(thetas)]."""
    blocks, count = len(paths), probability.shape[2]
    draws, work, summary = new_lanes(count + 1, blocks), new_lanes(3, count), np.empty(4)
    chances, log_odds, summed = work[0], work[1], work[2]
    for k in range(probability.shape[1]):
        for choice in range(count):
            summed[choice] = spread(0)
        for block in range(blocks):
            draws[count, block] = x = paths[block, k + 1]
            softmax_with_odds(thetas[block % len(thetas)], x, chances, log_odds)
            for choice in range(count):
                summed[choice] += chances[choice]
                draws[choice, block] = log_odds[choice]
        summarise(draws[count], options, summary)
        for row in range(4):
            state[row, k] = summary[row]
        mass = 0.0
        for choice in range(count):
            mean, sd = mean_and_sd(draws[choice])
            ends = interval(draws[choice], mean, sd, options, True)
            probability[LOWER, k, choice], probability[UPPER, k, choice] = ends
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
