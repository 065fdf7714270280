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
    SD,
    UPPER,
    Options,
    Outputs,
    choice_count,
    slope_of,
)
from fastvb.kernels.scratch import new_lanes
from fastvb.kernels.terms import Track, at_state, begin

PATHS_PER_SET = 4
# In the tails an effective draw counts for less, since the proposal was fitted to the same draws.
_TAIL_WORTH = 0.5


@equation
def _independent(effective: float, blocks: int) -> float:
    """How many independent draws some blocks of resampled parameters are worth."""
    return 1 / (1 / effective + 1 / (blocks * WIDTH))


@routine
def report_parameters(thetas: Array, core: int, options: Options, out: Array) -> None:
    """Overwrite out (4, quantities) for the parameters and the logit steps."""
    blocks, parameters = thetas.shape
    draws = new_lanes(1, blocks)[0]
    for row in range(parameters + choice_count(thetas[0][:core])):
        for block in range(blocks):
            theta = thetas[block]
            if row < parameters:
                draws[block] = theta[row]
            else:
                excess = theta[slope_of(row - parameters)] - mean_slope(theta[:core])
                draws[block] = excess / math.sqrt(theta[PRECISION])
        report_quantity(
            draws, options, _independent(options.effective_draws * _TAIL_WORTH, blocks), out[:, row]
        )


@kernel
def _draw_odds(
    track: Track, thetas: Array, locals_: Array, paths: Array, k: int, draws: Array, work: Array
) -> None:
    """Overwrite `draws` with trial k's rough log-odds and states, and work[1] with summed p."""
    terms, summed, size = work[0], work[1], len(track.data.wiring)
    for choice in range(len(terms)):
        summed[choice] = spread(0)
    for i in range(len(paths)):
        owner = i // PATHS_PER_SET
        own = Track(
            track.data, track.start, track.stop, track.correct, thetas[owner], locals_[owner]
        )
        winners, losers = softmax_in_parts(own.local, at_state(own, k, paths[i]), terms)
        share = 1 / (winners + losers)
        for choice in range(len(terms)):
            summed[choice] += terms[choice] * share
            draws[choice, i] = rough_log2(odds_from_parts(terms[choice], winners, losers))
        for state in range(size):
            draws[len(terms) + state, i] = paths[i, (k + 1) * size + state]


@kernel
def _summarise_trial(
    draws: Array, summed: Array, tails: Array, summary: Array, row: int, out: Outputs
) -> None:
    count, size, mass = len(summed), len(draws) - len(summed), 0.0
    for choice in range(count):
        mass += total(summed[choice])
    for i in range(len(draws)):
        summarise(draws[i], tails[i], i < count, True, summary)
        if i < count:
            out.probability[MEAN, row, i] = total(summed[i]) / mass
            out.probability[LOWER, row, i], out.probability[UPPER, row, i] = (
                summary[LOWER],
                summary[UPPER],
            )
        else:
            level = tails[i, 0, 3] - tails[i, 0, 2]
            nearer = min(summary[UPPER] - summary[MEAN], summary[MEAN] - summary[LOWER])
            if not min(summary[UPPER] - summary[LOWER], 3 * nearer) > 2.5 * level * summary[SD]:
                summarise(draws[i], tails[i], False, False, summary)  # a few paths exploded
            for statistic in range(4):
                out.state[statistic, row * size + i - count] = summary[statistic]


@routine
def report_trials(
    track: Track, thetas: Array, paths: Array, options: Options, out: Outputs
) -> None:
    """Overwrite a sequence's per-trial summaries. Each of `thetas` has PATHS_PER_SET paths."""
    count, rows = out.probability.shape[2], out.probability.shape[2] + len(track.data.wiring)
    draws, work, summary = new_lanes(rows, len(paths)), new_lanes(2, count), np.empty(4)
    locals_, summed = new_lanes(len(thetas), len(track.local)), work[1]
    for i in range(len(thetas)):
        begin(thetas[i], locals_[i])
    # A probability depends mostly on the path, and the state mostly on the parameters.
    tails, for_state = (
        np.empty((rows, len(options.tails), options.tails.shape[1])),
        _independent(options.effective_draws, len(thetas)),
    )
    for i in range(rows):
        fill_tails(options, 2.0 * len(paths) * WIDTH if i < count else for_state, tails[i])
    for k in range(track.stop - track.start):
        _draw_odds(track, thetas, locals_, paths, k, draws, work)
        _summarise_trial(draws, summed, tails, summary, track.start + k, out)
